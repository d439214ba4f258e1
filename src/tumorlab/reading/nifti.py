"""NIfTI-1 and NIfTI-2, gzipped or not, in any stored orientation."""

import gzip
import io
import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, BinaryIO

import nibabel
import numpy as np
from nibabel import orientations

from tumorlab.reading.anatomy import PLANES
from tumorlab.reading.frames import Frame, Header, Unreadable, check_size

_DICOM_AXES = orientations.axcodes2ornt("LPS")


class _Volume:
    """A header's geometry, with its axes in DICOM's order and direction."""

    def __init__(self, stream: BinaryIO) -> None:
        self.image = _open(stream)
        if (extra := math.prod(self.image.shape[3:])) > 1:
            raise Unreadable(f"it holds {extra} volumes (times or channels); save the one you mean")
        if self.image.get_data_dtype().kind not in "uif":
            raise Unreadable("its voxels are complex or RGB; save it with one real value a voxel")
        self.stored_shape = (*map(int, self.image.shape), 1, 1)[:3]
        affine = self.image.affine
        self.turn = orientations.ornt_transform(orientations.io_orientation(affine), _DICOM_AXES)
        stored_axes = np.argsort(self.turn[:, 0])
        self.shape = [self.stored_shape[axis] for axis in stored_axes]
        self.spacing = nibabel.affines.voxel_sizes(affine)[stored_axes]
        self.axis = _acquired_axis(self.shape, self.spacing)
        self.plane = PLANES[self.axis]
        check_size(
            self.shape[self.plane.across], self.shape[self.plane.down], self.shape[self.axis]
        )


def inspect(stream: BinaryIO) -> Header:
    volume = _Volume(stream)
    return Header(volume.shape[volume.axis])


def decode(stream: BinaryIO, indices: Sequence[int]) -> Iterator[Frame]:
    volume, slices = _load(stream.read())
    plane, proxy = volume.plane, volume.image.dataobj
    aspect = float(volume.spacing[plane.down] / volume.spacing[plane.across])
    for index in indices:
        values = slices[index].astype(np.float64) * proxy.slope + proxy.inter
        yield Frame(values, slices.size, {"format": "NIfTI", "plane": plane.name}, aspect)


# A cohort asks for one slice at a time, and gzip cannot jump to it.
@lru_cache(maxsize=2)
def _load(content: bytes) -> tuple[_Volume, np.ndarray]:
    volume = _Volume(io.BytesIO(content))
    stored = volume.image.dataobj.get_unscaled().reshape(volume.stored_shape)
    # gzip compares its checksum only on reading past the last voxel.
    volume.image.file_map["image"].fileobj.read(1)
    plane = volume.plane
    turned = orientations.apply_orientation(stored, volume.turn)
    return volume, turned.transpose(volume.axis, plane.down, plane.across)[:, :: plane.downward]


def _open(stream: BinaryIO) -> Any:
    zipped = stream.read(2) == b"\x1f\x8b"
    stream.seek(0)
    plain: Any = gzip.GzipFile(fileobj=stream) if zipped else stream
    kind = nibabel.Nifti2Image if plain.read(7)[4:] == b"n+2" else nibabel.Nifti1Image
    plain.seek(0)
    return kind.from_stream(plain)


def _acquired_axis(shape: list[int], spacing: np.ndarray) -> int:
    """The axis with far fewer or far thicker slices than the others, else the axial one.

    Which axis is stored last is no guide: it changes when a tool reorients the file.
    """
    fewest = min((2, 1, 0), key=shape.__getitem__)
    few = 3 * shape[fewest] < np.median(shape) or shape[fewest] == 1
    thick = spacing[fewest] > 2 * np.median(spacing)
    return fewest if few or thick else 2
