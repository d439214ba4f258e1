"""A user's Keras model as a network."""

import json
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Network, pixels_input
from tumorlab.models.own_code import own_names, seeded


def from_function(blueprint: Blueprint, seed: int) -> keras.Model:
    assert blueprint.own is not None
    shape = (blueprint.size, blueprint.size, blueprint.channels)
    with seeded(seed), own_names(blueprint.own) as names:
        model = names[blueprint.own.function](shape, blueprint.classes)
        # A subclass, or a Sequential without an Input, makes its weights when first called.
        if isinstance(model, keras.Model) and not model.built:
            model(np.zeros((1, *shape), np.float32))
    return model


def from_config(blueprint: Blueprint) -> keras.Model:
    """Without sources, Keras's safe mode makes its own layers and runs nothing else."""
    assert blueprint.own is not None
    with seeded(0), own_names(blueprint.own) as names:
        own_objects = {name: value for name, value in names.items() if callable(value)}
        config = json.loads(blueprint.own.config)
        return keras.saving.deserialize_keras_object(config, own_objects, safe_mode=True)


def fill(model: keras.Model, values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(model.variables, values, strict=True):
        variable.assign(value)
    _settle(model)


def as_network(model: keras.Model, blueprint: Blueprint) -> Network:
    pixels = pixels_input(blueprint)
    images = keras.layers.Rescaling(1 / 255, dtype="float32")(pixels)
    tapped = _with_last_map(model)
    logits, last_map = tapped(images) if tapped else (model(images), images)
    outputs = {"logits": keras.ops.cast(logits, "float32"), "last_map": last_map}
    return Network(keras.Model(pixels, outputs), own=model)


def _with_last_map(model: keras.Model) -> keras.Model | None:
    """The same layers, also giving the map that is pooled or flattened, if it can be reached."""
    if type(model).__name__ not in ("Functional", "Sequential"):
        return None
    for layer in reversed(model.layers):
        # Keras raises these for a layer with several inputs, or one inside another model.
        with suppress(AttributeError, ValueError):
            shape = layer.input.shape
            if len(shape) == 4 and shape[1] == shape[2] != 1 and len(layer.output.shape) == 2:
                return keras.Model(model.inputs[0], [model.outputs[0], layer.input])
    return None


def _settle(layer: keras.Layer) -> None:
    """`Normalization` computes from copies of its weights, which it makes when told to."""
    if isinstance(layer, keras.layers.Normalization):
        layer.finalize_state()
    for inner in layer._layers:
        _settle(inner)
