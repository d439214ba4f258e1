"""Where slices lie in the patient, and which way up they are shown.

A slice's affine takes (column, row, 0, 1) to millimetres along DICOM's axes: 0 runs to the left,
1 back, 2 to the crown. Its third column is the step to the next slice.
"""

from typing import NamedTuple

import numpy as np


class Plane(NamedTuple):
    """A plane as radiologists view it: the axes that run down and across the picture."""

    name: str
    down: int
    across: int

    @property
    def downward(self) -> int:
        """The crown is at the top, so that axis runs against the picture's rows."""
        return -1 if self.down == 2 else 1


# Indexed by the axis along which slices are stacked and numbered.
PLANES = (Plane("sagittal", 2, 1), Plane("coronal", 2, 0), Plane("axial", 1, 0))
# Between DICOM's axes and NIfTI's, either way.
OTHER_HANDED = np.diag([-1.0, -1, 1, 1])


class Turn(NamedTuple):
    """What stands a stored slice upright: first a transposition, then flips."""

    transpose: bool
    flip_rows: bool
    flip_columns: bool

    @classmethod
    def upright(cls, across: np.ndarray, down: np.ndarray) -> Turn:
        """For a slice whose rows run along `across` and columns along `down`."""
        plane = plane_of(across, down)
        transpose = abs(down[plane.across]) > abs(across[plane.across])
        if transpose:
            across, down = down, across
        return cls(transpose, down[plane.down] * plane.downward < 0, across[plane.across] < 0)

    def values(self, values: np.ndarray) -> np.ndarray:
        turned = values.swapaxes(0, 1) if self.transpose else values
        return turned[:: -1 if self.flip_rows else 1, :: -1 if self.flip_columns else 1]

    def shape(self, stored: tuple[int, int]) -> tuple[int, int]:
        return stored[::-1] if self.transpose else stored

    def affine(self, affine: np.ndarray, stored: tuple[int, int]) -> np.ndarray:
        turned = affine[:, [1, 0, 2, 3] if self.transpose else [0, 1, 2, 3]]
        height, width = self.shape(stored)
        for axis, flipped, length in ((0, self.flip_columns, width), (1, self.flip_rows, height)):
            if flipped:
                turned[:, 3] += turned[:, axis] * (length - 1)
                turned[:, axis] *= -1
        return turned


def plane_of(across: np.ndarray, down: np.ndarray) -> Plane:
    return PLANES[int(np.abs(normal_of(across, down)).argmax())]


def normal_of(across: np.ndarray, down: np.ndarray) -> np.ndarray:
    """A unit vector in the direction in which slices are numbered."""
    (a, b, c), (d, e, f) = across, down
    normal = np.array([b * f - c * e, c * d - a * f, a * e - b * d])  # np.cross takes 20× as long
    return normal / np.linalg.norm(normal) * np.sign(normal[np.abs(normal).argmax()])


def affine_of(
    across: np.ndarray, down: np.ndarray, through: np.ndarray, origin: np.ndarray
) -> np.ndarray:
    affine = np.eye(4)
    affine[:3] = np.transpose([across, down, through, origin])
    return affine


def spacing_of(affine: np.ndarray) -> np.ndarray:
    return np.linalg.norm(affine[:3, :3], axis=0)


def is_usable(affine: np.ndarray) -> bool:
    return bool(np.isfinite(affine).all() and np.linalg.matrix_rank(affine[:3, :3]) == 3)


def cropped(affine: np.ndarray, left: int, top: int) -> np.ndarray:
    moved = affine.copy()
    moved[:, 3] = affine @ [left, top, 0, 1]
    return moved


def resized(affine: np.ndarray, before: tuple[int, ...], after: tuple[int, ...]) -> np.ndarray:
    """From one (height, width) to another. The outer edges stay in place, as OpenCV keeps them."""
    scaling = np.diag([before[1] / after[1], before[0] / after[0], 1, 1])
    scaling[:2, 3] = (scaling.diagonal()[:2] - 1) / 2
    return affine @ scaling
