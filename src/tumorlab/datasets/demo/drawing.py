"""Shapes, textures and chance that give the same bits on every machine.

`data.dvc` pins the demo's bytes. So this package uses only operations whose result IEEE 754 fixes
(element-wise + - * / and sqrt in float64, comparisons, rounding), and PCG64's raw integers, the one
stream that NumPy promises to keep. Powers, trigonometry, sums of floats and library filters all
round differently from one processor or release to the next.
"""

import math
from typing import NamedTuple

import numpy as np

Point = tuple[float, float]
Values = float | np.ndarray
Window = tuple[slice, slice]
EVERYWHERE: Window = (slice(None), slice(None))


class Dice:
    """A stream of chance that its key alone decides."""

    def __init__(self, *key: int) -> None:
        self._bits = np.random.PCG64(list(key))

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * ((int(self._bits.random_raw()) >> 11) / (1 << 53))

    def near(self, centre: float, reach: float) -> float:
        return self.between(centre - reach, centre + reach)

    def below(self, count: int) -> int:
        return int(self._bits.random_raw()) % count

    def side(self) -> int:
        return 2 * self.below(2) - 1

    def noise(self, height: int, width: int) -> np.ndarray:
        """Nearly normal white noise of deviation 1: each value is the sum of four random bytes."""
        raw = self._bits.random_raw(-(-height * width // 2)).astype("<u8", copy=False)
        parts = raw.view(np.uint8)[: 4 * height * width].reshape(4, height, width)
        return (parts[0].astype(np.int16) + parts[1] + parts[2] + parts[3] - 510) / 147.8


class Shape(NamedTuple):
    """Depth below an outline in millimetres, negative outside, over a window of a canvas."""

    depth: np.ndarray
    window: Window = EVERYWHERE

    def grown(self, by: Values) -> Shape:
        return Shape(self.depth + _cut(by, self.window), self.window)

    def within(self, depth: np.ndarray) -> Shape:
        return Shape(np.minimum(self.depth, depth[self.window]), self.window)


class Canvas:
    """An upright slice in millimetres: x runs from the midline, y towards the back of the head."""

    # A shape is worked out only this far beyond its outline, which limits how much it can grow.
    _MARGIN = 5.0

    def __init__(self, centre: Point, size: Point, step: float) -> None:
        self.centre, self.step = centre, step
        self.left, self.top = centre[0] - size[0] / 2, centre[1] - size[1] / 2
        self.signal = np.zeros((int(size[1] / step), int(size[0] / step)))
        self.lesion = np.zeros_like(self.signal)
        self.x = self.left + step * np.arange(self.signal.shape[1])[None, :]
        self.y = self.top + step * np.arange(self.signal.shape[0])[:, None]

    def paint(self, shape: Shape, signal: Values, softness: float = 1.0) -> None:
        """Fill a shape, its edge fading over `softness` millimetres."""
        under = self.signal[shape.window]
        under += ramp(shape.depth / softness + 0.5) * (_cut(signal, shape.window) - under)

    def oval(self, centre: Point, radii: Point, lean: float = 0.0) -> Shape:
        """An ellipse whose axis moves `lean` in x for each step in y."""
        reach = (radii[0] + abs(lean) * radii[1], radii[1])
        window, x, y = self._around(centre, reach)
        return Shape(oval_depth(x - lean * y, y, radii), window)

    def stroke(self, start: Point, end: Point, radii: Point) -> Shape:
        """A line with round ends that tapers from one radius to the other."""
        dx, dy = end[0] - start[0], end[1] - start[1]
        middle = (start[0] + dx / 2, start[1] + dy / 2)
        window, x, y = self._around(middle, (abs(dx) / 2 + max(radii), abs(dy) / 2 + max(radii)))
        along = np.clip((x * dx + y * dy) / (dx * dx + dy * dy), -0.5, 0.5)
        radius = radii[0] + (radii[1] - radii[0]) * (along + 0.5)
        return Shape(radius - length(x - along * dx, y - along * dy), window)

    def clouds(self, dice: Dice, size: float) -> np.ndarray:
        """Smooth noise of deviation about 1, with features about `size` millimetres across."""
        return clouds(dice, self.signal.shape, size / self.step)

    def look_up(self, values: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Interpolate an array of the canvas's size at points given in millimetres."""
        height, width = values.shape
        column = np.clip((x - self.left) / self.step, 0, width - 1.001)
        row = np.clip((y - self.top) / self.step, 0, height - 1.001)
        left, top = np.floor(column), np.floor(row)
        index, flat = (top * width + left).astype(np.intp), values.ravel()
        across = column - left
        upper = mix(flat.take(index), flat[1:].take(index), across)
        lower = mix(flat[width:].take(index), flat[width + 1 :].take(index), across)
        return mix(upper, lower, row - top)

    def _around(self, centre: Point, reach: Point) -> tuple[Window, np.ndarray, np.ndarray]:
        def span(offset: float, half: float) -> slice:
            ends = (offset - half - self._MARGIN, offset + half + self._MARGIN)
            return slice(*(max(0, math.ceil(end / self.step)) for end in ends))

        rows, columns = span(centre[1] - self.top, reach[1]), span(centre[0] - self.left, reach[0])
        return (rows, columns), self.x[:, columns] - centre[0], self.y[rows] - centre[1]


def ramp(values: np.ndarray) -> np.ndarray:
    return values.clip(0.0, 1.0)


def mix(start: Values, end: Values, share: Values) -> np.ndarray:
    return np.asarray(start + (end - start) * share)


def length(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.sqrt(x * x + y * y)


def oval_depth(x: np.ndarray, y: np.ndarray, radii: Point) -> np.ndarray:
    """Depth in an ellipse about the origin: exact at the outline, and near enough elsewhere."""
    u, v = x / radii[0], y / radii[1]
    reach = length(u, v) + 1e-9
    return (1 - reach) * reach / (length(u / radii[0], v / radii[1]) + 1e-9 / min(radii))


def merged(first: np.ndarray, second: np.ndarray, fillet: float) -> np.ndarray:
    """The depth of two shapes' union, with the crease between them rounded."""
    gap = first - second
    return (first + second + np.sqrt(gap * gap + fillet * fillet)) / 2


def distance_to_zero(field: np.ndarray, step: float) -> np.ndarray:
    """Millimetres to the winding lines on which a smooth field changes sign."""
    down, across = np.zeros_like(field), np.zeros_like(field)
    down[1:-1], across[:, 1:-1] = field[2:] - field[:-2], field[:, 2:] - field[:, :-2]
    return 2 * step * np.abs(field) / (length(down, across) + 0.05 * step)


def clouds(dice: Dice, shape: tuple[int, ...], cell: float) -> np.ndarray:
    """White noise on a lattice `cell` pixels apart, enlarged with a quadratic spline."""
    height, width = shape
    lattice = 1.8 * dice.noise(int(width / cell) + 3, int(height / cell) + 3)
    return _enlarge(_enlarge(lattice, width, cell).T.copy(), height, cell)


def _enlarge(rows: np.ndarray, count: int, cell: float) -> np.ndarray:
    position = np.arange(count) / cell
    first = position.astype(np.intp)
    past = (position - first)[:, None]
    before, after = (1 - past) * (1 - past) / 2, past * past / 2
    return rows[first] * before + rows[first + 1] * (1 - before - after) + rows[first + 2] * after


def _cut(values: Values, window: Window) -> Values:
    return values[window] if isinstance(values, np.ndarray) else values
