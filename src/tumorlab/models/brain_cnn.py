"""The brain paper's eight convolutions."""

from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import (
    Network,
    Weights,
    dense_head,
    layer_precision,
    pixels_input,
    pool_then_relu,
)

layers = keras.layers
_FILTERS_AND_DEPTHS = ((16, 1), (32, 2), (64, 2), (128, 3))


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    with layer_precision(blueprint.precision):
        pixels = pixels_input(blueprint)
        x = layers.Rescaling(1 / 255)(pixels)
        for block, (filters, depth) in enumerate(_FILTERS_AND_DEPTHS, start=1):
            for position in range(1, depth + 1):
                activation = "relu" if position < depth else None
                x = layers.Conv2D(
                    filters,
                    3,
                    padding="same",
                    activation=activation,
                    name=f"conv{block}_{position}",
                )(x)
            x = pool_then_relu(x, block)
        logits, mask = dense_head(layers.Flatten(name="flatten")(x), blueprint.classes)
    return Network(keras.Model([pixels, mask], [logits, x]))
