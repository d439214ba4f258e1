"""One experiment: every model on every sequence, as a parent run with a child each."""

import shutil
import time
from collections.abc import Sequence
from pathlib import Path

from tumorlab.common.files import digest
from tumorlab.experiments.combining import check_places, save_combinations
from tumorlab.experiments.describing import describe_experiment
from tumorlab.experiments.design import Arm, Design, check_models, lay_out
from tumorlab.experiments.outputs import copy_result, prediction_table, split_table
from tumorlab.experiments.session import Finished, Outcome, Session
from tumorlab.inputs.prepared import prepare
from tumorlab.models.precision import describe_device, has_unusable_card
from tumorlab.models.registry import read_whole_scans
from tumorlab.ownership import publish, purposes
from tumorlab.reporting.report import write_report
from tumorlab.reporting.tables import Table
from tumorlab.results.about import RunFacts
from tumorlab.results.result import Result, marked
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
    session.check_out(design.prepared, [arm.name for arm in design.arms])
    check_places(design, session)
    _say_device(design, session)
    if changed := departures(settings):
        named = ", ".join(f"{key} {ours} ({its})" for key, (its, ours) in changed.items())
        notify.say(f"Departures from the paper (its value in brackets): {named}.")
    return design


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
        results = [each.result for each in finished.values()]
        save_combinations(design, finished, session, work, run)
        tables = summarise_run(run, name, results, session, work)
    return Outcome(run.id, finished, tables, offered=list(finished))


def run_name(command: str, facts: RunFacts) -> str:
    return marked(f"{command} on {facts.source}", facts.marks)


def train_arms(
    design: Design, tasks: dict[Arm, list[Task]], session: Session, work: Path, parent: Run
) -> dict[str, Finished]:
    """Results reach the disk, and `out`, before MLflow."""
    # Imported here, so that bad input is refused without the wait for TensorFlow.
    from tumorlab.experiments.arm import finish_arm
    from tumorlab.experiments.fitting import fit_batches

    finished = {}
    batches = {f"Training {arm.name}": each for arm, each in tasks.items()}
    started = time.time()
    for arm, fits in zip(tasks, fit_batches(session, batches), strict=True):
        result = finish_arm(design, arm, tasks[arm], fits, work / arm.name, session)
        predictions = prediction_table(result, design.prepared.cohort)
        if session.out:
            named = {"split.csv": split_table(design, arm, "path"), "predictions.csv": predictions}
            tables = {} if session.anonymous else named
            copy_result(result, session.out / arm.name, purposes.RESULT, tables)
        with start_run(parent, result.title, started) as child:
            log_result(child, result)
            registered = "-".join([design.settings.experiment, arm.name, *result.marks])
            logged = log_model(child, result.folder / "model", registered, [result])
        folder = session.out.absolute() / arm.name / "model" if session.out else logged.folder
        finished[arm.name] = Finished(result, predictions, folder or logged.uri, logged.uri)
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
    tables = write_report(folder, title, results, leading)
    if session.out:
        publish(folder, session.out, purposes.SUMMARY)
    log_summary(run, folder, tables[0].frame)
    return tables
