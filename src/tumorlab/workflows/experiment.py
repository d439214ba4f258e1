"""One experiment: every model on every sequence, as a parent run with a child each."""

import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tumorlab.cli import terminal
from tumorlab.common.files import digest
from tumorlab.experiments.design import Arm, Design, lay_out
from tumorlab.experiments.outputs import copy_result, prediction_table, work_folder
from tumorlab.inputs.prepared import Prepared, prepare
from tumorlab.ownership import check_out, publish, purposes
from tumorlab.reporting.report import write_report
from tumorlab.reporting.tables import Table
from tumorlab.results.result import Result, marked
from tumorlab.settings.loading import departures
from tumorlab.settings.schema import Settings
from tumorlab.tracking.models import log_model
from tumorlab.tracking.results import log_context, log_result, log_summary
from tumorlab.tracking.runs import Run, start_run
from tumorlab.training.runners import Runner
from tumorlab.training.task import Task


@dataclass(frozen=True)
class Destination:
    """`--out`. If `anonymous`, its tables name images by hash, as DVC's outputs must."""

    folder: Path | None = None
    anonymous: bool = False

    def within(self, name: str) -> "Destination":
        return replace(self, folder=self.folder and self.folder / name)

    def check(self, prepared: Prepared, results: Sequence[str] = ()) -> None:
        """Before any training: the place of the report, and of each named result."""
        if self.folder:
            check_out(self.folder, purposes.SUMMARY, prepared.inputs)
            for name in results:
                check_out(self.folder / name, purposes.RESULT, prepared.inputs)


@dataclass(frozen=True)
class Outcome:
    run_id: str
    results: list[Result]
    tables: list[Table]
    models: dict[str, str] = field(default_factory=dict)


def run_experiment(
    settings: Settings, runner: Runner, out: Destination, pool_folder: Path | None = None
) -> Outcome:
    design = plan_experiment(settings, out, pool_folder)
    with work_folder(work_key(design)) as work:
        return run_design(design, runner, out, work)


def plan_experiment(
    settings: Settings, out: Destination, pool_folder: Path | None = None
) -> Design:
    with terminal.progress("Reading and auditing the images"):
        prepared = prepare(settings)
        announce(prepared)
        design = lay_out(prepared, pool_folder)
    out.check(prepared, [arm.name for arm in design.arms])
    if changed := departures(settings):
        named = ", ".join(f"{key} {ours} ({its})" for key, (its, ours) in changed.items())
        terminal.say(f"Departures from the paper (its value in brackets): {named}.")
    return design


def announce(prepared: Prepared) -> None:
    for line in prepared.audit.lines():
        terminal.say(line)
    for remark in prepared.cohort.remarks:
        terminal.warn(remark)


def work_key(design: Design, *more: object) -> str:
    return digest(design.prepared.fingerprint, design.settings.flat(), *more)


def run_design(
    design: Design,
    runner: Runner,
    out: Destination,
    work: Path,
    parent: Run | None = None,
    label: str = "",
) -> Outcome:
    # Imported here, so that bad input is refused without the wait for TensorFlow.
    from tumorlab.experiments.arm import describe_experiment

    about = describe_experiment(design)
    name = run_name(label or design.settings.experiment, about)
    with start_run(name, parent) as run:
        log_context(run, about)
        tasks = {arm: design.tasks(arm, work) for arm in design.arms}
        results, models = train_arms(design, tasks, runner, out, work, run)
        tables = summarise_run(run, name, results, out, work)
    return Outcome(run.id, results, tables, models)


def run_name(command: str, about: dict[str, Any]) -> str:
    return marked(f"{command} on {about['source']}", about["marks"])


def train_arms(
    design: Design,
    tasks: dict[Arm, list[Task]],
    runner: Runner,
    out: Destination,
    work: Path,
    parent: Run,
) -> tuple[list[Result], dict[str, str]]:
    """Results reach the disk, and `out`, before MLflow. Returns them and their models' URIs."""
    from tumorlab.experiments.arm import finish_arm, split_table
    from tumorlab.experiments.fitting import fit_batches

    results, models = [], {}
    batches = {f"Training {arm.name}": each for arm, each in tasks.items()}
    started = time.time()
    for arm, fits in zip(tasks, fit_batches(runner, batches), strict=True):
        result = finish_arm(design, arm, tasks[arm], fits, work / arm.name)
        if out.folder:
            paths = design.prepared.cohort.table.path[result.predictions.row]
            named = {
                "split.csv": split_table(design, arm, "path"),
                "predictions.csv": prediction_table(result, paths),
            }
            copy_result(
                result, out.folder / arm.name, purposes.RESULT, {} if out.anonymous else named
            )
        with start_run(result.title, parent, started) as child:
            log_result(child, result)
            registered = "-".join([design.settings.experiment, arm.name, *result.marks])
            models[arm.name] = log_model(child, result, registered)
        results.append(result)
        started = time.time()
    return results, models


def summarise_run(
    run: Run,
    title: str,
    results: Sequence[Result],
    out: Destination,
    work: Path,
    leading: Sequence[Table] = (),
) -> list[Table]:
    folder = work / "summary"
    shutil.rmtree(folder, ignore_errors=True)
    tables = write_report(folder, title, results, leading)
    if out.folder:
        publish(folder, out.folder, purposes.SUMMARY)
    log_summary(run, folder, tables[0].columns, tables[0].cells)
    return tables
