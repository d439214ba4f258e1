"""NRRD, with 3D Slicer's segmentations, and MetaImage."""

import io
import math
import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import numpy as np
import SimpleITK

from tumorlab.reading.frames import Frame, Header, Unreadable
from tumorlab.reading.geometry import is_usable
from tumorlab.reading.volumes import Grid

_HEADER_BYTES = 2**20
_HEADER = re.compile(rb"NRRD.*?(\n\r?\n|\Z)|.*?ElementDataFile[^\n]*", re.DOTALL)
_DATA_FILE = re.compile(rb"^\s*(?:data ?file|ElementDataFile)\s*[:=]\s*(.*?)\s*$", re.I | re.M)
_PLACED = re.compile(rb"^(space origin:|(Offset|Position|Origin) *=)", re.MULTILINE)


def inspect(stream: BinaryIO) -> list[Header]:
    with _opened(stream) as (reader, grid):
        layers = enumerate(grid.headers())
        return [replace(header, segments=_segments(reader, layer)) for layer, header in layers]


def decode(stream: BinaryIO, indices: Sequence[int]) -> Iterator[Frame]:
    with _opened(stream) as (reader, grid):
        stored = SimpleITK.GetArrayFromImage(reader.Execute())
    if reader.GetNumberOfComponents() > 1:
        stored = np.moveaxis(stored, -1, 0)
    kind = "NRRD" if reader.GetImageIO() == "NrrdImageIO" else "MetaImage"
    return grid.frames(stored.T, indices, kind)


def grid(stream: BinaryIO) -> Grid:
    with _opened(stream) as (_, found):
        return found


@contextmanager
def _opened(stream: BinaryIO) -> Iterator[tuple[SimpleITK.ImageFileReader, Grid]]:
    if not (text := _HEADER.match(stream.read(_HEADER_BYTES))):
        raise EOFError("the header ends early")
    in_memory = isinstance(stream, io.BytesIO)
    for name in _DATA_FILE.findall(text[0]):
        # A header could otherwise have any file of this machine read as its voxels.
        if name.upper() != b"LOCAL" and (in_memory or re.search(rb"^LIST|[/\\%:]", name)):
            raise Unreadable("its voxels are not in it or in one file beside it; save it as NIfTI")
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "image") if in_memory else Path(stream.name)
        if isinstance(stream, io.BytesIO):
            path.write_bytes(stream.getbuffer())
        reader = SimpleITK.ImageFileReader()
        reader.SetImageIO("NrrdImageIO" if text[0].startswith(b"NRRD") else "MetaImageIO")
        reader.SetFileName(str(path))
        reader.ReadImageInformation()
        yield reader, _grid(reader, placed=bool(_PLACED.search(text[0])))


def _grid(reader: SimpleITK.ImageFileReader, placed: bool) -> Grid:
    dimension, size = reader.GetDimension(), reader.GetSize()
    axes = np.reshape(reader.GetDirection(), (dimension, dimension)) * reader.GetSpacing()
    spatial = min(dimension, 3)
    affine = np.eye(4)
    affine[:spatial, :spatial] = axes[:spatial, :spatial]
    affine[:spatial, 3] = reader.GetOrigin()[:spatial]
    usable = is_usable(affine)
    volumes = math.prod(size[3:]) * reader.GetNumberOfComponents()
    located = placed and usable and spatial == 3
    return Grid((*size, 1, 1)[:3], volumes, affine if usable else np.eye(4), located=located)


def _segments(reader: SimpleITK.ImageFileReader, layer: int) -> dict[int, str]:
    """Before version 4.11, Slicer gave each segment a layer of ones, and did not say so."""
    fields: dict[str, str] = {key: reader.GetMetaData(key) for key in reader.GetMetaDataKeys()}
    numbers = [match[1] for key in fields if (match := re.fullmatch(r"Segment(\d+)_ID", key))]
    segments = {}
    for number in sorted(numbers, key=int):
        prefix = f"Segment{number}_"
        implied_layer = 0 if f"{prefix}LabelValue" in fields else number
        if int(fields.get(f"{prefix}Layer", str(implied_layer))) == layer:
            name = fields.get(f"{prefix}Name", fields[f"{prefix}ID"])
            segments[int(fields.get(f"{prefix}LabelValue", 1))] = name
    return segments
