"""What the ImageNet backbones share: torchvision's weights in Keras layers, cut in two."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import (
    Network,
    Tensor,
    Weights,
    dense_head,
    layer_precision,
    pixels_input,
    top_model,
)

layers = keras.layers
IMAGENET = ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
Normalisation = tuple[tuple[float, float, float], tuple[float, float, float]]


@dataclass(frozen=True)
class Convolutions:
    """Makes layers from `weights`, or zeroed ones for a saved model to fill."""

    weights: Weights | None
    frozen: bool
    epsilon: float

    def __call__(
        self,
        x: Tensor,
        name: str,
        filters: int,
        kernel: int | tuple[int, int],
        *,
        norm: str | None = None,
        stride: int = 1,
        pad: bool = True,
        relu: bool = True,
    ) -> Tensor:
        if pad and stride > 1 and isinstance(kernel, int):
            # Keras's "same" pads one side at stride 2; these weights expect both.
            x, pad = layers.ZeroPadding2D(kernel // 2)(x) if kernel > 1 else x, False
        separate_norm = norm is not None and not self.frozen
        convolution = layers.Conv2D(
            filters,
            kernel,
            strides=stride,
            padding="same" if pad else "valid",
            use_bias=not separate_norm,
            kernel_initializer="zeros",
            name=name.replace(".", "_"),
        )
        x = convolution(x)
        filled: list[keras.Layer] = [convolution]
        if separate_norm:
            filled.append(
                layers.BatchNormalization(epsilon=self.epsilon, name=f"{convolution.name}_norm")
            )
            x = filled[-1](x, training=False)
        if self.weights is not None:
            for layer, values in zip(filled, self._values(self.weights, name, norm), strict=True):
                layer.set_weights(values)
        return layers.ReLU()(x) if relu else x

    def _values(self, weights: Weights, name: str, norm: str | None) -> list[list[np.ndarray]]:
        kernel = weights[f"{name}.weight"].transpose(2, 3, 1, 0)
        if norm is None:
            return [[kernel, weights[f"{name}.bias"]]]
        gamma, beta, mean, variance = (
            weights[f"{norm}.{part}"] for part in ("weight", "bias", "running_mean", "running_var")
        )
        if not self.frozen:
            return [[kernel], [gamma, beta, mean, variance]]
        scale = gamma / np.sqrt(variance + self.epsilon)
        return [[kernel * scale, beta - mean * scale]]


Block = Callable[[Convolutions, Tensor], Tensor]


def normalised(pixels: Tensor, normalisation: Normalisation) -> Tensor:
    """Three channels as the weights expect them, from one or three of 0 to 255."""
    mean, deviation = np.array(normalisation)
    if pixels.shape[-1] == 1:
        pixels = layers.Concatenate(dtype="float32")([pixels] * 3)
    scale, offset = 1 / (255 * deviation), -mean / deviation
    return layers.Rescaling(scale.tolist(), offset.tolist(), dtype="float32")(pixels)


def build_backbone(
    blocks: Sequence[Block],
    blueprint: Blueprint,
    weights: Weights | None,
    normalisation: Normalisation = IMAGENET,
    epsilon: float = 1e-5,
) -> Network:
    """The last `trainable_blocks` blocks join the top; batch statistics stay frozen there too."""
    cut = len(blocks) - blueprint.trainable_blocks
    with layer_precision(blueprint.precision, frozen=True):
        pixels = pixels_input(blueprint)
        x = normalised(pixels, normalisation)
        for block in blocks[:cut]:
            x = block(Convolutions(weights, True, epsilon), x)
        trunk = keras.Model(pixels, x)
    averages = cut == len(blocks)
    with layer_precision(blueprint.precision):
        shape = (None, None, x.shape[-1]) if averages else x.shape[1:]
        features = x = keras.Input(shape, dtype=blueprint.precision, name="features")
        for block in blocks[cut:]:
            x = block(Convolutions(weights, False, epsilon), x)
        last_map = layers.Identity()(x)
        logits, factors = dense_head(layers.GlobalAveragePooling2D()(last_map), blueprint.classes)
    return Network(top_model(features, factors, logits=logits, last_map=last_map), trunk, averages)
