"""An axial slice through the whole head, at or just above the lateral ventricles."""

import numpy as np

from tumorlab.datasets.demo.drawing import Canvas, Dice, Point, Shape, length, mix, oval_depth, ramp
from tumorlab.datasets.demo.tissues import FLAIR, T1, T2, Contrast, cortex, sulci

_CONTRASTS = (T1, T2, FLAIR)


def draw_head(dice: Dice, *, tumor: bool) -> Canvas:
    """One patient's anatomy, in one of three sequences."""
    canvas = Canvas(centre=(0, 0), size=(176, 212), step=1.0)
    contrast = _CONTRASTS[dice.below(len(_CONTRASTS))]
    contrast = contrast._replace(
        grey=contrast.grey * dice.near(1.1, 0.06), white=contrast.white * dice.near(1.1, 0.06)
    )
    radii = (dice.near(74, 5), dice.near(92, 6))
    # The forehead is narrower than the back of the head.
    taper = 1 - dice.between(0.04, 0.13) * canvas.y / radii[1]
    head = oval_depth(canvas.x * taper, canvas.y, radii)
    grain = canvas.clouds(dice, 2.5)

    brain = _skull(canvas, dice, contrast, head, grain)
    _hemispheres(canvas, dice, contrast, brain, grain)
    _ventricles(canvas, dice, contrast, grain)
    if tumor:
        _lesion(canvas, dice, contrast, brain, grain)
    return canvas


def _skull(
    canvas: Canvas, dice: Dice, contrast: Contrast, head: np.ndarray, grain: np.ndarray
) -> np.ndarray:
    """Paint scalp and bone, and return the depth below the skull."""
    scalp, bone = dice.between(4, 6.5), dice.between(5, 7.5)
    uneven = canvas.clouds(dice, 12)
    skull = head - scalp + 0.4 * uneven
    canvas.paint(Shape(head), 1.3 * contrast.muscle)
    canvas.paint(Shape(head - 1.2), contrast.fat * (1 + 0.05 * grain))
    canvas.paint(Shape(skull), contrast.bone, 1.5)
    diploe = Shape(bone / 2 - 1.9 - np.abs(skull - bone / 2) + 0.4 * uneven)
    canvas.paint(diploe, contrast.marrow * (1 + 0.2 * grain), 1.5)
    return skull - bone


def _hemispheres(
    canvas: Canvas, dice: Dice, contrast: Contrast, brain: np.ndarray, grain: np.ndarray
) -> None:
    x, y = np.abs(canvas.x), canvas.y
    # The fissure between the hemispheres stops at the corpus callosum.
    fissure = length(x, np.maximum(dice.near(36, 4) - np.abs(y), 0))
    folds = sulci(canvas, dice, np.minimum(brain, 1.6 * fissure + 6))
    surface = np.minimum(np.minimum(brain - 0.6, fissure - 0.3), folds)
    atrophy = dice.between(0.1, 0.7) + 0.7 * ramp(1 - brain / 7)
    canvas.paint(Shape(brain), cortex(surface, contrast, atrophy) * (1 + 0.025 * grain))
    canvas.paint(Shape(np.minimum(0.3 - fissure, brain)), contrast.muscle)
    sinus = Shape(np.minimum(2.5 - 0.4 * brain - 0.7 * x, np.minimum(brain + 1, y)))
    canvas.paint(sinus, contrast.vessel)


def _ventricles(canvas: Canvas, dice: Dice, contrast: Contrast, grain: np.ndarray) -> None:
    """Low slices cut the horns and the deep grey matter, high ones the ventricles' bodies."""
    low = dice.below(2) == 0
    width, front, back = dice.between(2.2, 4.6), dice.near(-28, 3), dice.near(31, 3)
    nuclei = 0.75 * contrast.grey + 0.25 * contrast.white
    ragged = 0.25 * grain
    for side in (-1, 1):
        girth = width * dice.near(1, 0.15)
        horn, atrium = (side * dice.near(13, 2), front), (side * dice.near(21, 2), back)
        canvas.paint(canvas.oval((side * 14, front + 13), (5, 9)), nuclei, 2)
        if low:
            canvas.paint(canvas.oval((side * 25, -3), (6, 15), 0.25 * side), nuclei, 3)
            canvas.paint(canvas.oval((side * 11, 12), (9, 14), 0.15 * side), nuclei, 4)
            parts = [
                (horn, (side * 4, front + 10), (0.8 * girth, girth)),
                ((side * 4, front + 10), (side * 2, -5), (girth, 1.0)),
                ((0, -2), (0, 16), (0.4 * width, 0.5 * width)),
                ((side * 17, back - 4), atrium, (0.5 * girth, 1.1 * girth)),
                (atrium, (side * 19, back + dice.between(8, 18)), (1.1 * girth, 0.5)),
            ]
        else:
            neck, body = (side * (girth + 1.2), -13.0), (side * (girth + 2.5), 8.0)
            parts = [
                (horn, neck, (0.7 * girth, girth)),
                (neck, body, (girth, 1.15 * girth)),
                (body, atrium, (1.15 * girth, 0.8 * girth)),
            ]
        for part in parts:
            canvas.paint(canvas.stroke(*part).grown(ragged), contrast.fluid, 1.5)


def _lesion(
    canvas: Canvas, dice: Dice, contrast: Contrast, brain: np.ndarray, grain: np.ndarray
) -> None:
    """A solid or necrotic tumour in one hemisphere, with fingers of oedema. Some are faint."""
    radius, y, strength = dice.between(5, 18), dice.near(0, 42), dice.between(0.25, 1)
    centre = (dice.side() * dice.between(22, 40 - 0.3 * abs(y)), y)
    _push_aside(canvas, centre, radius, brain)

    radii = (radius * dice.near(1, 0.12), radius * dice.near(1.05, 0.15))
    lobes = canvas.clouds(dice, 8)
    depth = oval_depth(canvas.x - centre[0], canvas.y - centre[1], radii) + 1.5 * lobes
    swelling = depth + dice.between(4, 11) * (1 + 0.4 * canvas.clouds(dice, 6))
    hemisphere = np.minimum(brain - 4, canvas.x * (1 if centre[0] > 0 else -1) - 2)
    oedema = mix(canvas.signal, contrast.oedema, 0.85 * strength)
    canvas.paint(Shape(swelling).within(hemisphere), oedema, 4)
    tumor = mix(contrast.white, contrast.tumor, strength) * (1 + 0.07 * grain)
    canvas.paint(Shape(depth).within(brain - 0.5), tumor, 1.5)
    core = Shape(np.minimum(depth, brain) - dice.between(4, 18) + 0.9 * grain)
    canvas.paint(core, contrast.necrosis * (1 + 0.06 * grain), 2.5)


def _push_aside(canvas: Canvas, centre: Point, radius: float, brain: np.ndarray) -> None:
    """Mass effect: tissue gives way around the lesion, and the skull stays put."""
    x, y = canvas.x - centre[0], canvas.y - centre[1]
    share = 0.8 * ramp(brain / 14) / (1 + (x * x + y * y) / (radius * radius))
    canvas.signal = canvas.look_up(canvas.signal, canvas.x - share * x, canvas.y - share * y)
