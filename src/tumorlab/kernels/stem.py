"""The first convolutions of a Keras model, run by `winograd` on all cores."""

import math
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tumorlab.common import cores
from tumorlab.kernels import winograd
from tumorlab.kernels.vectors import LANES, ROWS
from tumorlab.kernels.winograd import POINTS, Shape

# Images that one thread takes through all layers. It is fixed, so that the sums of gradients do
# not depend on the number of cores.
_PIECE = 4
_TILES = 24  # transformed at once; a multiple of any processor's `ROWS`
_TO_POINTS = np.kron(winograd.G, winograd.G).astype(np.float32)


class _Layer(NamedTuple):
    convolution: Any
    shape: Shape


class _Piece(NamedTuple):
    """What the backward pass needs: each layer's input, the last output, and pooling's winners."""

    maps: list[np.ndarray]
    winners: list[np.ndarray]


class Stem:
    """`layers` are a rescaling, then 3×3 convolutions, each with ReLU and perhaps 2×2 pooling."""

    def __init__(self, layers: Sequence[Any]) -> None:
        rescaling, *rest = layers
        self._scale = np.float32(rescaling.scale)
        self._layers = _plan(rest)
        self._frame = int(rest[0].padding == "same")
        self._pieces: list[_Piece] = []
        self._turned: list[np.ndarray] = []
        self._own = threading.local()
        self.variables = [each for layer in self._layers for each in layer.convolution.weights]
        self.bytes_per_image = sum(each.nbytes for each in self._new_maps()) // _PIECE

    def forward(self, pixels: np.ndarray, *, remember: bool = False) -> np.ndarray:
        """uint8 images to the last layer's output. `backward` follows a call that `remember`s."""
        weights = [variable.numpy() for variable in self.variables]
        kernels, biases = list(cores.threads().map(_transformed, weights[::2])), weights[1::2]
        if remember:
            self._turned = list(
                cores.threads().map(_transformed, (w.swapaxes(2, 3) for w in weights[2::2]))
            )
        starts = range(0, len(pixels), _PIECE)
        while len(self._pieces) < len(starts):
            maps = self._new_maps()
            self._pieces.append(_Piece(maps, [np.zeros(each.size, np.uint8) for each in maps[1:]]))

        def run(start: int, piece: _Piece) -> np.ndarray:
            images = pixels[start : start + _PIECE]
            first, inside = self._layers[0].shape, slice(self._frame, self._frame + images.shape[1])
            framed = _shaped(piece.maps[0], first.side, first.channels)
            np.multiply(images, self._scale, out=framed[: len(images), inside, inside])
            for at, (_, shape) in enumerate(self._layers):
                arrays = piece.maps[at], kernels[at], biases[at], piece.maps[at + 1]
                step = winograd.forward_grey if shape.channels == 1 else winograd.forward
                step(*arrays, piece.winners[at], len(images), self._scratch(), shape)
            return _shaped(piece.maps[-1], shape.out_side, shape.filters)[: len(images)]

        return np.concatenate(list(cores.threads().map(run, starts, self._pieces)))

    def backward(self, gradient: np.ndarray) -> list[np.ndarray]:
        """From the gradient of the last `forward`'s output to those of `variables`."""
        parts = np.split(gradient, range(_PIECE, len(gradient), _PIECE))
        sums, *others = cores.threads().map(self._backward, parts, self._pieces)
        for more in others:
            for total, one in zip(sums, more, strict=True):
                total += one
        return sums

    def _backward(self, gradient: np.ndarray, piece: _Piece) -> list[np.ndarray]:
        if not hasattr(self._own, "maps"):
            self._own.maps = self._new_maps()
            self._own.du = _zeros(max(POINTS * s.wide * s.filters for _, s in self._layers))
        maps, du, gradients = self._own.maps, self._own.du, []
        maps[-1][: gradient.size] = gradient.ravel()
        for at, (_, shape) in reversed(list(enumerate(self._layers))):
            dx, turned = (maps[at], self._turned[at - 1]) if at else (du[:0], du[:0])
            dx[:] = 0
            arrays, dbias = (*piece.maps[at : at + 2], dx, maps[at + 1]), _zeros(shape.filters)
            winners, images = piece.winners[at], len(gradient)
            step = winograd.backward_grey if shape.channels == 1 else winograd.backward
            step(arrays, winners, turned, (du, dbias), images, self._scratch(), shape)
            gradients += [dbias, _untransformed(du, shape)]
        return gradients[::-1]

    def _new_maps(self) -> list[np.ndarray]:
        shapes = [shape for _, shape in self._layers]
        sizes = [shapes[0].side ** 2 * shapes[0].channels]
        sizes += [shape.out_side**2 * shape.filters for shape in shapes]
        # A vector that starts at the last pixel reads past it.
        return [_zeros(_PIECE * size + LANES) for size in sizes]

    def _scratch(self) -> tuple[np.ndarray, ...]:
        if not hasattr(self._own, "scratch"):
            steps = np.max([(s.in_step, s.out_step, LANES) for _, s in self._layers], axis=0)
            self._own.scratch = tuple(_zeros(POINTS * step) for step in steps)
        return self._own.scratch


def _plan(layers: Sequence[Any]) -> list[_Layer]:
    starts = [at for at, layer in enumerate(layers) if hasattr(layer, "kernel")]
    planned: list[_Layer] = []
    for start, end in reversed(list(zip(starts, [*starts[1:], len(layers)], strict=True))):
        convolution, after = (
            layers[start],
            [type(each).__name__ for each in layers[start + 1 : end]],
        )
        activation = convolution.activation.__name__
        known = (activation, after) in (("relu", []), ("linear", ["MaxPooling2D", "ReLU"]))
        channels, filters = convolution.kernel.shape[2:]
        # The kernels check no bounds, so anything else must not reach them.
        if (
            not known
            or filters % LANES
            or (*convolution.kernel_size, *convolution.strides) != (3, 3, 1, 1)
        ):
            raise ValueError(f"{convolution.name} is not a convolution that the kernels can run")
        pooled, count = int(bool(after)), layers[end - 1].output.shape[1]
        tiles = math.ceil((count << pooled) / 4)
        side = max(convolution.input.shape[1] + 2 * (convolution.padding == "same"), 4 * tiles + 2)
        out_side, out_frame = count, 0
        if planned:
            out_side, out_frame = planned[0].shape.side, planned[0].convolution.padding == "same"
        wide = math.ceil(channels / LANES) * LANES
        # An odd number of cache lines apart, or all 36 would compete for the same few.
        steps = _TILES * wide + LANES, _TILES * filters + LANES
        sizes = (
            side,
            channels,
            filters,
            tiles,
            pooled,
            count,
            out_side,
            int(out_frame),
            _TILES,
            wide,
        )
        planned.insert(0, _Layer(convolution, Shape(*sizes, *steps)))
    return planned


def _transformed(kernel: np.ndarray) -> np.ndarray:
    flat = np.ascontiguousarray(kernel).ravel()
    return flat if kernel.shape[2] == 1 else _product(_TO_POINTS, flat, kernel.size // 9)


def _untransformed(gradient: np.ndarray, shape: Shape) -> np.ndarray:
    if shape.channels == 1:
        return gradient[: 9 * shape.filters].reshape(3, 3, 1, -1).copy()
    wide = _product(_TO_POINTS.T, gradient, shape.wide * shape.filters)
    return wide.reshape(3, 3, shape.wide, -1)[:, :, : shape.channels]


def _product(small: np.ndarray, flat: np.ndarray, columns: int) -> np.ndarray:
    """`small @ flat`, flat. NumPy's own would wake threads that then spin beside ours."""
    rows, depth = small.shape
    padded = np.zeros((math.ceil(rows / ROWS) * ROWS, depth), np.float32)
    padded[:rows] = small
    result = _aligned(np.empty(len(padded) * columns + LANES, np.float32))
    places = 0, depth, 1, 0, columns, 0, columns
    winograd.multiply(padded.ravel(), flat, result, places, (rows, depth, columns), False)
    return result[: rows * columns]


def _shaped(flat: np.ndarray, side: int, channels: int) -> np.ndarray:
    return flat[:-LANES].reshape(_PIECE, side, side, channels)


def _zeros(size: int) -> np.ndarray:
    return _aligned(np.zeros(size + LANES, np.float32))


def _aligned(floats: np.ndarray) -> np.ndarray:
    """All but `LANES` of them, from the start of a cache line."""
    start = -floats.ctypes.data // 4 % LANES
    return floats[start : start + len(floats) - LANES]
