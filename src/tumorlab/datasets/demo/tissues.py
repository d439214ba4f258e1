"""What tissues look like in each sequence, and the folded cortex that both phantoms show."""

from typing import NamedTuple

import numpy as np

from tumorlab.datasets.demo.drawing import Canvas, Dice, distance_to_zero, length, mix, ramp


class Contrast(NamedTuple):
    """Each tissue's signal, from 0 to 1."""

    fluid: float
    grey: float
    white: float
    fat: float
    orbital_fat: float
    muscle: float
    marrow: float
    mucosa: float
    lens: float
    vessel: float
    tumor: float
    necrosis: float
    oedema: float
    bone: float = 0.04
    air: float = 0.01

    @property
    def thin_fluid(self) -> float:
        """Fluid that shares the slice's thickness with the tissue beside it."""
        return 0.6 * self.fluid + 0.4 * self.white


# T1 is drawn after gadolinium, as tumours are scanned: vessels and masses enhance.
T1 = Contrast(
    fluid=0.11, grey=0.30, white=0.40, fat=0.90, orbital_fat=0.56, muscle=0.24, marrow=0.45,
    mucosa=0.40, lens=0.32, vessel=0.85, tumor=0.92, necrosis=0.22, oedema=0.24,
)  # fmt: skip
T2 = Contrast(
    fluid=0.90, grey=0.39, white=0.27, fat=0.52, orbital_fat=0.40, muscle=0.14, marrow=0.30,
    mucosa=0.36, lens=0.14, vessel=0.05, tumor=0.84, necrosis=0.97, oedema=0.64,
)  # fmt: skip
FLAIR = Contrast(
    fluid=0.08, grey=0.48, white=0.37, fat=0.85, orbital_fat=0.60, muscle=0.20, marrow=0.40,
    mucosa=0.45, lens=0.25, vessel=0.08, tumor=0.90, necrosis=0.40, oedema=0.76,
)  # fmt: skip


def sulci(canvas: Canvas, dice: Dice, depth: np.ndarray, level: float = 0.0) -> np.ndarray:
    """Distance to the nearest fold of a brain whose smooth surface is at `depth` 0.

    The folds change with `level`, the slice's height in millimetres.
    """
    pattern = canvas.clouds(dice, dice.between(5, 6.2))
    drift, change = canvas.clouds(dice, 9), canvas.clouds(dice, 6)
    # Reading the pattern nearer to the surface draws its lines out towards the brain's centre.
    x, y = canvas.x - canvas.centre[0], canvas.y - canvas.centre[1]
    outwards = 1 + 0.55 * depth.clip(0, 30) / (length(x, y) + 8)
    field = canvas.look_up(
        pattern, canvas.centre[0] + x * outwards, canvas.centre[1] + y * outwards
    )
    lines = distance_to_zero(field + 0.3 * level * change, canvas.step)
    beyond_floor = np.maximum(depth - dice.between(15, 20) - 4 * drift, 0)
    return length(lines, 0.7 * beyond_floor)


def cortex(below_surface: np.ndarray, contrast: Contrast, gap: float | np.ndarray) -> np.ndarray:
    """Fluid down to `gap` millimetres below the folded surface, then grey matter, then white."""
    inside = below_surface - gap
    matter = mix(contrast.grey, contrast.white, ramp((inside - 1.7) / 2.4))
    return mix(contrast.fluid, matter, ramp(inside / 1.4 + 0.55))
