"""Trying a user's model before any training: does it keep the rule, and how can it be saved?"""

import hashlib
import json
import traceback
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tumorlab.common.errors import InputError
from tumorlab.models.backend import compiled, keras, tf
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.own import RULE, OwnModel
from tumorlab.models.own_code import own_names
from tumorlab.models.own_network import as_network, fill, from_config, from_function


class _BrokenRule(Exception):
    pass


def examine(blueprint: Blueprint, named: str) -> OwnModel:
    """The blueprint's `own`, completed by what running it shows."""
    own = blueprint.own
    assert own is not None
    shape = (blueprint.size, blueprint.size, blueprint.channels)
    images = np.random.default_rng(0).random((2, *shape), np.float32)
    try:
        model = _built(blueprint, own)
        logits = _logits(model, images, blueprint.classes)
        network = as_network(model, blueprint)
        compiled(lambda x: network.forward(x, None, training=True).logits, network.input_spec)
        start = hashlib.sha256(b"".join(each.tobytes() for each in model.get_weights())).hexdigest()
        config = _faithful_config(model, blueprint, images, logits)
        _refuse_probabilities(model, images)
    except _BrokenRule as fault:
        raise InputError(f"The model {named} {fault}. {RULE}") from None
    except Exception as error:  # the user's code can raise anything
        raise InputError(
            f"The model {named} raised {type(error).__name__}{_line(error, own)}, given the shape "
            f"{shape} and {blueprint.classes} classes: {error}\n{RULE}"
        ) from error
    needs_sources = not config or _names_own_code(json.loads(config))
    return replace(own, config=config, needs_sources=needs_sources, start=start)


def _built(blueprint: Blueprint, own: OwnModel) -> keras.Model:
    with own_names(own) as names:
        if not callable(names.get(own.function)):
            raise _BrokenRule(f"is not there: the file has no function {own.function}")
    model = from_function(blueprint, seed=0)
    if not isinstance(model, keras.Model):
        raise _BrokenRule(f"returned {type(model).__name__}, not a keras.Model")
    return model


def _logits(model: keras.Model, images: np.ndarray, classes: int) -> np.ndarray:
    logits = model(images)
    if not tf.is_tensor(logits):
        raise _BrokenRule("has several outputs")
    if tuple(logits.shape) != (len(images), classes):
        shape = ", ".join(["images", *map(str, logits.shape[1:])])
        raise _BrokenRule(f"gives the shape ({shape}), and must give (images, {classes})")
    if not model.trainable_weights:
        raise _BrokenRule("has no trainable weights")
    return np.asarray(logits, np.float32)


def _refuse_probabilities(model: keras.Model, images: np.ndarray) -> None:
    """However it is written, a softmax or sigmoid keeps even huge last weights within 0..1."""
    random, outputs = np.random.default_rng(0), []
    for _ in range(4):
        for variable in model.weights[-2:]:
            variable.assign(random.normal(0, 30, variable.shape).astype(variable.dtype))
        outputs.append(np.asarray(model(images), np.float32))
    finite = np.array(outputs)[np.isfinite(outputs)]
    if finite.size and finite.min() >= 0 and 0.1 < finite.max() <= 1:
        raise _BrokenRule("ends in a softmax or sigmoid. Leave that out, since tumorlab adds it")


def _faithful_config(
    model: keras.Model, blueprint: Blueprint, images: np.ndarray, logits: np.ndarray
) -> str:
    """Empty if the model does not come back the same from its description, as with a Lambda."""
    assert blueprint.own is not None
    try:
        config = json.dumps(keras.saving.serialize_keras_object(model))
        rebuilt = from_config(replace(blueprint, own=replace(blueprint.own, config=config)))
        fill(rebuilt, [variable.numpy() for variable in model.variables])
        same = np.allclose(np.asarray(rebuilt(images), np.float32), logits, 1e-3, 0)
    except Exception:  # the function itself is then kept
        return ""
    # Another process will refuse a lambda, even if this one was told to trust them.
    return config if same and "__lambda__" not in config else ""


def _names_own_code(config: Any) -> bool:
    if isinstance(config, dict):
        module = config.get("module", "keras") if "class_name" in config else "keras"
        return str(module).split(".")[0] != "keras" or _names_own_code(list(config.values()))
    return isinstance(config, list) and any(map(_names_own_code, config))


def _line(error: Exception, own: OwnModel) -> str:
    modules = {name for name, _ in own.sources}
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        if file.stem in modules and own.file and file.parent == own.file.parent:
            return f" in line {frame.lineno} of {file.name}"
    return ""
