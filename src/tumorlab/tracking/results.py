"""Results into MLflow runs, and back."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.entities import Dataset, DatasetInput, InputTag

from tumorlab.common.errors import InputError
from tumorlab.results.about import About, RunFacts
from tumorlab.results.colours import colours_of
from tumorlab.results.result import RESULT_FILE, Result, marks_first
from tumorlab.tracking.runs import Run
from tumorlab.tracking.store import FAULTS, Store, store_faults

_CURVES = {
    "loss": "loss",
    "accuracy": "train_accuracy",
    "validation_loss": "validation_loss",
    "validation_accuracy": "validation_accuracy",
    "seconds": "epoch_seconds",
}


def log_context(run: Run, about: RunFacts, role: str = "cohort") -> None:
    """What parents and children alike record: settings, data, marks and warnings."""
    departures = [f"{key}: {ours} (paper: {its})" for key, (its, ours) in about.departures.items()]
    run.log(
        params=about.settings | {"data.fingerprint": about.fingerprint},
        tags={
            "tumorlab.experiment": about.experiment,
            "tumorlab.marks": ", ".join(about.marks) or "none",
            "tumorlab.departures": "; ".join(departures) or "none",
            "mlflow.note.content": "\n\n".join(about.notes),
        },
    )
    name = marks_first(about.cohort, ["synthetic"] if "synthetic" in about.marks else [])
    source = json.dumps({"tags": {"tumorlab.fingerprint": about.fingerprint}})
    profile = json.dumps({"num_rows": about.cohort_images})
    dataset = Dataset(name, about.fingerprint, "code", source, profile=profile)
    context = [InputTag("mlflow.data.context", role)]
    run.client.log_inputs(run.id, [DatasetInput(dataset, context)])


def log_result(run: Run, result: Result, note: str) -> None:
    """`note` becomes the run's description."""
    about = result.about
    log_context(run, about, "external test" if about.is_external else "cohort")
    tags = {
        "tumorlab.result": about.configuration,
        "tumorlab.sketch": " ".join(about.sketch),
        "tumorlab.precision": about.precision,
        "tumorlab.test_set": "external" if about.is_external else "internal",
    }
    if about.covariates:
        tags["tumorlab.covariates"] = ", ".join(about.covariates)
    run.log(
        params={"model": about.model, "sequence": about.sequence or "none"},
        metrics=_all_metrics(result),
        tags=tags | _shown_as(result, note),
        curves=_curves(result),
    )
    run.log_files(path for path in result.folder.iterdir() if path.name != "model")


def log_summary(run: Run, folder: Path, table: pd.DataFrame, best: Result, note: str) -> None:
    """A report's files, its first table in the form that the UI shows as a table, and the figures
    of its `best` model."""
    tags = {"tumorlab.best_model": best.name} | _shown_as(best, note)
    run.log(metrics=_all_metrics(best), tags=tags)
    run.log_files(folder.iterdir())
    run.client.log_table(run.id, table, "comparison.json")


def _shown_as(result: Result, note: str) -> dict[str, str]:
    return {
        "tumorlab.caveat": result.caveat or "none",
        "mlflow.note.content": note,
        "mlflow.runColor": colours_of([result.about])[0],
    }


def _all_metrics(result: Result) -> dict[str, float]:
    metrics = headline_metrics(result.metrics)
    if result.metrics["patient_level"]:
        metrics |= headline_metrics(result.metrics["patient_level"], "patient_")
    if result.metrics.get("outlines"):
        metrics |= headline_metrics(result.metrics["outlines"], "outline_")
    return metrics


def headline_metrics(metrics: Mapping[str, Any], prefix: str = "") -> dict[str, float]:
    numbers = {name: value for name, value in metrics.items() if isinstance(value, int | float)}
    for name, interval in metrics["intervals"].items():
        if interval:
            numbers |= {f"interval/{name}_low": interval[0], f"interval/{name}_high": interval[1]}
    return {f"{prefix}{name}": value for name, value in numbers.items()}


def count_configurations(store: Store, about: About) -> int | None:
    """How many networks the store has tested on a cohort with these images, this one included.
    None if it does not answer."""
    try:
        tags = [run.data.tags for run in store.search_runs("tags.`tumorlab.result` LIKE '%'")]
    except FAULTS:
        return None
    related = {
        each["tumorlab.result"]
        for each in tags
        if set(about.sketch) & set(each["tumorlab.sketch"].split())
        and "tumorlab.covariates" not in each
    }
    return len(related | {about.configuration}) if not about.covariates else max(1, len(related))


def finished_with(store: Store, configuration: str) -> str | None:
    """The latest finished run of exactly this data, model and settings."""
    runs = store.search_runs(f"tags.`tumorlab.result` = '{configuration}' AND status = 'FINISHED'")
    return next((run.info.run_id for run in runs), None)


def result_runs(store: Store, run_id: str | None = None) -> list[str]:
    """The finished runs with a result at or under `run_id`, or in the whole store. Newest first."""
    if run_id is None:
        runs = store.search_runs("tags.`tumorlab.result` LIKE '%' AND status = 'FINISHED'")
        return [run.info.run_id for run in runs]
    try:
        run = store.client.get_run(run_id)
    except FAULTS as fault:
        raise InputError(
            f"{run_id!r} is neither a results folder nor a run in MLflow. "
            "`tumorlab ui` shows the run IDs."
        ) from fault
    if "tumorlab.result" in run.data.tags:
        return [run_id] if run.info.status == "FINISHED" else []
    children = store.search_runs(f"tags.`mlflow.parentRunId` = '{run.info.run_id}'")
    return [found for child in children for found in result_runs(store, child.info.run_id)]


def download_result(store: Store, run_id: str, into: Path) -> Result:
    folder = into / run_id
    folder.mkdir(parents=True, exist_ok=True)
    with store_faults():
        for path in (RESULT_FILE, "figures"):
            store.client.download_artifacts(run_id, path, str(folder))
    return Result.read(folder)


def _curves(result: Result) -> Iterator[tuple[str, int, float]]:
    """Each curve as the mean over the folds, and by fold where there are several."""
    if result.history.empty:
        return
    folds = result.history.groupby("fold")
    tables = {"": result.mean_history}
    if len(folds) > 1:
        tables |= {f"fold{fold}/": rows.set_index("epoch") for fold, rows in folds}
    for prefix, table in tables.items():
        for column, name in _CURVES.items():
            for epoch, value in table[column].items():
                yield f"{prefix}{name}", int(epoch), value
