"""A top that scores every patch, since a tumour is a small part of a scan."""

import math

from tumorlab.models import components
from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.condenser import ATTENTION_STEP
from tumorlab.models.network import Tensor, top_model

layers, ops = keras.layers, keras.ops

# Chosen on validation images.
_GAIN = 3
_HIDDEN = 32
_PEAK_SHARE = 0.034  # of one slice's patches
_REACH = 5  # patches
_FAINT = 4  # minus the logarithm of the least probability that counts as a lesion


def patch_head(blueprint: Blueprint, grid: int, width: int, step: float) -> keras.Model:
    """A class's logit is a soft maximum of its patches' scores, each weighed by the attention
    that it gets. The trunk gives `width` features a patch, in steps of `step`."""
    if blueprint.components:
        width, step = blueprint.condensed_width, components.STEP
    channels = width + 1 if blueprint.components else width
    features = keras.Input((grid, grid, channels), dtype="int8", name="features")
    factors = keras.Input((width,), name="dropout_factors")
    described = features[..., :width] if blueprint.components else features
    # In a row, or TensorFlow would make one float copy of them for each shape that is asked for.
    x = ops.cast(ops.reshape(described, (-1, grid**2, width)), "float32")
    scales = factors * (step * _GAIN)

    for_the_case, log_attention = {}, -math.log(grid**2)
    if blueprint.components:
        logs = ops.cast(features[..., width:], "float32") * ATTENTION_STEP
        for_the_case["log_weight"] = ops.logsumexp(logs, axis=(1, 2))
        log_attention = _log_shares(logs)
    elif blueprint.masks:
        log_attention = _log_shares(_locator_of_format_1(x, scales))

    units = 1 if blueprint.classes == 2 else blueprint.classes
    scores = _ByPatch(units, kernel_initializer="zeros", name="output")(x, scales) + log_attention
    if blueprint.outlines:
        # That a lesion was found at all tells the healthy from the others.
        scores += _from_zero(units, "certainty")(ops.maximum(logs + _FAINT, 0) * _GAIN)
    elif blueprint.components:
        # With nothing to say where the lesion is, a linear score mistakes too much for one.
        hidden = _ByPatch(_HIDDEN, activation="relu", name="hidden")(x, scales)
        scores += _from_zero(units, "hidden_output")(hidden)
        plain = ops.reshape(scores - log_attention + logs, (-1, grid**2, units))
        highest, _ = ops.top_k(ops.swapaxes(plain, 1, 2), math.ceil(_PEAK_SHARE * grid**2))
        for_the_case["peaks"] = ops.swapaxes(highest, 1, 2)
    logits = ops.logsumexp(scores, axis=(1, 2))
    if blueprint.outlines:
        border = ops.matmul(ops.reshape(_around(logs), (-1, 1, grid**2)), x)[:, 0]
        logits += _from_zero(units, "surroundings")(border * scales)
    if blueprint.classes > 2:
        # The kinds of tumour also differ in where they grow, which the whole slice shows.
        context = _from_zero(units, "context", use_bias=False)
        logits += context(ops.mean(x, axis=1) * scales)
    shares = ops.exp(_log_shares(scores))
    return top_model(features, factors, logits=logits, last_map=shares, **for_the_case)


class _ByPatch(keras.layers.Dense):
    """Dense on (slices, patches, width) times each slice's `scales`, back on the grid. Scaling the
    kernel instead saves a pass over every patch."""

    def compute_output_shape(self, patches_shape: tuple[int, ...]) -> tuple[int | None, ...]:
        grid = math.isqrt(patches_shape[1])
        return None, grid, grid, self.units

    def call(self, patches: Tensor, scales: Tensor) -> Tensor:
        scores = self.activation(ops.matmul(patches, scales[..., None] * self.kernel) + self.bias)
        return ops.reshape(scores, (-1, *self.compute_output_shape(patches.shape)[1:]))


def _around(log_attention: Tensor) -> Tensor:
    """Each patch's share in what borders on the lesion: a tumour's kind shows in what it pushes."""
    inside = ops.exp(log_attention)
    near = ops.average_pool(inside, _REACH, 1, "same") * (1 - inside)
    return near / (ops.sum(near, axis=(1, 2), keepdims=True) + 1e-6)


def _from_zero(units: int, name: str, *, use_bias: bool = True) -> keras.Layer:
    return layers.Dense(units, kernel_initializer="zeros", use_bias=use_bias, name=name)


def _locator_of_format_1(x: Tensor, scales: Tensor) -> Tensor:
    hidden = _ByPatch(_HIDDEN, activation="relu", name="locator_hidden")(x, scales)
    return ops.log_sigmoid(layers.Dense(1, name="locator")(hidden))


def _log_shares(scores: Tensor) -> Tensor:
    return scores - ops.logsumexp(scores, axis=(1, 2), keepdims=True)
