"""A frozen DINOv2 whose head scores every patch, since a tumour is a small part of a slice."""

import math
from functools import partial

from tumorlab.architectures.transformer import PATCH, PRETRAINED_GRID, WIDTH, encode
from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.converted import Converted, converted
from tumorlab.models.network import (
    Network,
    Tensor,
    Weights,
    layer_precision,
    pixels_input,
    top_model,
)

layers, ops = keras.layers, keras.ops

# Chosen on validation images.
_ENLARGEMENT = 1.5
_BLOCKS = (7, 9)
_HEAD_GAIN = 3
_LOCATOR_WIDTH = 32
# Features are kept as int8, in steps of this size.
_STEP = 1 / 16


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    grid = min(round(blueprint.size * _ENLARGEMENT / PATCH), PRETRAINED_GRID)
    keras_trunk = partial(_trunk, blueprint, pretrained, grid)
    if blueprint.precision != "int8":
        trunk = keras_trunk()
    elif pretrained is None:
        trunk = Converted()
    else:
        trunk = converted(keras_trunk, blueprint.model, blueprint.size, blueprint.channels)
    with layer_precision("float32"):
        head = _head((grid, grid, len(_BLOCKS) * WIDTH), blueprint)
    return Network(head, trunk, lesion_grid=grid)


def _trunk(blueprint: Blueprint, pretrained: Weights | None, grid: int) -> keras.Model:
    to_convert = blueprint.precision == "int8"
    with layer_precision("float32" if to_convert else blueprint.precision, frozen=True):
        pixels = pixels_input(blueprint, batch_size=1 if to_convert else None)
        tokens = encode(pixels, pretrained, grid, max(_BLOCKS), skip_air=to_convert)
    with layer_precision("float32"):
        patches = ops.concatenate([tokens[block - 1][:, 1:] for block in _BLOCKS], axis=-1)
        steps = ops.cast(ops.clip(ops.round(patches / _STEP), -127, 127), "int8")
        return keras.Model(pixels, ops.reshape(steps, (-1, grid, grid, steps.shape[-1])))


def _head(shape: tuple[int, ...], blueprint: Blueprint) -> keras.Model:
    """A class's logit is a soft maximum of its patches' scores, among those that look like a
    lesion. Only masks teach that look: without them, every patch counts alike."""
    features = keras.Input(shape, dtype="int8", name="features")
    factors = keras.Input(shape[-1:], name="dropout_factors")
    x = ops.cast(features, "float32") * (factors[:, None, None] * (_STEP * _HEAD_GAIN))

    located, log_attention = {}, -math.log(shape[0] * shape[1])
    if blueprint.masks:
        hidden = layers.Dense(_LOCATOR_WIDTH, activation="relu", name="locator_hidden")(x)
        rare = keras.initializers.Constant(-3)
        locator = layers.Dense(1, kernel_initializer="zeros", bias_initializer=rare, name="locator")
        located["lesion"] = locator(hidden)
        log_attention = _log_shares(ops.log_sigmoid(ops.stop_gradient(located["lesion"])))

    units = 1 if blueprint.classes == 2 else blueprint.classes
    scores = layers.Dense(units, kernel_initializer="zeros", name="output")(x) + log_attention
    logits = ops.logsumexp(scores, axis=(1, 2))
    if blueprint.classes > 2:
        # The kinds of tumour also differ in where they grow, which the whole slice shows.
        context = layers.Dense(units, kernel_initializer="zeros", use_bias=False, name="context")
        logits += context(ops.mean(x, axis=(1, 2)))
    shares = ops.exp(_log_shares(scores))
    return top_model(features, factors, logits=logits, last_map=shares, **located)


def _log_shares(scores: Tensor) -> Tensor:
    return scores - ops.logsumexp(scores, axis=(1, 2), keepdims=True)
