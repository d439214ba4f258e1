"""From upright anatomy to a picture: pose, field of view, bias field, noise and grey scale."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tumorlab.datasets.demo.drawing import Canvas, Dice, clouds, length

_MATRICES = ((192, 192), (224, 208), (208, 208), (208, 192), (224, 224))
_STRATA = 10
_LEVELS = 1024  # as acquired, before the grey scale is set
_WHITE = 245  # leaves room for noise
_TISSUE = 0.02  # more signal than air has


class Protocol(NamedTuple):
    """The settings that decide a picture's size, background and mean brightness."""

    shape: tuple[int, int]
    field_of_view: float  # millimetres from left to right
    noise: float  # deviation, in grey levels
    brightness: float  # the head's mean grey level
    fading: float  # share of signal lost for each millimetre towards the back


def protocols(dice: Dice, fields_of_view: tuple[float, float]) -> Iterator[Protocol]:
    """Settings for one class's patients, without end.

    Every ten patients cover each range evenly, as a Latin hypercube. Independent draws would by
    chance leave one small class brighter or larger than the other.
    """

    def spread(low: float, high: float) -> list[float]:
        order = sorted(range(_STRATA), key=lambda _: dice.between(0, 1))
        return [low + (high - low) * (rank + dice.between(0, 1)) / _STRATA for rank in order]

    while True:
        shapes = [_MATRICES[int(index)] for index in spread(0, len(_MATRICES))]
        ranges = (fields_of_view, (2.5, 5.5), (78, 102), (-0.0018, 0.0036))
        yield from map(Protocol, shapes, *(spread(*ends) for ends in ranges), strict=True)


def scan(
    canvas: Canvas, protocol: Protocol, visit: Dice, noise: Dice
) -> tuple[np.ndarray, np.ndarray]:
    """An 8-bit slice and its mask. `visit` decides all that one patient's slices share, `noise`
    the rest."""
    height, width = shape = protocol.shape
    pixel = protocol.field_of_view / width
    across = pixel * (np.arange(width)[None, :] - width / 2) + visit.near(0, 4)
    down = pixel * (np.arange(height)[:, None] - height / 2) + visit.near(0, 4)

    sine = visit.near(0, 0.14)
    cosine = math.sqrt(1 - sine * sine)
    # A gentle warp, so that no head is quite symmetrical.
    x = (canvas.centre[0] + cosine * across) - sine * down + clouds(visit, shape, 36 / pixel)
    y = (canvas.centre[1] + cosine * down) + sine * across + clouds(visit, shape, 36 / pixel)
    signal = canvas.look_up(canvas.signal, x, y)

    bias = (1 + visit.near(0, 0.001) * across) * (1 - protocol.fading * down)
    acquired = (_LEVELS * signal * bias).astype(np.int64)
    clean = _grey_scale(acquired, protocol.brightness * np.count_nonzero(signal > _TISSUE))
    # A magnitude image has noise from two channels, so its background is not quite black.
    real, imaginary = protocol.noise * noise.noise(*shape), protocol.noise * noise.noise(*shape)
    pixels = np.minimum(length(clean + real, imaginary) + 0.5, 255).astype(np.uint8)
    return pixels, canvas.look_up(canvas.lesion, x, y) > 0.5


def _grey_scale(acquired: np.ndarray, total: float) -> np.ndarray:
    """Bend the scale from black to white until the grey levels add up to `total`.

    A bright lesion then leaves the picture's mean as it was, so the mean tells nothing of it.
    """
    counts = np.bincount(acquired.ravel())
    white = np.searchsorted(counts.cumsum(), acquired.size - acquired.size // 500)
    linear = np.minimum(np.arange(len(counts)) / white, 1)
    low, high = 0.3, 3.0
    for _ in range(10):
        slope = (low + high) / 2
        table = (_WHITE * slope * linear / (1 + (slope - 1) * linear) + 0.5).astype(np.uint8)
        low, high = (slope, high) if (counts * table).sum() < total else (low, slope)
    return table[acquired]
