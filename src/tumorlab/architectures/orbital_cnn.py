"""The orbital paper's 15 layers."""

from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import (
    Network,
    Weights,
    dropout,
    layer_precision,
    pixels_input,
    pool_then_relu,
    top_model,
)

layers = keras.layers


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    with layer_precision(blueprint.precision):
        pixels = pixels_input(blueprint)
        x = layers.Rescaling(1 / 255)(pixels)
        for block, filters in enumerate((32, 64, 128, 64, 32), start=1):
            last_map = layers.Conv2D(filters, 3, name=f"conv{block}")(x)
            x = pool_then_relu(last_map, block)
        x, factors = dropout(layers.Flatten(name="flatten")(x))
        x = layers.Dense(128, activation="relu", name="dense1")(x)
        x = layers.Dense(64, activation="relu", name="dense2")(x)
        units = 1 if blueprint.classes == 2 else blueprint.classes
        logits = layers.Dense(units, dtype="float32", name="output")(x)
    top = top_model(pixels, factors, logits=logits, last_map=last_map)
    return Network(top, cells=(38.5, 16), stem_end="relu4")
