"""A 3×3 convolution with ReLU, perhaps 2×2 max pooling, and its gradients, by F(4×4, 3×3).

Winograd's method (Lavin and Gray 2016, arXiv:1509.09308) gives a tile of 4×4 outputs as
Aᵀ[(G g Gᵀ) ⊙ (Bᵀ d B)]A, with 36 multiplications in place of 144. Over all channels those are 36
matrix products. Each step is linear, so the gradients take the transposed steps in reverse.
A grey image has no channels to share the transforms, so its tiles are computed directly.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import njit

from tumorlab.kernels.vectors import LANES, ROWS, if_above, load, multiply_rows, store

POINTS = 36
# Black air gives exactly 0 until a bias has moved. The transforms' rounding must not wake its ReLU.
_ROUNDING = 1e-6
G = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24

Flat = np.ndarray
_1, _2, _3 = np.arange(1, 4, dtype=np.uintp)  # an unsigned index is not tested for being negative
_kernel: Any = njit(nogil=True, cache=True, error_model="numpy", _nrt=False)
_step: Any = njit(forceinline=True, error_model="numpy", _nrt=False)


class Shape(NamedTuple):
    """Maps are (images, side, side, channels), framed with zeros so that tiles need no checks."""

    side: int  # of the framed input
    channels: int
    filters: int
    tiles: int  # along a side
    pooled: int  # 1 or 0
    out_count: int  # outputs along a side
    out_side: int  # of the framed output
    out_frame: int
    block: int  # tiles that are transformed at once
    wide: int  # the channels, rounded up to whole vectors
    in_step: int  # between two of the 36 transformed inputs
    out_step: int


@_step
def _b_transposed(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    p, q, r, s = e - 4 * c, d - 4 * b, e - c, d - b
    return 4 * a - 5 * c + e, p + q, p - q, r + 2 * s, r - 2 * s, 4 * b - 5 * d + f


@_step
def _b(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    p, q, r, s = b + c, b - c, d + e, d - e
    return 4 * a, 4 * (f - q) - 2 * s, -5 * a - 4 * p - r, q + 2 * s - 5 * f, a + p + r, f


@_step
def _a_transposed(a: Any, b: Any, c: Any, d: Any, e: Any, f: Any) -> Any:
    p, q, r, s = b + c, b - c, d + e, d - e
    return a + p + r, q + 2 * s, p + 4 * r, q + 8 * s + f


@_step
def _a(a: Any, b: Any, c: Any, d: Any) -> Any:
    p, q, r, s = a + c, b + d, a + 4 * c, 2 * b + 8 * d
    return a, p + q, p - q, r + s, r - s, d


@_step
def _four(values: Flat, at: int, step: int) -> Any:
    return (
        load(values, at),
        load(values, at + step),
        load(values, at + 2 * step),
        load(values, at + 3 * step),
    )


@_step
def _six(values: Flat, at: int, step: int) -> Any:
    return _four(values, at, step) + (load(values, at + 4 * step), load(values, at + 5 * step))  # noqa: RUF005


@_step
def _put(values: Flat, at: int, step: int, line: Any) -> None:
    for place in range(len(line)):
        store(values, at + place * step, line[place])


@_step
def _locate(tile: int, s: Shape) -> tuple[int, int, int, int]:
    """Its image, row and column, and where its input starts."""
    image, within = divmod(tile, s.tiles * s.tiles)
    row, column = divmod(within, s.tiles)
    return image, row, column, ((image * s.side + 4 * row) * s.side + 4 * column) * s.channels


@_step
def _out_at(image: int, y: int, x: int, s: Shape) -> int:
    return ((image * s.out_side + y + s.out_frame) * s.out_side + x + s.out_frame) * s.filters


@_kernel
def multiply(a: Flat, b: Flat, c: Flat, places: Any, sizes: Any, add: bool) -> None:
    """As `multiply_rows`, for (rows, depth, columns). Rows are rounded up to `ROWS`."""
    a_at, a_down, a_across, b_at, b_down, c_at, c_down = places
    rows, depth, columns = sizes
    for column in range(0, columns, LANES):
        for row in range(0, rows, ROWS):
            left, result = a_at + row * a_down, c_at + row * c_down + column
            here = left, a_down, a_across, b_at + column, b_down, result, c_down
            multiply_rows(a, b, c, here, depth, add)


@_kernel
def _transform_inputs(x: Flat, first: int, count: int, v: Flat, small: Flat, s: Shape) -> None:
    """With fewer channels than lanes, the other lanes hold neighbours, which nothing uses."""
    for tile in range(count):
        start = _locate(first + tile, s)[3]
        for lane in range(0, s.wide, LANES):
            for j in range(6):
                column = _six(x, start + j * s.channels + lane, s.side * s.channels)
                _put(small, j * LANES, 6 * LANES, _b_transposed(*column))
            for i in range(6):
                row = _b_transposed(*_six(small, i * 6 * LANES, LANES))
                _put(v, i * 6 * s.in_step + tile * s.wide + lane, s.in_step, row)


@_kernel
def forward(
    x: Flat, u: Flat, bias: Flat, y: Flat, winners: Flat, images: int, scratch: Any, s: Shape
) -> None:
    """`u` is the transformed kernel. `winners` says which of four each pooled output was."""
    v, m, small = scratch
    total = images * s.tiles * s.tiles
    for first in range(0, total, s.block):
        count = min(s.block, total - first)
        _transform_inputs(x, first, count, v, small, s)
        for p in range(POINTS):
            kernel = p * s.channels * s.filters
            places = p * s.in_step, s.wide, 1, kernel, s.filters, p * s.out_step, s.filters
            multiply(v, u, m, places, (count, s.channels, s.filters), False)
        for tile in range(count):
            image, row, column, _ = _locate(first + tile, s)
            for lane in range(0, s.filters, LANES):
                for j in range(6):
                    line = _six(m, j * s.out_step + tile * s.filters + lane, 6 * s.out_step)
                    _put(small, j * LANES, 6 * LANES, _a_transposed(*line))
                for i in range(4):
                    line = _a_transposed(*_six(small, i * 6 * LANES, LANES))
                    _put(small, i * 6 * LANES, LANES, line)
                _activate(small, load(bias, lane), y, winners, (image, row, column, lane), s)


@_step
def _activate(tile: Flat, bias: Any, y: Flat, winners: Flat, place: Any, s: Shape) -> None:
    image, row, column, lane = place
    side = 4 >> s.pooled
    for i in range(min(side, s.out_count - row * side)):
        for j in range(min(side, s.out_count - column * side)):
            at = _out_at(image, row * side + i, column * side + j, s) + lane
            corner = (i * 6 + j << s.pooled) * LANES
            best = load(tile, corner)
            if s.pooled:
                right, below = load(tile, corner + LANES), load(tile, corner + 6 * LANES)
                across = load(tile, corner + 7 * LANES)
                upper, lower = (
                    if_above(right, best, right, best),
                    if_above(across, below, across, below),
                )
                sides = if_above(right, best, 1, 0), if_above(across, below, 3, 2)
                store(winners, at, if_above(lower, upper, sides[1], sides[0]))
                best = if_above(lower, upper, lower, upper)
            best = best + bias
            store(y, at, if_above(_ROUNDING, best, 0, best))  # in this order, so that NaN stays NaN


@_step
def _deactivate(tile: Flat, y: Flat, dy: Flat, winners: Flat, place: Any, s: Shape) -> Any:
    """Fill `tile` with the gradient before pooling and ReLU, and return its sum."""
    image, row, column, lane = place
    side, zero = 4 >> s.pooled, if_above(0, 0, 0, 0)
    total = zero
    for i in range(side):
        for j in range(side):
            corner, gradient, winner = (i * 6 + j << s.pooled) * LANES, zero, zero
            if max(row * side + i, column * side + j) < s.out_count:
                at = _out_at(image, row * side + i, column * side + j, s) + lane
                gradient = if_above(load(y, at), 0, load(dy, at), 0)
                winner = load(winners, at) if s.pooled else zero
            total = total + gradient
            if s.pooled:
                upper, lower = if_above(2, winner, gradient, 0), if_above(winner, 1, gradient, 0)
                store(tile, corner + LANES, if_above(winner, 0, upper, 0))
                store(tile, corner + 6 * LANES, if_above(3, winner, lower, 0))
                store(tile, corner + 7 * LANES, if_above(winner, 2, lower, 0))
                gradient = if_above(1, winner, upper, 0)
            store(tile, corner, gradient)
    return total


@_kernel
def backward(
    maps: Any, winners: Flat, turned: Flat, sums: Any, images: int, scratch: Any, s: Shape
) -> None:
    """`maps` are x, y and their gradients; x's is added to, unless it is empty. `turned` is `u`
    with filters before channels. `sums` receive the gradients of `u`, and add to the bias's."""
    (x, y, dx, dy), (du, dbias), (v, m, small) = maps, sums, scratch
    total = images * s.tiles * s.tiles
    for first in range(0, total, s.block):
        count = min(s.block, total - first)
        for tile in range(count):
            image, row, column, _ = _locate(first + tile, s)
            for lane in range(0, s.filters, LANES):
                summed = _deactivate(small, y, dy, winners, (image, row, column, lane), s)
                store(dbias, lane, load(dbias, lane) + summed)
                for j in range(4):
                    _put(small, j * LANES, 6 * LANES, _a(*_four(small, j * LANES, 6 * LANES)))
                for i in range(6):
                    line = _a(*_four(small, i * 6 * LANES, LANES))
                    _put(m, i * 6 * s.out_step + tile * s.filters + lane, s.out_step, line)
        _transform_inputs(x, first, count, v, small, s)
        for p in range(POINTS):
            v_at, m_at = p * s.in_step, p * s.out_step
            places = v_at, 1, s.wide, m_at, s.filters, p * s.wide * s.filters, s.filters
            multiply(v, m, du, places, (s.channels, count, s.filters), first > 0)
            if len(dx):
                places = m_at, s.filters, 1, p * s.channels * s.filters, s.channels, v_at, s.wide
                multiply(m, turned, v, places, (count, s.filters, s.channels), False)
        for tile in range(count if len(dx) else 0):
            start = _locate(first + tile, s)[3]
            for lane in range(0, s.wide, LANES):
                for j in range(6):
                    line = _six(v, j * s.in_step + tile * s.wide + lane, 6 * s.in_step)
                    _put(small, j * LANES, 6 * LANES, _b(*line))
                for i in range(6):
                    line = _b(*_six(small, i * 6 * LANES, LANES))
                    for j in range(6):
                        at = start + (i * s.side + j) * s.channels + lane
                        store(dx, at, load(dx, at) + line[j])


@_kernel
def forward_grey(
    x: Flat, kernel: Flat, bias: Flat, y: Flat, winners: Flat, images: int, scratch: Any, s: Shape
) -> None:
    """As `forward`, with the kernel as it is."""
    small, zero = scratch[2], if_above(0, 0, 0, 0)
    for tile in range(images * s.tiles * s.tiles):
        image, row, column, start = _locate(tile, s)
        for lane in range(0, s.filters, LANES):
            for i in range(4):
                a = b = c = d = zero
                for tap in range(9):
                    at = np.uintp(start + (i + tap // 3) * s.side + tap % 3)
                    weight = load(kernel, tap * s.filters + lane)
                    a, b = a + x[at] * weight, b + x[at + _1] * weight
                    c, d = c + x[at + _2] * weight, d + x[at + _3] * weight
                _put(small, i * 6 * LANES, LANES, (a, b, c, d))
            _activate(small, load(bias, lane), y, winners, (image, row, column, lane), s)


@_kernel
def backward_grey(
    maps: Any, winners: Flat, turned: Flat, sums: Any, images: int, scratch: Any, s: Shape
) -> None:
    """As `backward`, with the gradient of the kernel as it is, and none of x."""
    (x, y, _, dy), (dkernel, dbias), small = maps, sums, scratch[2]
    dkernel[: 9 * s.filters] = 0
    for tile in range(images * s.tiles * s.tiles):
        image, row, column, start = _locate(tile, s)
        for lane in range(0, s.filters, LANES):
            summed = _deactivate(small, y, dy, winners, (image, row, column, lane), s)
            store(dbias, lane, load(dbias, lane) + summed)
            for down in range(3):
                taps = 3 * down * s.filters + lane
                a, b, c = _four(dkernel, taps, s.filters)[:3]
                for place in range(16):
                    at = np.uintp(start + (place // 4 + down) * s.side + place % 4)
                    gradient = load(small, (place // 4 * 6 + place % 4) * LANES)
                    a, b, c = (
                        a + x[at] * gradient,
                        b + x[at + _1] * gradient,
                        c + x[at + _2] * gradient,
                    )
                _put(dkernel, taps, s.filters, (a, b, c))
