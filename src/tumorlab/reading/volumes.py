"""A regular grid of voxels, as NIfTI, NRRD and MetaImage store it, cut into upright slices."""

from collections.abc import Iterator, Sequence

import numpy as np
from nibabel import orientations

from tumorlab.reading.frames import Frame, Header, check_size
from tumorlab.reading.geometry import PLANES, spacing_of


class Grid:
    """`affine` takes stored indices to DICOM's axes. Unless `located`, it is only a convention.

    `stacked` is the stored axis along which to cut, where the file says so.
    """

    def __init__(
        self,
        shape: Sequence[int],
        volumes: int,
        affine: np.ndarray,
        *,
        located: bool,
        stacked: int | None = None,
    ) -> None:
        self._stored, self._volumes, self._located = tuple(shape), volumes, located
        self.affine = affine
        self._turn = orientations.io_orientation(affine)
        turned = affine @ orientations.inv_ornt_aff(self._turn, shape)
        lengths = [shape[axis] for axis in np.argsort(self._turn[:, 0])]
        axis = _acquired_axis(lengths, spacing_of(turned))
        axis = axis if stacked is None else int(self._turn[stacked, 0])
        plane = self._plane = PLANES[axis]
        self._axes = (axis, plane.down, plane.across)
        self.count, self._shape = lengths[axis], (lengths[plane.down], lengths[plane.across])
        check_size(*self._shape[::-1], self.count * volumes)
        self._affine = turned[:, [plane.across, plane.down, axis, 3]]
        if plane.downward < 0:
            self._affine[:, 3] += self._affine[:, 1] * (self._shape[0] - 1)
            self._affine[:, 1] *= -1

    def headers(self) -> list[Header]:
        affines = np.tile(self._affine, (self.count, 1, 1))
        affines[:, :, 3] += np.outer(np.arange(self.count), self._affine[:, 2])
        return [
            Header(
                range(volume * self.count, (volume + 1) * self.count),
                self._shape,
                affines if self._located else None,
                plane=self._plane.name,
                part=f"volume{volume + 1}" if self._volumes > 1 else "",
            )
            for volume in range(self._volumes)
        ]

    def frames(
        self,
        stored: np.ndarray,
        indices: Sequence[int],
        kind: str,
        scale: tuple[float, float] = (1, 0),
    ) -> Iterator[Frame]:
        """`stored` is indexed as the affine is, and then by volume."""
        slices = self._upright(stored.reshape(*self._stored, -1))
        across, down, _ = spacing_of(self._affine)
        details: dict[str, str | float] = {"format": kind, "plane": self._plane.name}
        for index in indices:
            values = slices[divmod(index, self.count)].astype(np.float64) * scale[0] + scale[1]
            yield Frame(values, stored.size, details, float(down / across))

    def stored(self, slices: np.ndarray, indices: Sequence[int]) -> np.ndarray:
        """The reverse of `frames`, for one volume."""
        stored = np.zeros((*self._stored, 1), slices.dtype)
        self._upright(stored)[0, np.mod(indices, self.count)] = slices
        return stored[..., 0]

    def _upright(self, stored: np.ndarray) -> np.ndarray:
        """A view, by volume and slice."""
        turned = orientations.apply_orientation(stored, self._turn)
        return turned.transpose(3, *self._axes)[:, :, :: self._plane.downward]


def _acquired_axis(shape: list[int], spacing: np.ndarray) -> int:
    """The axis with far fewer or far thicker slices than the others, else the axial one.

    Which axis is stored last is no guide: it changes when a tool reorients the file.
    """
    fewest = min((2, 1, 0), key=shape.__getitem__)
    few = 3 * shape[fewest] < np.median(shape) or shape[fewest] == 1
    thick = spacing[fewest] > 2 * np.median(spacing)
    return fewest if few or thick else 2
