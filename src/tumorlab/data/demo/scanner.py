"""From upright anatomy to a picture: pose, field of view, bias field and noise."""

import math

import numpy as np

from tumorlab.data.demo.drawing import Canvas, Dice, clouds, length

_SIDES = (192, 208, 224)


def scan(
    canvas: Canvas, visit: Dice, noise: Dice, *, fields_of_view: tuple[float, float], warp: float
) -> np.ndarray:
    """An 8-bit slice. `visit` decides all that one patient's slices share, `noise` the rest.

    `warp` is how many millimetres the patient's own shape strays from the drawing.
    """
    height = _SIDES[visit.below(len(_SIDES))]
    width = max(height - 16 * visit.below(2), _SIDES[0])
    shape = (height, width)
    pixel = visit.between(*fields_of_view) / width
    across = pixel * (np.arange(width)[None, :] - width / 2) + visit.near(0, 4)
    down = pixel * (np.arange(height)[:, None] - height / 2) + visit.near(0, 4)

    sine = visit.near(0, 0.14)
    cosine = math.sqrt(1 - sine * sine)
    bend, bow = clouds(visit, shape, 36 / pixel), clouds(visit, shape, 36 / pixel)
    x = (canvas.centre[0] + cosine * across) - sine * down + warp * bend
    y = (canvas.centre[1] + cosine * down) + sine * across + warp * bow
    signal = canvas.look_up(canvas.signal, x, y)

    gain = visit.between(205, 245)
    bias = (1 + visit.near(0, 0.001) * across) * (gain + gain * visit.near(0, 0.001) * down)
    # A magnitude image has noise from two channels, so its background is not quite black.
    deviation = visit.between(2.5, 5.0)
    real = signal * bias + deviation * noise.noise(*shape)
    magnitude = length(real, deviation * noise.noise(*shape))
    return np.minimum(magnitude + 0.5, 255).astype(np.uint8)
