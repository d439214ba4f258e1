"""A network is a frozen trunk, possibly absent, and a trainable top."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tumorlab.common import cores
from tumorlab.models.backend import ON_GPU, keras, tf
from tumorlab.models.blueprint import Blueprint

Tensor = Any
Weights = Mapping[str, np.ndarray]

# Every piece has this many images, padded if need be, so that an image's features never depend
# on the images that came with it.
_PIECE = 64 if ON_GPU else 4


@dataclass
class Network:
    """`trunk` maps pixels (0 to 255) to a feature map.

    `top` maps [that map, or pixels if there is no trunk; a dropout mask] to [logits, its last
    feature map]. The mask is an input, so that one compiled step serves every dropout rate and
    randomness needs no saved state. If `averages`, the top sees the map only through its mean.
    Unpadded convolutions leave a map that does not span the input: `cells` then gives the pixel
    at the centre of its first cell, and the pixels from one cell to the next.

    With a `lesion_grid`, the top looks for the lesion among that many cells a side. Its last map is
    then each cell's share in each logit, and a third output is each cell's logit of being lesion.
    """

    top: keras.Model
    trunk: keras.Model | None = None
    averages: bool = False
    cells: tuple[float, int] | None = None
    lesion_grid: int = 0

    @property
    def mask_width(self) -> int:
        return self.top.inputs[1].shape[-1]

    @property
    def input_spec(self) -> tf.TensorSpec:
        features = self.top.inputs[0]
        return tf.TensorSpec(features.shape, features.dtype if self.trunk else tf.uint8)

    def embed(self, images: np.ndarray, *, whole_map: bool = False) -> np.ndarray:
        """The top's input for uint8 images (n, size, size, channels)."""
        if self.trunk is None:
            return images
        padding = np.zeros((-len(images) % _PIECE, *images.shape[1:]), np.uint8)
        pieces = np.concatenate([images, padding]).reshape(-1, _PIECE, *images.shape[1:])
        run = self._frozen_trunk
        output = 0 if whole_map else -1
        features = cores.threads().map(lambda piece: run(piece)[output].numpy(), pieces)
        return np.concatenate(list(features))[: len(images)]

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        """(n, classes) from the top's present weights."""
        step = 256 if self.averages or ON_GPU else 4
        run = self._probabilities
        pieces = [features[start : start + step] for start in range(0, len(features), step)]
        return np.concatenate(list(cores.threads().map(lambda piece: run(piece).numpy(), pieces)))

    def infer(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """Logits (n, classes) and the last feature map, without dropout."""
        logits, last_map, *_ = self.forward(features, tf.ones((1, self.mask_width)))
        return logits, last_map

    def forward(self, features: Tensor, mask: Tensor) -> list[Tensor]:
        logits, *maps = self.top([features, mask])
        if logits.shape[-1] == 1:
            # A sigmoid unit is a softmax over its logit and zero.
            logits = tf.concat([tf.zeros_like(logits), logits], axis=-1)
        return [logits, *maps]

    @cached_property
    def _probabilities(self) -> Callable[[np.ndarray], Tensor]:
        def run(features: Tensor) -> Tensor:
            logits, _ = self.infer(features)
            # A network that diverged knows nothing, and is then reported as collapsed.
            finite = tf.reduce_all(tf.math.is_finite(logits), axis=-1, keepdims=True)
            return tf.nn.softmax(tf.where(finite, logits, 0.0))

        return compiled(run, self.input_spec)

    @cached_property
    def _frozen_trunk(self) -> Callable[[np.ndarray], list[Tensor]]:
        trunk = self.trunk
        assert trunk is not None

        def run(images: Tensor) -> list[Tensor]:
            features = trunk(images)
            if not self.averages:
                return [features]
            mean = tf.reduce_mean(tf.cast(features, tf.float32), (1, 2), keepdims=True)
            return [features, tf.cast(mean, features.dtype)]

        return compiled(run, tf.TensorSpec((_PIECE, *trunk.input_shape[1:]), tf.uint8))


def compiled(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """Trace `function` now, so that threads can call it at once."""
    graph = tf.function(function, input_signature=specs, autograph=False)
    graph.get_concrete_function()
    return graph


def weights_of(model: keras.Model) -> dict[str, np.ndarray]:
    return {variable.path: variable.numpy() for variable in model.variables}


def assign_weights(model: keras.Model, weights: Weights) -> None:
    for variable in model.variables:
        variable.assign(weights[variable.path])


@contextmanager
def layer_precision(precision: str, *, frozen: bool = False) -> Iterator[None]:
    """Layers made inside compute in `precision`. Weights that train stay float32."""
    before = keras.config.dtype_policy()
    mixed = precision == "bfloat16" and not frozen
    keras.config.set_dtype_policy("mixed_bfloat16" if mixed else precision)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def pixels_input(blueprint: Blueprint) -> Tensor:
    return keras.Input((blueprint.size, blueprint.size, blueprint.channels), name="pixels")


def dropout(vector: Tensor) -> tuple[Tensor, Tensor]:
    """The vector times a mask, and the input through which that mask arrives."""
    mask = keras.Input(vector.shape[1:], name="mask")
    return keras.layers.Multiply(name="dropout")([vector, mask]), mask


def dense_head(vector: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """The brain paper's head: logits, and the dropout mask's input."""
    hidden, mask = dropout(keras.layers.Dense(256, activation="relu", name="hidden")(vector))
    return keras.layers.Dense(classes, dtype="float32", name="output")(hidden), mask


def pool_then_relu(features: Tensor, block: int) -> Tensor:
    """The same values and gradients as ReLU then pooling, on a quarter of the pixels."""
    pooled = keras.layers.MaxPooling2D(name=f"pool{block}")(features)
    return keras.layers.ReLU(name=f"relu{block}")(pooled)
