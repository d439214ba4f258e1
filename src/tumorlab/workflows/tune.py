"""`tune`: studies on top of a reproduction run, and their winners scored once beside it."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from tumorlab.experiments.describing import configuration_key, describe_experiment
from tumorlab.experiments.design import Arm, Design
from tumorlab.experiments.outputs import prediction_table, work_folder
from tumorlab.experiments.running import (
    plan_experiment,
    result_names,
    run_design,
    run_name,
    score_clinical,
    summarise_run,
    train_arms,
    work_key,
)
from tumorlab.experiments.session import Finished, Outcome, Session
from tumorlab.experiments.split import Fold, inner_folds
from tumorlab.experiments.study import Study, spelled
from tumorlab.ownership import check_out, publish, purposes
from tumorlab.reporting.commands import repeat_command
from tumorlab.reporting.tables import Table
from tumorlab.results.result import TUNED
from tumorlab.settings.loading import with_changes
from tumorlab.settings.schema import Settings
from tumorlab.tracking.results import download_result, finished_with, log_context
from tumorlab.tracking.runs import Run, start_run
from tumorlab.tuning.space import Space
from tumorlab.tuning.studies import open_storage

# With fewer validation groups of a class, one part's loss is mostly noise.
_ENOUGH_GROUPS = 10
_INNER_FOLDS = 3


def tune(settings: Settings, storage_url: str | None, session: Session) -> Outcome:
    space, storage = Space(settings), open_storage(storage_url, session.workspace)
    design, out = plan_experiment(settings, session), session.out
    session.check_out(
        design.prepared, result_names(design, [replace(a, tuning="yes") for a in design.arms])
    )
    plans = {
        _label(design, arm, fold): _validation_folds(design, arm, fold)
        for arm in design.arms
        for fold in design.folds
    }
    if out:
        for label in plans:
            check_out(out / "studies" / label, purposes.STUDY, design.prepared.inputs)

    facts = describe_experiment(design)
    title = run_name(f"tune {settings.experiment}", facts)
    key = work_key(design, settings.tuning.model_dump(exclude={"trials"}))
    with work_folder(session.workspace, key) as work, start_run(session.store, title) as run:
        log_context(run, facts)
        run.log(params={f"tuning.{k}": v for k, v in settings.tuning.model_dump().items()})
        untuned, rows = _reproduction(design, session, work, run), []
        winners: dict[str, Finished] = {}
        for arm in design.arms:
            best = {}
            for fold in design.folds:
                label = _label(design, arm, fold)
                study = Study(design, arm, plans[label], label, space, storage)
                study.run(session, work, run)
                rows.append(study.write(work / "studies" / label))
                study.log_best(run, f"{label}/" if len(plans) > 1 else "")
                best[fold.number] = study.search.study.best_params
            winners |= _train_winner(design, arm, best, session, work, run)
        run.log_files([work / "studies"])
        if out:
            for label in plans:
                publish(work / "studies" / label, out / "studies" / label, purposes.STUDY)
        caption = "Tuning. The loss is that of validation images, and lower is better."
        studies = Table("studies", caption, rows)
        # Winners first, so that a paired difference is what tuning gained.
        finished = winners | untuned | score_clinical(design, untuned, session, work, run)
        results = [each.result for each in finished.values()]
        tables = summarise_run(run, title, results, session, work, [studies])
    return Outcome(run.id, finished, tables, offered=[arm.name + TUNED for arm in design.arms])


def _label(design: Design, arm: Arm, fold: Fold) -> str:
    return f"{arm.name}-fold{fold.number}" if len(design.folds) > 1 else arm.name


def _validation_folds(design: Design, arm: Arm, fold: Fold) -> list[Fold]:
    count = design.settings.tuning.inner_folds
    if count == "auto":
        groups = design.validation_groups(arm, fold)
        count = 1 if groups.min() >= _ENOUGH_GROUPS or design.settings.quick else _INNER_FOLDS
    if count == 1:
        return [fold]
    return inner_folds(design.units, fold, count, design.settings.training.seed)


def _reproduction(design: Design, session: Session, work: Path, run: Run) -> dict[str, Finished]:
    """The store's runs of these very settings, which are first made if there are none."""

    def in_store() -> list[str | None]:
        keys = [configuration_key(design, arm.name, design.tasks(arm, None)) for arm in design.arms]
        return [finished_with(session.store, key) for key in keys]

    if not all(in_store()):
        run_design(
            design, replace(session, out=None, side_run="untuned"), work, run, "reproduction"
        )
    run_ids = [run_id for run_id in in_store() if run_id]
    run.log(tags={"tumorlab.reproduction_runs": " ".join(run_ids)})
    finished = {}
    for run_id in run_ids:
        result = download_result(session.store, run_id, work / "reproduction")
        predictions = prediction_table(result, design.prepared.cohort)
        finished[result.name] = Finished(result, predictions, f"runs:/{run_id}/model")
    return finished


def _train_winner(
    design: Design,
    arm: Arm,
    best: dict[int, dict[str, Any]],
    session: Session,
    work: Path,
    run: Run,
) -> dict[str, Finished]:
    """Each fold with the settings that its own study chose."""
    from tumorlab.training.condensed import forget_condensed

    forget_condensed()
    chosen = {number: with_changes(design.settings, params) for number, params in best.items()}
    by_fold = "; ".join(f"fold {number}: {spelled(params)}" for number, params in best.items())
    tuned = replace(
        arm,
        tuning=f"Optuna's TPE sampler (Akiba 2019) chose these settings from "
        f"{design.settings.tuning.trials} trials a fold, by validation loss alone, in place of any "
        f"stated above ({by_fold}).",
        tuning_command=repeat_command(design.settings, arm.model, tune=True),
    )
    tasks = [design.final_task(arm, fold, chosen[fold.number], work) for fold in design.folds]
    if len(chosen) == 1:
        design = replace(design, prepared=replace(design.prepared, settings=chosen[1]))
    return train_arms(design, {tuned: tasks}, session, work, run)
