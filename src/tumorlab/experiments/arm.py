"""From one arm's fitted folds to its model and its results."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from tumorlab.cohorts import identity
from tumorlab.common.files import write_csv
from tumorlab.evaluation.calibration import fit_calibration
from tumorlab.experiments.clinical import ClinicalFolds
from tumorlab.experiments.describing import describe_arm
from tumorlab.experiments.design import Arm, Design
from tumorlab.experiments.held_out import testings
from tumorlab.experiments.outputs import split_table
from tumorlab.experiments.samples import draw_samples
from tumorlab.experiments.scope import scope_of
from tumorlab.experiments.scoring import write_result
from tumorlab.experiments.session import Session, Written
from tumorlab.experiments.split import PARTS, Fold
from tumorlab.experiments.testing import Tester
from tumorlab.inference.classifier import Classifier, Member, ModelFacts, TrainedOn
from tumorlab.inference.saving import save_classifier
from tumorlab.results.about import About
from tumorlab.results.result import WITH_CLINICAL, Result
from tumorlab.tracking.models import package_model
from tumorlab.training.feed import Feed
from tumorlab.training.task import Fitted, Task
from tumorlab.training.trainer import trainer_for


def finish_arm(
    design: Design,
    arm: Arm,
    tasks: Sequence[Task],
    fits: Sequence[Fitted],
    work: Path,
    session: Session,
) -> list[Written]:
    """Write the model and its results, each into a folder of its name."""
    members = [_member(design, arm, *each) for each in zip(design.folds, tasks, fits, strict=True)]
    about = describe_arm(design, arm, tasks, [member.calibration for member in members])
    # The last fold's trainer is still alive, so it goes first.
    blueprints = dict.fromkeys(task.blueprint for task in reversed(tasks))
    classifier = Classifier(
        {blueprint: trainer_for(blueprint).network for blueprint in blueprints},
        design.settings.pool.preprocessing,
        design.prepared.cohort.classes,
        members,
        scope_of(design.prepared, design.pool, arm.sequence),
        _model_facts(about, _trained_on(design, arm)),
        design.pool.layout,
        design.lesion_free,
    )
    history = pd.concat(
        pd.DataFrame(fitted.history).assign(fold=task.fold, kept_epoch=fitted.kept_epoch)
        for task, fitted in zip(tasks, fits, strict=True)
    )
    write_csv(work / arm.name / "history.csv", history)
    write_csv(work / arm.name / "split.csv", split_table(design, arm, "image"))
    draw_samples(design, arm.sequence, work / arm.name / "figures")
    feeds = {task.blueprint: Feed(task, classifier.networks[task.blueprint]) for task in tasks}
    embedders = {blueprint: feed.embed for blueprint, feed in feeds.items()}

    written, answered = [], []
    for testing in testings(design, arm.sequence):
        tester, own = Tester(testing.prepared, classifier, embedders), testing.described(about)
        learned = pd.DataFrame() if testing.is_external else history
        with session.notify.step(f"Testing {own.name}") as advance:
            predictions = tester.predictions(testing.rows, advance)
            place = work / own.name, testing.prepared
            result = write_result(*place, predictions, own, session.store, learned, tester)
        written.append(Written(result, testing.prepared.cohort))
        answered.append((testing, predictions))
    _save(classifier, written[0].result)

    if clinical := ClinicalFolds.of(design, arm):
        folds = [
            clinical.beside_network(fold, member.calibration, fitted.validation_probabilities)
            for fold, member, fitted in zip(design.folds, members, fits, strict=True)
        ]
        joined = []
        for testing, of_network in answered:
            own = clinical.described(about, arm.name + WITH_CLINICAL, folds, testing)
            predictions = clinical.predictions(testing, folds, of_network)
            result = write_result(
                work / own.name, testing.prepared, predictions, own, session.store
            )
            joined.append(Written(result, testing.prepared.cohort))
        members = [replace(each, clinical=fold) for each, fold in zip(members, folds, strict=True)]
        _save(replace(classifier, members=members), joined[0].result)
        written += joined
    return written


def _save(classifier: Classifier, result: Result) -> None:
    about = _model_facts(result.about, classifier.about.trained_on)
    with tempfile.TemporaryDirectory(dir=result.folder.parent) as scratch:
        saved = Path(scratch, "classifier")
        save_classifier(replace(classifier, about=about), saved)
        package_model(
            saved,
            classifier.classes,
            result.folder / "model",
            by_case=result.about.whole_scans,
            covariates=[each.name for each in classifier.covariates],
        )


def _member(design: Design, arm: Arm, fold: Fold, task: Task, fitted: Fitted) -> Member:
    evaluation = design.settings.evaluation
    calibration = fit_calibration(
        task.validation.labels,
        fitted.validation_probabilities,
        design.rows(arm, fold, "validation").group.to_numpy(),
        calibrate=evaluation.calibrate,
        sensitivity=evaluation.sensitivity,
        balanced=task.training.weighting == "balanced",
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
