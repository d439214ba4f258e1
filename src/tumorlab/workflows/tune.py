"""Studies on top of a reproduction run, and their winners scored once beside it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from optuna.storages import RDBStorage

from tumorlab.experiments.design import Arm, Design
from tumorlab.experiments.outputs import work_folder
from tumorlab.experiments.split import Fold, inner_folds
from tumorlab.experiments.study import Study, spelled
from tumorlab.ownership import check_out, publish, purposes
from tumorlab.reporting.methods import repeat_command
from tumorlab.reporting.tables import Table
from tumorlab.results.result import Result
from tumorlab.settings.loading import with_changes
from tumorlab.settings.schema import Settings
from tumorlab.tracking.results import download_result, finished_with, log_context
from tumorlab.tracking.runs import Run, start_run
from tumorlab.training.runners import Runner
from tumorlab.tuning.space import Space
from tumorlab.workflows.experiment import (
    Destination,
    Outcome,
    plan_experiment,
    run_design,
    run_name,
    summarise_run,
    train_arms,
    work_key,
)

# With fewer validation groups of a class, one part's loss is mostly noise.
_ENOUGH_GROUPS = 10
_INNER_FOLDS = 3


def tune(
    settings: Settings, space: Space, storage: RDBStorage, runner: Runner, out: Destination
) -> Outcome:
    design = plan_experiment(settings, out)
    out.check(design.prepared, [replace(arm, tuning="yes").name for arm in design.arms])
    plans = {
        (arm, fold.number): _validation_folds(design, arm, fold)
        for arm in design.arms
        for fold in design.folds
    }
    labels = {
        (arm, number): f"{arm.name}-fold{number}" if len(design.folds) > 1 else arm.name
        for arm, number in plans
    }
    if out.folder:
        for label in labels.values():
            check_out(out.folder / "studies" / label, purposes.STUDY, design.prepared.inputs)

    from tumorlab.experiments.arm import describe_experiment

    about = describe_experiment(design)
    title = run_name(f"tune {settings.experiment}", about)
    key = work_key(design, settings.tuning.model_dump(exclude={"trials"}))
    with work_folder(key) as work, start_run(title) as run:
        log_context(run, about)
        run.log(params={f"tuning.{k}": v for k, v in settings.tuning.model_dump().items()})
        results, rows = _reproduction(design, runner, out, work, run), []
        models: dict[str, str] = {}
        for arm in design.arms:
            best = {}
            for fold in design.folds:
                label = labels[arm, fold.number]
                study = Study(design, arm, plans[arm, fold.number], label, space, storage)
                study.run(runner, work, run)
                rows.append(study.write(work / "studies" / label))
                best[fold.number] = study.search.study.best_params
            tuned, uri = _train_winner(design, arm, best, runner, out, work, run)
            results += tuned
            models |= uri
        run.log_files([work / "studies"])
        if out.folder:
            for label in labels.values():
                publish(work / "studies" / label, out.folder / "studies" / label, purposes.STUDY)
        studies = Table("studies", "Studies. Losses are of validation images.", rows)
        # Winners first, so that a paired difference is what tuning gained.
        tables = summarise_run(run, title, results[::-1], out, work, [studies])
    return Outcome(run.id, results, tables, models)


def _validation_folds(design: Design, arm: Arm, fold: Fold) -> list[Fold]:
    count = design.settings.tuning.inner_folds
    if count == "auto":
        groups = design.rows(arm, fold, "validation").groupby("label").group.nunique()
        count = 1 if groups.min() >= _ENOUGH_GROUPS or design.settings.quick else _INNER_FOLDS
    if count == 1:
        return [fold]
    return inner_folds(design.units, fold, count, design.settings.training.seed)


def _reproduction(
    design: Design, runner: Runner, out: Destination, work: Path, run: Run
) -> list[Result]:
    """The store's runs of these very settings, which are first made if there are none."""
    from tumorlab.experiments.arm import configuration_key

    def in_store() -> list[str | None]:
        return [
            finished_with(configuration_key(design, arm.name, design.tasks(arm, None)))
            for arm in design.arms
        ]

    if not all(in_store()):
        run_design(design, runner, replace(out, folder=None), work, run, "reproduction")
    run_ids = [run_id for run_id in in_store() if run_id]
    run.log(tags={"tumorlab.reproduction_runs": " ".join(run_ids)})
    return [download_result(run_id, work / "reproduction") for run_id in run_ids]


def _train_winner(
    design: Design,
    arm: Arm,
    best: dict[int, dict[str, Any]],
    runner: Runner,
    out: Destination,
    work: Path,
    run: Run,
) -> tuple[list[Result], dict[str, str]]:
    """Each fold with the settings that its own study chose."""
    chosen = {number: with_changes(design.settings, params) for number, params in best.items()}
    by_fold = "; ".join(f"fold {number}: {spelled(params)}" for number, params in best.items())
    tuned = replace(
        arm,
        tuning=f"Optuna's TPE chose these settings from {design.settings.tuning.trials} trials a "
        f"fold, by validation loss alone, in place of any stated above ({by_fold}).",
        tuning_command=repeat_command(design.settings, arm.model, tune=True),
    )
    tasks = [design.final_task(arm, fold, chosen[fold.number], work) for fold in design.folds]
    if len(chosen) == 1:
        design = replace(design, prepared=replace(design.prepared, settings=chosen[1]))
    return train_arms(design, {tuned: tasks}, runner, out, work, run)
