"""A methods paragraph and the command that repeats a run, from its real settings."""

import json
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from tumorlab.common.errors import InputError
from tumorlab.common.version import __version__
from tumorlab.datasets.sources import NAMES
from tumorlab.evaluation.scored import has_mixed_patients
from tumorlab.inputs.stack import Layout
from tumorlab.models.own import is_own, without_folders
from tumorlab.models.registry import architecture_of
from tumorlab.settings.loading import load_settings
from tumorlab.settings.schema import Settings

_ARITHMETIC = {
    "int8": "float32, on features from 8-bit weights with the air around the head left out,"
}
OWN_DATA, OWN_TABLE = "YOUR_COHORT", "YOUR_TABLE"


@dataclass(frozen=True)
class PatientFacts:
    """`mixed`: some patient has slices of two classes."""

    any_known: bool
    unknown_images: int
    mixed: bool

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        known = rows[rows.person != ""]
        mixed = has_mixed_patients(known.label.to_numpy(), known.person.to_numpy())
        return cls(not known.empty, len(rows) - len(known), mixed)


@dataclass(frozen=True)
class MethodFacts:
    """What the settings alone do not tell. `unchosen` and `calibrated` count folds."""

    images: int
    groups: int
    patients: PatientFacts
    synthetic: bool
    given_test: bool
    per_class: int
    folds: int
    unchosen: int
    calibrated: int
    thresholded: bool
    precision: str
    views: int | None
    outlines: bool
    components: int
    layout: Layout | None


def methods_paragraph(settings: Settings, model: str, facts: MethodFacts) -> str:
    sentences = [
        _data(settings, facts),
        _split(settings, facts),
        _inputs(settings, facts),
        _augmentation(settings, facts),
        _training(settings, model, facts),
        _decision(settings, facts),
        _outlines(facts),
        evaluation_sentences(facts.patients, whole_scans=facts.layout is not None),
        f"The analysis used tumorlab {__version__}.",
    ]
    return " ".join(filter(None, sentences))


def evaluation_sentences(patients: PatientFacts, *, whole_scans: bool) -> str:
    unit, part = ("case", "case") if whole_scans else ("image", "slice")
    if not patients.any_known:
        return (
            f"There were no patient IDs, so results are given per {unit} only, and one patient's "
            f"{part}s may lie in several groups, which inflates figures. 95% intervals treat a "
            "group as one unit."
        )
    rule = f"probability is the mean over their {unit}s"
    if patients.mixed:
        rule = f"label and answer are those of their most suspicious {part}"
    text = (
        f"Results are given per {unit} and per patient, whose {rule}. 95% intervals treat a "
        "patient, with all copies of their scans, as one unit."
    )
    if patients.unknown_images:
        text += (
            f" {patients.unknown_images} {unit}s had no patient ID: they are not in the results by "
            "patient, and their patients may lie in several groups, which inflates figures."
        )
    return text


def evaluate_command(settings: Settings, *, other_hospital: bool) -> str:
    source = settings.data.source if settings.data.source in NAMES else OWN_DATA
    words = ["tumorlab", "evaluate", "MODEL", "--data", source, *_own_table(settings)]
    if other_hospital:
        words.append("--other-hospital")
    changed = _changes(settings.flat(), _plain(settings, "train", {"data.source": source}))
    used = {k: v for k, v in changed.items() if k.startswith(("data.", "evaluation.prevalence"))}
    return shlex.join([*words, *_assignments(used)])


def repeat_command(settings: Settings, model: str, *, tune: bool = False) -> str:
    """Names what differs from the packaged params.yaml or the workspace's, so that it holds in
    either. A user's path could name a patient."""
    source = settings.data.source if settings.data.source in NAMES else OWN_DATA
    given = {"data.source": source, "protocol": settings.protocol, "training.models": model}
    built_in = settings.experiment in ("orbital", "brain", "train")
    experiment = settings.experiment if built_in else "train"
    words = ["tumorlab", "tune", experiment] if tune else ["tumorlab", experiment]
    words += ["--data", source, *_own_table(settings), "--model", without_folders(model)]
    protocols = {each["protocol"] for each in _plain(settings, experiment, {})}
    if protocols != {settings.protocol}:
        words += ["--protocol", settings.protocol]
    if settings.quick:
        words.append("--quick")
    used = settings.flat() | (settings.tuning.model_dump() if tune else {})
    changed = _changes(used, _plain(settings, experiment, given, tune=tune))
    return shlex.join([*words, *_assignments(changed)])


def _own_table(settings: Settings) -> list[str]:
    return ["--labels", OWN_TABLE] if settings.data.labels else []


def _plain(
    settings: Settings, experiment: str, given: Mapping[str, Any], *, tune: bool = False
) -> list[dict[str, Any]]:
    """What a command would use unasked: in a new workspace, and in this one."""
    plain = []
    for own in ({}, settings.own_params):
        # A workspace's own values may be valid only together with the run's options.
        with suppress(InputError):
            loaded = load_settings(experiment, given, own, quick=settings.quick)
            of_a_study = loaded.tuning.model_dump() | {"split.folds": 1} if tune else {}
            plain.append(loaded.flat() | of_a_study)
    return plain


def _changes(used: Mapping[str, Any], plain: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    return {
        key: value
        for key, value in used.items()
        if key not in ("data.source", "data.labels", "training.models")
        and any(value != each[key] for each in plain)
    }


def _assignments(changes: Mapping[str, Any]) -> list[str]:
    return [
        word for key, value in changes.items() for word in ("--set", f"{key}={json.dumps(value)}")
    ]


def _data(settings: Settings, facts: MethodFacts) -> str:
    unit = "patients with copies of their scans"
    if not facts.patients.any_known:
        unit = "copies, and slices that look like neighbours in one scan"
    kind = "cases" if facts.layout else "slices"
    kind = f"synthetic {kind}" if facts.synthetic else kind
    text = f"The data were {facts.images} {kind} in {facts.groups} groups ({unit})."
    if facts.layout:
        names = ", ".join(filter(None, facts.layout.sequences))
        scans = f"one visit's whole scans ({names})" if names else "one whole scan"
        text += f" A case was {scans}, with one label; nobody chose slices."
    if settings.data.control == "shuffled-labels":
        text += " As a control, labels were permuted between groups."
    return text


def _split(settings: Settings, facts: MethodFacts) -> str:
    split = settings.split
    by = "by group" if split.by == "group" else "by image, so that a group can be on both sides"
    if facts.given_test:
        return f"A given test set was kept, and the rest was divided {by}."
    if split.folds == 1:
        ratio = ":".join(f"{share:g}" for share in split.proportions)
        return f"One stratified split into training, validation and test ({ratio}) was made {by}."
    text = (
        f"Stratified {split.folds}-fold cross-validation was done {by}, with a validation part "
        "taken from each fold's training data."
    )
    if split.repeats > 1:
        text += f" It was repeated {split.repeats} times, and each image's predictions averaged."
    return text


def _inputs(settings: Settings, facts: MethodFacts) -> str:
    pool = settings.pool
    steps = ["contrast-stretched"]
    if facts.layout:
        crop = "cropped to the tissue" if pool.crop == "canny" else "left uncropped"
        crop += f", cut to the region {pool.region}" if pool.region else ""
        return (
            "Each scan was scaled by its median tissue signal, and a case's sequences were laid on "
            f"one {facts.layout.plane} grid by their headers, without registration. Slices under "
            f"3 mm were averaged to about 4 mm. The volume was {crop} and resampled to "
            f"{pool.size}×{pool.size} a slice."
        )
    if pool.crop == "canny":
        steps.append("cropped to the head by Canny edges")
    if pool.region is not None:
        steps.append(f"cropped to the region {pool.region}")
    text = f"Slices were {', '.join(steps)} and resized to {pool.size}×{pool.size}."
    if not facts.per_class:
        return text
    filters = "one set of filters" if pool.filter_choice == "shared" else "filters of its own"
    where = "in training only" if settings.split.copies_in == "training" else "in every split"
    return (
        f"{text} Each class was oversampled to {facts.per_class} images with {filters}, and the "
        f"copies were used {where}."
    )


def _augmentation(settings: Settings, facts: MethodFacts) -> str:
    if facts.layout:
        several = len(facts.layout.sequences) > 1
        hidden = ", but sequences were hidden at random in training" if several else ""
        return f"Scans were not augmented{hidden}."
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
    views = f"in {facts.views} fixed views" if facts.views else "afresh each epoch"
    return f"Training images were augmented {views} by {', '.join(used)}."


def _training(settings: Settings, model: str, facts: MethodFacts) -> str:
    training, architecture = settings.training, architecture_of(model)
    network = architecture.description
    if architecture.weights:
        blocks = training.trainable_blocks * architecture.fine_tunes
        network += f", with {blocks} top block(s) trainable" if blocks else ", frozen"
    if facts.components:
        network += f", on {facts.components} principal components of each fold's training patches"
    batch = training.cases_a_batch(whole_scans=facts.layout is not None)
    stop = f", stopping after {training.patience} without improvement" if training.patience else ""
    kept = "with the lowest validation loss" if training.keep == "best" else "that came last"
    if unchosen := facts.unchosen:
        where = f"{unchosen} of {facts.folds} folds"
        kept = f"{kept} (in {where} the last, as validation was too small to choose or stop by)"
    dropout = "" if is_own(model) else f"dropout {training.dropout:.2g}, "
    arithmetic = _ARITHMETIC.get(facts.precision, facts.precision)
    text = (
        f"The model was {network}. It was trained in {arithmetic} with cross-entropy and "
        f"Adam (learning rate {training.learning_rate:.3g}, batch {batch}, {dropout}"
        f"seed {training.seed}) for up to {training.epochs} epochs{stop}; "
        f"the epoch {kept} was kept."
    )
    if training.weighting == "balanced":
        text += " Classes, and groups within a class, had equal weight in the loss."
    return text


def _outlines(facts: MethodFacts) -> str:
    if not facts.outlines:
        return ""
    return (
        "A small decoder first learned from the training masks to outline the lesion, with "
        "cross-entropy and Dice loss, and the classifier read the patches that it found; "
        "prediction used no mask. The outline's threshold was chosen on validation masks. Dice was "
        "computed on the original grid, and its interval by a bootstrap over groups."
    )


def _decision(settings: Settings, facts: MethodFacts) -> str:
    calibrated, folds = facts.calibrated, facts.folds
    text = "Probabilities were not calibrated."
    if calibrated:
        some = "" if calibrated == folds else f" in {calibrated} of {folds} folds"
        text = f"Probabilities were calibrated (slope and intercept) on validation images{some}."
    if facts.thresholded:
        wanted = settings.evaluation.sensitivity
        return f"{text} The threshold was set on validation images for a sensitivity of {wanted}."
    return f"{text} The likeliest class was predicted."
