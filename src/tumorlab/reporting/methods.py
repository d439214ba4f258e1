"""A methods paragraph and the command that repeats a run, from its real settings."""

import json
import shlex
from collections.abc import Mapping
from typing import Any

from tumorlab import __version__
from tumorlab.data.sources import NAMES
from tumorlab.models.registry import ARCHITECTURES
from tumorlab.params import load_settings
from tumorlab.settings import Settings

OWN_DATA = "YOUR_COHORT"
EVALUATION = (
    "Results are given per image and per patient, whose probability is the mean over their images. "
    "95% intervals treat a patient, with all copies of their scans, as one unit."
)


def methods_paragraph(settings: Settings, model: str, facts: Mapping[str, Any]) -> str:
    """`facts` are what the settings alone do not tell, such as the cohort's counts."""
    sentences = [
        _data(settings, facts),
        _split(settings, facts),
        _inputs(settings, facts),
        _augmentation(settings, facts),
        _training(settings, model, facts),
        _decision(settings, facts),
        EVALUATION,
        f"The analysis used tumorlab {__version__}.",
    ]
    return " ".join(sentences)


def repeat_command(settings: Settings, model: str, *, tune: bool = False) -> str:
    """Names what differs from the packaged params.yaml. A user's path could name a patient."""
    source = settings.data.source if settings.data.source in NAMES else OWN_DATA
    given = {"data.source": source, "protocol": settings.protocol, "training.models": model}
    built_in = settings.experiment in ("orbital", "brain", "train")
    experiment = settings.experiment if built_in else "train"
    packaged = load_settings(experiment, given, quick=settings.quick, packaged_only=True)
    plain, used = packaged.flat(), settings.flat()
    if tune:
        plain |= packaged.tuning.model_dump() | {"split.folds": 1}
        used |= settings.tuning.model_dump()
    words = ["tumorlab", *["tune"] * tune, experiment, "--data", source, "--model", model]
    words += ["--protocol", settings.protocol] * (settings.protocol != "strict")
    words += ["--quick"] * settings.quick
    for key, value in used.items():
        if value != plain[key] and key not in given:
            words += ["--set", f"{key}={json.dumps(value)}"]
    return shlex.join(words)


def _data(settings: Settings, facts: Mapping[str, Any]) -> str:
    unit = "patients with copies of their scans" if facts["has_patients"] else "copies of one scan"
    shuffled = settings.data.control == "shuffled-labels"
    return (
        f"The data were {facts['images']} {'synthetic ' * facts['synthetic']}slices in "
        f"{facts['groups']} groups ({unit})."
        + " As a control, labels were permuted between groups."
        * shuffled
    )


def _split(settings: Settings, facts: Mapping[str, Any]) -> str:
    split = settings.split
    by = "by group" if split.by == "group" else "by image, so that a group can be on both sides"
    if facts["given_test"]:
        return f"A given test set was kept, and the rest was divided {by}."
    if split.folds == 1:
        ratio = ":".join(f"{share:g}" for share in split.proportions)
        return f"One stratified split into training, validation and test ({ratio}) was made {by}."
    repeats = f" It was repeated {split.repeats} times, and each image's predictions averaged."
    return (
        f"Stratified {split.folds}-fold cross-validation was done {by}, with a validation part "
        "taken from each fold's training data." + repeats * (split.repeats > 1)
    )


def _inputs(settings: Settings, facts: Mapping[str, Any]) -> str:
    pool = settings.pool
    steps = ["contrast-stretched"]
    steps += ["cropped to the head by Canny edges"] * (pool.crop == "canny")
    steps += [f"cropped to the region {pool.region}"] * (pool.region is not None)
    text = f"Slices were {', '.join(steps)} and resized to {pool.size}×{pool.size}."
    if not facts["per_class"]:
        return text
    filters = "one set of filters" if pool.filter_choice == "shared" else "filters of its own"
    where = "in training only" if settings.split.copies_in == "training" else "in every split"
    return (
        f"{text} Each class was oversampled to {facts['per_class']} images with {filters}, and the "
        f"copies were used {where}."
    )


def _augmentation(settings: Settings, facts: Mapping[str, Any]) -> str:
    augmentation = settings.augmentation
    steps = {
        "horizontal flips": augmentation.flip,
        f"rotation (±{augmentation.rotate_degrees:g}°)": augmentation.rotate_degrees,
        f"shifts (±{augmentation.shift:.0%})": augmentation.shift,
        f"shear (±{augmentation.shear_degrees:g}°)": augmentation.shear_degrees,
        f"zoom (±{augmentation.zoom:.0%})": augmentation.zoom,
        f"brightness (±{augmentation.brightness:.0%})": augmentation.brightness,
    }
    if not (used := [step for step, amount in steps.items() if amount]):
        return "Training images were not augmented."
    views = f"in {facts['views']} fixed views" if facts["views"] else "afresh each epoch"
    return f"Training images were augmented {views} by {', '.join(used)}."


def _training(settings: Settings, model: str, facts: Mapping[str, Any]) -> str:
    training, architecture = settings.training, ARCHITECTURES[model]
    network = architecture.description
    if architecture.weights:
        blocks = training.trainable_blocks * architecture.fine_tunes
        network += f", with {blocks} top block(s) trainable" if blocks else ", frozen"
    if facts["learned_from_masks"]:
        network += "; training images' masks taught it where to look, and prediction used none"
    stop = f", stopping after {training.patience} without improvement" if training.patience else ""
    kept = "with the lowest validation loss" if training.keep == "best" else "that came last"
    balanced = " Classes, and groups within a class, had equal weight in the loss."
    return (
        f"The model was {network}. It was trained in {facts['precision']} with cross-entropy and "
        f"Adam (learning rate {training.learning_rate:.3g}, batch {training.batch_size}, dropout "
        f"{training.dropout:.2g}, seed {training.seed}) for up to {training.epochs} epochs{stop}; "
        f"the epoch {kept} was kept." + balanced * (training.weighting == "balanced")
    )


def _decision(settings: Settings, facts: Mapping[str, Any]) -> str:
    calibrated, folds = facts["calibrated"], facts["folds"]
    text = "Probabilities were not calibrated."
    if calibrated:
        some = "" if calibrated == folds else f" in {calibrated} of {folds} folds"
        text = f"Probabilities were calibrated (slope and intercept) on validation images{some}."
    if facts["thresholded"]:
        wanted = settings.evaluation.sensitivity
        return f"{text} The threshold was set on validation images for a sensitivity of {wanted}."
    return f"{text} The likeliest class was predicted."
