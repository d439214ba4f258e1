"""DINOv2-small's frozen encoder in Keras layers.

Every fixed scale and shift is folded into a neighbouring matrix, and each matrix that writes to the
tokens is centred, so that a layer normalisation only divides by the root mean square.
"""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from tumorlab.architectures.backbone import IMAGENET
from tumorlab.models.backend import keras, tf
from tumorlab.models.network import Tensor, Weights

layers = keras.layers
WIDTH, PATCH, PRETRAINED_GRID = 384, 14, 37
_HEADS, _HEAD_WIDTH = 6, 64
_AIR = 32.5  # the brightest pixel of a patch of noise, out of 255

Affine = list[np.ndarray]


def encode(
    pixels: Tensor, weights: Weights | None, grid: int, depth: int, *, skip_air: bool = False
) -> list[Tensor]:
    """Each block's normalised tokens (n, 1 + grid², WIDTH): the class token, then the patches.

    With `skip_air`, n is 1. Patches around the head take no part, and their tokens are zeros.
    """
    embedding = _Embedding(grid, name="embedding")
    tokens, kept = embedding(pixels)
    if weights is not None:
        embedding.set_weights(_embedding_values(weights, grid, pixels.shape[-1]))
    if skip_air:
        tokens = layers.Lambda(_only_kept, (None, WIDTH))([tokens, kept])
    outputs = []
    for index in range(depth):
        block = _Block(name=f"block{index + 1}")
        tokens = block(tokens)
        if weights is not None:
            block.set_weights(_block_values(weights, f"encoder.layer.{index}"))
        output = layers.Lambda(_normalised, dtype="float32")(tokens)
        if skip_air:
            output = layers.Lambda(_back_in_place, (1 + grid**2, WIDTH))([output, kept])
        outputs.append(output)
    return outputs


def _only_kept(inputs: list[Tensor]) -> Tensor:
    tokens, kept = inputs
    return tf.gather(tokens, tf.where(kept[0] > 0)[:, 0], axis=1)


def _back_in_place(inputs: list[Tensor]) -> Tensor:
    tokens, kept = inputs
    places = tf.cast(tf.cumsum(kept[0]) * kept[0], tf.int32)
    return tf.gather(tf.pad(tokens, [(0, 0), (1, 0), (0, 0)]), places, axis=1)


def _within_head(bright: Tensor) -> Tensor:
    """1 for each patch with a bright one on all four sides, so that a dark cyst is kept."""
    sides = [tf.cumsum(bright, axis, reverse=back) for axis in (1, 2) for back in (False, True)]
    return tf.minimum(tf.minimum(sides[0], sides[1]), tf.minimum(tf.minimum(sides[2], sides[3]), 1))


class _Embedding(keras.Layer):
    def __init__(self, grid: int, **options: Any) -> None:
        super().__init__(autocast=False, **options)
        self._grid = grid

    def build(self, shape: tuple[int, ...]) -> None:
        self.kernel = self.add_weight((PATCH**2 * shape[-1], WIDTH), "zeros", name="kernel")
        self.places = self.add_weight((1 + self._grid**2, WIDTH), "zeros", name="places")

    def call(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens, and for each 0 if it is air, else 1."""
        resized = tf.image.resize(pixels, (self._grid * PATCH,) * 2)
        patches = tf.nn.space_to_depth(resized, PATCH)
        bright = tf.cast(tf.reduce_max(patches, axis=-1) > _AIR, tf.float32)
        kept = tf.reshape(_within_head(bright), (-1, self._grid**2))
        flat = tf.reshape(patches, (-1, self._grid**2, self.kernel.shape[0]))
        tokens = tf.pad(flat @ tf.cast(self.kernel, tf.float32), [(0, 0), (1, 0), (0, 0)])
        tokens += tf.cast(self.places, tf.float32)
        return tokens, tf.pad(kept, [(0, 0), (1, 0)], constant_values=1)


class _Block(keras.Layer):
    """The tokens stay float32, in which sums of many small terms are both right and quick."""

    def __init__(self, **options: Any) -> None:
        super().__init__(autocast=False, **options)

    def build(self, shape: tuple[int, ...]) -> None:
        sides = dict.fromkeys(("query", "key", "value", "attended"), (WIDTH, WIDTH))
        sides |= {"widen": (WIDTH, 4 * WIDTH), "narrow": (4 * WIDTH, WIDTH)}
        self.affines = [
            (
                self.add_weight(side, "zeros", name=f"{name}_kernel"),
                self.add_weight(side[1:], "zeros", name=f"{name}_bias"),
            )
            for name, side in sides.items()
        ]

    def call(self, tokens: Tensor) -> Tensor:
        # Either the number of images or that of tokens is open.
        shape = (-1, tokens.shape[1]) if tokens.shape[1] else (1, -1)
        query, key, value, attended, widen, narrow = self.affines

        def through(affine: tuple[Tensor, Tensor], rows: Tensor) -> Tensor:
            return tf.matmul(rows, affine[0]) + affine[1]

        def by_head(rows: Tensor) -> Tensor:
            return tf.transpose(tf.reshape(rows, (*shape, _HEADS, _HEAD_WIDTH)), (0, 2, 1, 3))

        rows = tf.reshape(tokens, (-1, WIDTH))
        x = tf.cast(_normalised(rows), self.compute_dtype)
        queries, keys, values = (by_head(through(each, x)) for each in (query, key, value))
        mixed = tf.nn.softmax(tf.matmul(queries, keys, transpose_b=True)) @ values
        mixed = tf.reshape(tf.transpose(mixed, (0, 2, 1, 3)), (-1, WIDTH))
        rows += tf.cast(through(attended, mixed), tf.float32)
        x = tf.cast(_normalised(rows), self.compute_dtype)
        rows += tf.cast(through(narrow, _gelu(through(widen, x))), tf.float32)
        return tf.reshape(rows, (*shape, WIDTH))


def _gelu(x: Tensor) -> Tensor:
    """In the form that ONNX Runtime knows, and fuses."""
    return x * (tf.math.erf(x / 2**0.5) + 1) * 0.5


def _normalised(tokens: Tensor) -> Tensor:
    return tokens * tf.math.rsqrt(tf.reduce_mean(tf.square(tokens), -1, keepdims=True) + 1e-6)


def _centred(values: np.ndarray) -> np.ndarray:
    return values - values.mean(axis=-1, keepdims=True)


def _embedding_values(weights: Weights, grid: int, channels: int) -> list[np.ndarray]:
    mean, deviation = np.array(IMAGENET)[..., None]
    projection = "embeddings.patch_embeddings.projection"
    kernel = weights[f"{projection}.weight"].transpose(2, 3, 1, 0) / deviation
    bias = weights[f"{projection}.bias"] - (kernel * mean).sum(axis=(0, 1, 2))
    if channels == 1:
        kernel = kernel.sum(axis=2)
    first, *others = weights["embeddings.position_embeddings"][0]
    pretrained = np.reshape(others, (PRETRAINED_GRID, PRETRAINED_GRID, WIDTH))
    resized = [
        cv2.resize(plane, (grid, grid), interpolation=cv2.INTER_CUBIC).ravel()
        for plane in pretrained.transpose(2, 0, 1)
    ]
    places = np.vstack([weights["embeddings.cls_token"][0] + first, np.transpose(resized) + bias])
    return [_centred(kernel.reshape(-1, WIDTH) / 255), _centred(places)]


def _block_values(weights: Weights, block: str) -> list[np.ndarray]:
    def affine(name: str) -> Affine:
        return [weights[f"{block}.{name}.weight"].T, weights[f"{block}.{name}.bias"]]

    def reading(norm: str, name: str, factor: float = 1) -> Affine:
        (scale, shift), (kernel, bias) = affine(norm), affine(name)
        return [factor * scale[:, None] * kernel, factor * (shift @ kernel + bias)]

    def writing(name: str, scale: str) -> Iterator[np.ndarray]:
        return (_centred(part * weights[f"{block}.{scale}.lambda1"]) for part in affine(name))

    return [
        *reading("norm1", "attention.attention.query", _HEAD_WIDTH**-0.5),
        *reading("norm1", "attention.attention.key"),
        *reading("norm1", "attention.attention.value"),
        *writing("attention.output.dense", "layer_scale1"),
        *reading("norm2", "mlp.fc1"),
        *writing("mlp.fc2", "layer_scale2"),
    ]
