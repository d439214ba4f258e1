"""From one arm's fitted folds to its model and its result."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tumorlab.cohorts import identity
from tumorlab.common.files import code_digest, digest, write_csv
from tumorlab.evaluation.calibration import fit_calibration
from tumorlab.experiments.design import FEWEST_TO_CHOOSE, Arm, Design
from tumorlab.experiments.samples import draw_samples
from tumorlab.experiments.scope import scope_of
from tumorlab.experiments.scoring import (
    counted,
    describe_data,
    flow_to,
    predictions_from,
    write_result,
)
from tumorlab.experiments.split import PARTS
from tumorlab.inference.classifier import Classifier, Member
from tumorlab.inference.saving import save_classifier
from tumorlab.reporting.methods import PatientFacts, methods_paragraph, repeat_command
from tumorlab.results.result import Result
from tumorlab.settings.loading import departures
from tumorlab.tracking.models import package_model
from tumorlab.training.feed import Inputs
from tumorlab.training.task import Fitted, Rows, Task
from tumorlab.training.trainer import trainer_for

_BLOCK = 128


def describe_experiment(design: Design) -> dict[str, Any]:
    prepared, settings = design.prepared, design.settings
    return describe_data(prepared) | {
        "settings": settings.flat() | {"data.source": prepared.source_name},
        "departures": departures(settings),
        "split_key": design.split_key,
    }


def configuration_key(design: Design, name: str, tasks: Sequence[Task]) -> str:
    """Equal for runs of the same data, split, model and settings."""
    evaluation = design.settings.evaluation.model_dump()
    code = code_digest("evaluation/*.py")
    return digest(design.split_key, name, [task.key for task in tasks], evaluation, code)


def finish_arm(
    design: Design,
    arm: Arm,
    tasks: Sequence[Task],
    fits: Sequence[Fitted],
    folder: Path,
) -> Result:
    """Write the model and the result into `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    classifier = _classifier(design, arm, tasks, fits)
    about = _describe_arm(design, arm, tasks, classifier)
    history = pd.concat(
        pd.DataFrame(fitted.history).assign(fold=task.fold, kept_epoch=fitted.kept_epoch)
        for task, fitted in zip(tasks, fits, strict=True)
    )
    write_csv(folder / "history.csv", history)
    write_csv(folder / "split.csv", split_table(design, arm, "image"))
    draw_samples(design, arm.sequence, folder / "figures")
    predictions = _test_predictions(design, arm, tasks, classifier)
    result = write_result(folder, design.prepared, classifier, predictions, about, history)

    kept = ("name", "sequence", "marks", "notes", "configuration")
    classifier.about |= {key: result.about[key] for key in kept}
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        save_classifier(classifier, Path(scratch, "classifier"))
        package_model(Path(scratch, "classifier"), classifier.classes, folder / "model")
    return result


def split_table(design: Design, arm: Arm, naming: str) -> pd.DataFrame:
    """`naming` is the cohort's column that fills `path`: `path` itself, or `image`."""
    units = design.units[design.units.sequence == arm.sequence]
    units = units.assign(path=design.prepared.cohort.table[naming][units.row].to_numpy())
    table = pd.concat(units.assign(fold=fold.number, split=fold.parts) for fold in design.folds)
    return table[
        ["path", "label", "group", "fold", "split", *["filters"] * int(units.variant.any())]
    ]


def _classifier(
    design: Design, arm: Arm, tasks: Sequence[Task], fits: Sequence[Fitted]
) -> Classifier:
    prepared, evaluation = design.prepared, design.settings.evaluation
    members, learned = [], set()
    for fold, task, fitted in zip(design.folds, tasks, fits, strict=True):
        train, validation, test = (design.rows(arm, fold, part) for part in PARTS)
        calibration = fit_calibration(
            task.validation.labels,
            fitted.validation_probabilities,
            validation.group.to_numpy(),
            calibrate=evaluation.calibrate,
            sensitivity=evaluation.sensitivity,
        )
        members.append(Member(task.blueprint, fitted.weights, calibration, frozenset(test.image)))
        learned |= {*train.row, *validation.row}
    rows = prepared.cohort.table.loc[sorted(learned)]
    signatures = dict(
        zip(prepared.audit.cohort.table.image, prepared.audit.signatures, strict=True)
    )
    trained_on = {
        "images": {image: signatures[image] for image in sorted(rows.image)},
        "patients": sorted(identity.patient_tokens(rows.patient, prepared.fingerprint).values()),
        "salt": prepared.fingerprint,
    }
    # The last fold's trainer is still alive, so it goes first.
    blueprints = dict.fromkeys(task.blueprint for task in reversed(tasks))
    return Classifier(
        {blueprint: trainer_for(blueprint).network for blueprint in blueprints},
        design.settings.pool.preprocessing,
        prepared.cohort.classes,
        members,
        scope_of(prepared, arm.sequence),
        {"trained_on": trained_on},
    )


def _test_predictions(
    design: Design, arm: Arm, tasks: Sequence[Task], classifier: Classifier
) -> pd.DataFrame:
    """A row per test image, however many repeats tested it."""
    units = design.units[design.units.sequence == arm.sequence]
    tested = np.column_stack([fold.parts[units.index] == "test" for fold in design.folds])
    rows = units.assign(fold=tested.argmax(axis=1) + 1)[tested.any(axis=1)]
    voters = tested[tested.any(axis=1)]
    inputs = {t.blueprint: Inputs(t, classifier.networks[t.blueprint]) for t in tasks}
    answers = []
    for start in range(0, len(rows), _BLOCK):
        block = Rows.of(rows.iloc[start : start + _BLOCK], classifier.classes)
        features = {
            blueprint: np.concatenate(list(each.unchanged(block)))
            for blueprint, each in inputs.items()
        }
        answers.append(classifier.answer(features, voters[start : start + _BLOCK]))
    return predictions_from(rows, answers, classifier.classes)


def _describe_arm(
    design: Design, arm: Arm, tasks: Sequence[Task], classifier: Classifier
) -> dict[str, Any]:
    prepared, settings = design.prepared, design.settings
    about = describe_experiment(design)
    table = design.pool.table[design.pool.table.sequence == arm.sequence]
    images, copies = table[table.variant == 0], table[table.variant > 0]
    calibrations = [member.calibration for member in classifier.members]
    unchosen = 0
    if settings.training.keep == "best" or settings.training.patience:
        unchosen = sum(not design.can_choose_epoch(arm, fold) for fold in design.folds)
    notes = sorted({note for each in calibrations for note in each.notes})
    if unchosen:
        notes.append(
            f"In {unchosen} of {len(design.folds)} folds the last epoch was kept: choosing one "
            f"needs {FEWEST_TO_CHOOSE} validation groups, and 2 of each class."
        )
    facts = {
        "images": len(images),
        "groups": images.group.nunique(),
        "patients": PatientFacts.of(images),
        "unchosen": unchosen,
        "synthetic": "synthetic" in prepared.marks,
        "given_test": images.given_split.isin(PARTS[1:]).any(),
        "per_class": len(copies) // len(classifier.classes),
        "folds": len(design.folds),
        "calibrated": sum(bool(each.intercepts) for each in calibrations),
        "thresholded": any(each.threshold != 0.5 for each in calibrations),
        "precision": tasks[0].blueprint.precision,
        "views": tasks[0].augmentation.views,
        "learned_from_masks": any(task.lesions for task in tasks),
    }
    flow = flow_to(prepared, arm.sequence) + [("Oversampled", counted(copies))] * bool(len(copies))
    flow += [
        (f"Fold {fold.number}, {part}", counted(rows))
        for fold in design.folds[: settings.split.folds]
        for part in (*PARTS, "unused")
        if len(rows := design.rows(arm, fold, part))
    ]
    method = {key: value for key, value in about["settings"].items() if key != "training.models"}
    return about | {
        "name": arm.name,
        "model": arm.model,
        "sequence": arm.sequence,
        "precision": facts["precision"],
        "configuration": configuration_key(design, arm.name, tasks),
        "method_key": digest(arm.model, method, arm.tuning),
        "notes": [*about["notes"], *(f"{arm.name}: {note}" for note in notes)],
        "departures": _departures(design, tasks),
        "published": _published(design, arm),
        "flow": flow,
        "methods": f"{methods_paragraph(settings, arm.model, facts)} {arm.tuning}".strip(),
        "command": arm.tuning_command or repeat_command(settings, arm.model),
    }


def _departures(design: Design, tasks: Sequence[Task]) -> dict[str, tuple[Any, Any]]:
    """As the folds were trained, which a study or a small validation part may have changed."""
    settings = design.settings
    by_fold = []
    for task in tasks:
        augmentation = task.augmentation.model_copy(update={"views": settings.augmentation.views})
        own = settings.model_copy(update={"training": task.training, "augmentation": augmentation})
        by_fold.append((own.flat(), departures(own)))
    found = {}
    for key, (its, _) in {key: pair for _, each in by_fold for key, pair in each.items()}.items():
        values = [used[key] for used, _ in by_fold]
        same = all(value == values[0] for value in values)
        found[key] = (its, values[0] if same else f"by fold: {', '.join(map(str, values))}")
    return found


def _published(design: Design, arm: Arm) -> dict[str, Any] | None:
    """The paper's figures, which only a real and whole run may stand beside."""
    paper = design.settings.published
    if paper is None or arm.name not in paper.results or set(design.prepared.marks) - {"leaky"}:
        return None
    return paper.results[arm.name] | {"citation": paper.citation, "data": paper.data}
