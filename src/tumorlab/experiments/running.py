"""One experiment: every model on every sequence, as a parent run with a child each."""

import shutil
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import pandas as pd

from tumorlab.common.errors import InputError
from tumorlab.common.files import digest
from tumorlab.experiments.clinical import ClinicalFolds
from tumorlab.experiments.combining import check_places, save_combinations
from tumorlab.experiments.describing import describe_clinical, describe_experiment
from tumorlab.experiments.design import Arm, Design, check_models, lay_out, sequence_prefixes
from tumorlab.experiments.held_out import testings
from tumorlab.experiments.outputs import case_tables, copy_result, prediction_table, split_table
from tumorlab.experiments.session import Finished, Outcome, Session, Written
from tumorlab.inputs.prepared import prepare
from tumorlab.models.precision import describe_device, has_unusable_card
from tumorlab.models.registry import read_whole_scans
from tumorlab.ownership import publish, purposes
from tumorlab.reporting.model_card import model_card, run_note
from tumorlab.reporting.report import write_report
from tumorlab.reporting.tables import Table
from tumorlab.results.about import CLINICAL, RunFacts
from tumorlab.results.collecting import best_of, main_family
from tumorlab.results.result import EXTERNAL, WITH_CLINICAL, Result, marks_first
from tumorlab.settings.loading import departures
from tumorlab.settings.schema import Settings
from tumorlab.tracking.models import log_model
from tumorlab.tracking.results import log_context, log_result, log_summary
from tumorlab.tracking.runs import Run, start_run
from tumorlab.training.task import Task


def plan_experiment(
    settings: Settings, session: Session, pool_folder: Path | None = None
) -> Design:
    check_models(settings)
    notify = session.notify
    whole_scans = read_whole_scans(settings.training.models)
    prepared = prepare(settings, session.workspace, notify, whole_scans=whole_scans)
    design = lay_out(prepared, pool_folder, notify)
    session.check_out(design.prepared, result_names(design, design.arms))
    check_places(design, session)
    _say_device(design, session)
    if changed := departures(settings):
        named = ", ".join(f"{key} {ours} ({its})" for key, (its, ours) in changed.items())
        notify.say(f"Departures from the paper (its value in brackets): {named}.")
    return design


def result_names(design: Design, arms: Sequence[Arm]) -> list[str]:
    """Also refuses covariates and held-out patients that could not be used."""
    names = []
    for arm in arms:
        models = [arm.name]
        if ClinicalFolds.of(design, arm):
            models += [arm.name + WITH_CLINICAL, _clinical_name(design, arm)]
        names += [name + each.ending for each in testings(design, arm.sequence) for name in models]
    if design.prepared.external and not any(name.endswith(EXTERNAL) for name in names):
        raise InputError(
            "The held-out patients have none of the others' sequences. Name them alike."
        )
    return list(dict.fromkeys(names))


def _clinical_name(design: Design, arm: Arm) -> str:
    prefix = sequence_prefixes(sorted(design.units.sequence.unique()))[arm.sequence]
    return f"{prefix}-{CLINICAL}" if prefix else CLINICAL


def _say_device(design: Design, session: Session) -> None:
    models = {arm.model: design.blueprint(arm, design.settings) for arm in design.arms}.values()
    arithmetic = ", ".join(f"{each.model} in {each.precision}" for each in models)
    device = describe_device() if session.runner.shares_disk else "the Ray cluster"
    session.notify.say(f"Computing on {device}: {arithmetic}.")
    if session.runner.shares_disk and has_unusable_card():
        session.notify.warn(
            "There is an NVIDIA card, but TensorFlow cannot use it. On Linux, or in WSL on "
            "Windows, install its libraries: ./run uv pip install -e '.[gpu]'"
        )


def work_key(design: Design, *more: object) -> str:
    return digest(design.prepared.fingerprint, design.settings.flat(), *more)


def run_design(
    design: Design, session: Session, work: Path, parent: Run | None = None, label: str = ""
) -> Outcome:
    facts = describe_experiment(design)
    name = run_name(label or design.settings.experiment, facts)
    with start_run(parent or session.store, name) as run:
        log_context(run, facts)
        tasks = {arm: design.tasks(arm, work) for arm in design.arms}
        finished = train_arms(design, tasks, session, work, run)
        finished |= score_clinical(design, finished, session, work, run)
        results = [each.result for each in finished.values()]
        save_combinations(design, finished, session, work, run)
        tables = summarise_run(run, name, results, session, work)
    return Outcome(run.id, finished, tables, offered=[arm.name for arm in design.arms])


def run_name(command: str, facts: RunFacts) -> str:
    return marks_first(f"{command} on {facts.cohort}", facts.marks)


def train_arms(
    design: Design, tasks: dict[Arm, list[Task]], session: Session, work: Path, parent: Run
) -> dict[str, Finished]:
    """Results reach the disk, and `out`, before MLflow."""
    # Imported here, so that bad input is refused without the wait for TensorFlow.
    from tumorlab.experiments.arm import finish_arm
    from tumorlab.experiments.fitting import fit_batches

    finished: dict[str, Finished] = {}
    batches = {f"Training {arm.name}": each for arm, each in tasks.items()}
    started = time.time()
    for arm, fits in zip(tasks, fit_batches(session, batches), strict=True):
        _clear(work, result_names(design, [arm]))
        written = finish_arm(design, arm, tasks[arm], fits, work, session)
        split = {arm.name: {"split.csv": split_table(design, arm, "path")}}
        finished |= _publish(written, split, session, parent, started)
        started = time.time()
    return finished


def score_clinical(
    design: Design, networks: Mapping[str, Finished], session: Session, work: Path, parent: Run
) -> dict[str, Finished]:
    """The covariates alone, on the cases of each sequence. `networks` have the run's facts."""
    from tumorlab.experiments.scoring import write_result

    finished: dict[str, Finished] = {}
    for arm in {arm.sequence: arm for arm in reversed(design.arms)}.values():
        if not (clinical := ClinicalFolds.of(design, arm)):
            continue
        folds, name, written = clinical.alone(), _clinical_name(design, arm), []
        facts = describe_clinical(design, networks[arm.name].result.about)
        for testing in testings(design, arm.sequence):
            about = clinical.described(facts, name, folds, testing)
            _clear(work, [about.name])
            predictions = clinical.predictions(testing, folds)
            place = work / about.name, testing.prepared
            result = write_result(*place, predictions, about, session.store)
            written.append(Written(result, testing.prepared.cohort))
        finished |= _publish(written, {}, session, parent, time.time())
    return finished


def _clear(work: Path, names: Iterable[str]) -> None:
    for name in names:
        shutil.rmtree(work / name, ignore_errors=True)


def _publish(
    written: Sequence[Written],
    more_tables: Mapping[str, dict[str, pd.DataFrame]],
    session: Session,
    parent: Run,
    started: float,
) -> dict[str, Finished]:
    """A result on the held-out patients follows the one that holds its model."""
    named = {result.name: prediction_table(result, cohort) for result, cohort in written}
    if session.out:
        for result, _ in written:
            tables = case_tables(result, named[result.name]) | more_tables.get(result.name, {})
            target = session.out / result.name
            copy_result(result, target, purposes.RESULT, {} if session.anonymous else tables)
    finished = {}
    model: Path | str | None = None
    for result, _ in written:
        registered = None
        with start_run(parent, marks_first(result.name, result.marks), started) as child:
            log_result(child, result, run_note([result]))
            if (result.folder / "model").exists():
                own = [r for r, _ in written if r.name in (result.name, result.name + EXTERNAL)]
                name = session.registered_as(result.about.experiment, result.name, result.marks)
                logged = log_model(child, result.folder / "model", name, model_card(own))
                kept = session.out and session.out.absolute() / result.name / "model"
                model, registered = kept or logged.folder or logged.uri, logged.uri
        finished[result.name] = Finished(result, named[result.name], model, registered)
        started = time.time()
    return finished


def summarise_run(
    run: Run,
    title: str,
    results: Sequence[Result],
    session: Session,
    work: Path,
    leading: Sequence[Table] = (),
) -> list[Table]:
    folder = work / "summary"
    shutil.rmtree(folder, ignore_errors=True)
    tables = write_report(folder, title, results, leading, for_a_paper=True)
    if session.out:
        publish(folder, session.out, purposes.SUMMARY)
    log_summary(run, folder, tables[0].frame, best_of(main_family(results)), run_note(results))
    return tables
