"""The brain paper's eight convolutions."""

from functools import partial

from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import (
    Network,
    Weights,
    dense_head,
    layer_precision,
    pixels_input,
    pool_then_relu,
    top_model,
)

layers = keras.layers
_FILTERS_AND_DEPTHS = ((16, 1), (32, 2), (64, 2), (128, 3))
# The paper names no initialiser. With Keras's default the signal fades over eight layers.
_convolution = partial(
    layers.Conv2D, kernel_size=3, padding="same", kernel_initializer="he_uniform"
)


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    with layer_precision(blueprint.precision):
        pixels = pixels_input(blueprint)
        x = layers.Rescaling(1 / 255)(pixels)
        for block, (filters, depth) in enumerate(_FILTERS_AND_DEPTHS, start=1):
            for position in range(1, depth + 1):
                activation = "relu" if position < depth else None
                name = f"conv{block}_{position}"
                x = _convolution(filters, activation=activation, name=name)(x)
            x = pool_then_relu(x, block)
        logits, factors = dense_head(layers.Flatten(name="flatten")(x), blueprint.classes)
    return Network(top_model(pixels, factors, logits=logits, last_map=x), stem_end="relu4")
