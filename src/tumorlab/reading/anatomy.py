"""Which way up a slice is shown. Axes are DICOM's: 0 runs to the left, 1 back, 2 to the crown."""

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


def stack_axis(across: np.ndarray, down: np.ndarray) -> int:
    return int(np.abs(np.cross(across, down)).argmax())


def turn_upright(
    values: np.ndarray, aspect: float, across: np.ndarray, down: np.ndarray
) -> tuple[np.ndarray, float]:
    """Transpose and flip a slice whose rows run along `across` and columns along `down`."""
    plane = PLANES[stack_axis(across, down)]
    if abs(down[plane.across]) > abs(across[plane.across]):
        values, aspect, across, down = values.swapaxes(0, 1), 1 / aspect, down, across
    if down[plane.down] * plane.downward < 0:
        values = values[::-1]
    if across[plane.across] < 0:
        values = values[:, ::-1]
    return values, aspect
