"""A frozen DINOv2, which describes every patch."""

from dataclasses import replace
from functools import partial

from tumorlab.architectures.transformer import PATCH, PRETRAINED_GRID, WIDTH, encode
from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.condenser import Condenser
from tumorlab.models.converted import Converted, converted
from tumorlab.models.network import (
    Network,
    Weights,
    layer_precision,
    pixels_input,
)
from tumorlab.models.patch_head import patch_head

ops = keras.ops

# Chosen on validation images.
_ENLARGEMENT = 1.5
_BLOCKS = (7, 9)
# Features are kept as int8, in steps of this size.
_STEP = 1 / 16


def build(blueprint: Blueprint, pretrained: Weights | None) -> Network:
    grid = min(round(blueprint.size * _ENLARGEMENT / PATCH), PRETRAINED_GRID)
    # The trunk sees one sequence at a time.
    picture = replace(blueprint, channels=blueprint.channels // blueprint.sequences)
    keras_trunk = partial(_trunk, picture, pretrained, grid)
    if blueprint.precision != "int8":
        trunk = keras_trunk()
    elif pretrained is None:
        trunk = Converted()
    else:
        trunk = converted(keras_trunk, picture.model, picture.size, picture.channels)
    width = len(_BLOCKS) * WIDTH
    with layer_precision("float32"):
        head = patch_head(blueprint, grid, width, _STEP)
        condenser = Condenser(blueprint) if blueprint.components else None
    sequences = blueprint.channels if blueprint.whole_scans else 0
    return Network(head, trunk, patches=(grid, width), sequences=sequences, condenser=condenser)


def _trunk(blueprint: Blueprint, pretrained: Weights | None, grid: int) -> keras.Model:
    to_convert = blueprint.precision == "int8"
    with layer_precision("float32" if to_convert else blueprint.precision, frozen=True):
        pixels = pixels_input(blueprint, batch_size=1 if to_convert else None)
        tokens = encode(pixels, pretrained, grid, max(_BLOCKS), skip_air=to_convert)
    with layer_precision("float32"):
        patches = ops.concatenate([tokens[block - 1][:, 1:] for block in _BLOCKS], axis=-1)
        steps = ops.cast(ops.clip(ops.round(patches / _STEP), -127, 127), "int8")
        return keras.Model(pixels, ops.reshape(steps, (-1, grid, grid, steps.shape[-1])))
