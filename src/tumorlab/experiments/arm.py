"""From one arm's fitted folds to its model and its result."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from tumorlab.cohorts import identity
from tumorlab.common.files import write_csv
from tumorlab.evaluation.calibration import fit_calibration
from tumorlab.experiments.describing import describe_arm
from tumorlab.experiments.design import Arm, Design
from tumorlab.experiments.outputs import split_table
from tumorlab.experiments.samples import draw_samples
from tumorlab.experiments.scope import scope_of
from tumorlab.experiments.scoring import write_result
from tumorlab.experiments.session import Session
from tumorlab.experiments.split import PARTS, Fold
from tumorlab.experiments.testing import Tester
from tumorlab.inference.classifier import Classifier, Member, ModelFacts, TrainedOn
from tumorlab.inference.saving import save_classifier
from tumorlab.results.about import About
from tumorlab.results.result import Result
from tumorlab.tracking.models import package_model
from tumorlab.training.feed import Feed
from tumorlab.training.task import Fitted, Task
from tumorlab.training.trainer import trainer_for


def finish_arm(
    design: Design,
    arm: Arm,
    tasks: Sequence[Task],
    fits: Sequence[Fitted],
    folder: Path,
    session: Session,
) -> Result:
    """Write the model and the result into `folder`."""
    shutil.rmtree(folder, ignore_errors=True)
    members = [_member(design, arm, *each) for each in zip(design.folds, tasks, fits, strict=True)]
    about = describe_arm(design, arm, tasks, [member.calibration for member in members])
    trained_on = _trained_on(design, arm)
    # The last fold's trainer is still alive, so it goes first.
    blueprints = dict.fromkeys(task.blueprint for task in reversed(tasks))
    classifier = Classifier(
        {blueprint: trainer_for(blueprint).network for blueprint in blueprints},
        design.settings.pool.preprocessing,
        design.prepared.cohort.classes,
        members,
        scope_of(design.prepared, design.pool, arm.sequence),
        _model_facts(about, trained_on),
        design.pool.layout,
        design.lesion_free,
    )
    history = pd.concat(
        pd.DataFrame(fitted.history).assign(fold=task.fold, kept_epoch=fitted.kept_epoch)
        for task, fitted in zip(tasks, fits, strict=True)
    )
    write_csv(folder / "history.csv", history)
    write_csv(folder / "split.csv", split_table(design, arm, "image"))
    draw_samples(design, arm.sequence, folder / "figures")
    feeds = {task.blueprint: Feed(task, classifier.networks[task.blueprint]) for task in tasks}
    tester = Tester(design.prepared, classifier, {each: feed.embed for each, feed in feeds.items()})
    with session.notify.step(f"Testing {arm.name}") as advance:
        predictions = tester.predictions(_test_rows(design, arm), advance)
        result = write_result(folder, tester, predictions, about, history, session.store)

    classifier.about = _model_facts(result.about, trained_on)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        save_classifier(classifier, Path(scratch, "classifier"))
        saved, by_case = Path(scratch, "classifier"), about.whole_scans
        package_model(saved, classifier.classes, folder / "model", by_case=by_case)
    return result


def _member(design: Design, arm: Arm, fold: Fold, task: Task, fitted: Fitted) -> Member:
    evaluation = design.settings.evaluation
    calibration = fit_calibration(
        task.validation.labels,
        fitted.validation_probabilities,
        design.rows(arm, fold, "validation").group.to_numpy(),
        calibrate=evaluation.calibrate,
        sensitivity=evaluation.sensitivity,
    )
    held_out = frozenset(design.prepared.cohort.images_of(design.rows(arm, fold, "test").row))
    return Member(task.blueprint, fitted.weights, calibration, held_out)


def _trained_on(design: Design, arm: Arm) -> TrainedOn:
    prepared, audit = design.prepared, design.prepared.audit
    learned = pd.concat(design.rows(arm, f, part).row for f in design.folds for part in PARTS[:2])
    rows = prepared.cohort.table.loc[learned.unique()]
    signatures = dict(zip(audit.cohort.table.image, audit.signatures, strict=True))
    return TrainedOn(
        images={
            image: signatures[image] for image in sorted(prepared.cohort.images_of(rows.index))
        },
        patients=sorted(identity.patient_tokens(rows.patient, prepared.fingerprint).values()),
        salt=prepared.fingerprint,
    )


def _model_facts(about: About, trained_on: TrainedOn) -> ModelFacts:
    kept = about.model_dump(include=set(ModelFacts.model_fields))
    return ModelFacts(**kept, trained_on=trained_on)


def _test_rows(design: Design, arm: Arm) -> pd.DataFrame:
    """A row per test case, however many repeats tested it."""
    units = design.units[design.units.sequence == arm.sequence]
    tested = np.column_stack([fold.parts[units.index] == "test" for fold in design.folds])
    return units.assign(fold=tested.argmax(axis=1) + 1, voters=list(tested))[tested.any(axis=1)]
