"""NIfTI-1 and NIfTI-2, gzipped or not, in any stored orientation."""

import gzip
import io
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, BinaryIO

import nibabel
import numpy as np

from tumorlab.reading.frames import Frame, Header, Unreadable
from tumorlab.reading.geometry import OTHER_HANDED, is_usable
from tumorlab.reading.volumes import Grid

# `import` marks its files, which are cut along their last axis, as their series was. NIfTI's grid
# has no gaps, so a comment then gives the places in it that hold a slice, and their true origins.
IMPORTED = b"tumorlab import"
_MILLIMETRES = {1: 1000, 3: 0.001}  # by the codes of metres and microns


def inspect(stream: BinaryIO) -> list[Header]:
    image = _open(stream)
    headers = _grid(image).headers()
    if _is_imported(image) and image.header.extensions:
        return [_without_filling(headers[0], json.loads(image.header.extensions[0].content))]
    return headers


def decode(stream: BinaryIO, indices: Sequence[int]) -> Iterator[Frame]:
    image, stored = _load(stream.read())
    return _grid(image).frames(stored, indices, "NIfTI", (image.dataobj.slope, image.dataobj.inter))


def grid(stream: BinaryIO) -> Grid:
    return _grid(_open(stream))


# A cohort asks for one slice at a time, and gzip cannot jump to it.
@lru_cache(maxsize=2)
def _load(content: bytes) -> tuple[Any, np.ndarray]:
    image = _open(io.BytesIO(content))
    _grid(image)  # refuses sizes past the limit
    stored = image.dataobj.get_unscaled()
    # gzip compares its checksum only on reading past the last voxel.
    image.file_map["image"].fileobj.read(1)
    return image, stored


def _open(stream: BinaryIO) -> Any:
    zipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    plain: Any = gzip.GzipFile(fileobj=stream) if zipped else stream
    kind = nibabel.Nifti2Image if plain.read(7)[4:] == b"n+2" else nibabel.Nifti1Image
    plain.seek(0)
    return kind.from_stream(plain)


def _grid(image: Any) -> Grid:
    if image.get_data_dtype().kind not in "uif":
        raise Unreadable("its voxels are complex or RGB; save it with one real value a voxel")
    header = image.header
    located = bool(header["sform_code"] or header["qform_code"]) and is_usable(image.affine)
    affine = OTHER_HANDED @ (image.affine if located else header.get_base_affine())
    affine[:3] *= _MILLIMETRES.get(int(header["xyzt_units"]) % 8, 1)
    shape, volumes = (*map(int, image.shape), 1, 1)[:3], math.prod(map(int, image.shape[3:]))
    return Grid(shape, volumes, affine, located=located, stacked=2 if _is_imported(image) else None)


def _is_imported(image: Any) -> bool:
    """A tool that has reoriented the file may have kept the mark, but then not the slice axis."""
    return image.header["descrip"] == IMPORTED and image.header.get_dim_info()[2] == 2


def _without_filling(header: Header, comment: dict[str, Any]) -> Header:
    assert header.affines is not None
    affines = header.affines[comment["slices"]]
    affines[:, :3, 3] = comment["origins"]
    return replace(header, frames=comment["slices"], affines=affines)
