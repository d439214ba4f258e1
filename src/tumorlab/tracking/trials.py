"""A study's trials as child runs, each in the store exactly once."""

from collections.abc import Iterable, Sequence

from optuna.trial import FrozenTrial

from tumorlab.results.result import marks_first, registry_name
from tumorlab.tracking.runs import Run, start_run

_BEST = " (best)"


def adopt_trials(
    parent: Run, study: str, trials: Iterable[FrozenTrial], marks: Sequence[str]
) -> None:
    """Gather under `parent` the trials of earlier commands, logging any that they did not."""
    logged = set()
    for run in parent.store.search_runs(f"tags.`tumorlab.study` = '{study}'"):
        if run.info.status == "FINISHED":
            parent.client.set_tag(run.info.run_id, "mlflow.parentRunId", parent.id)
            logged.add(int(run.data.params["trial"]))
        else:
            parent.client.delete_run(run.info.run_id)
    for trial in trials:
        if trial.number not in logged:
            log_trial(parent, study, trial, marks)


def log_trial(parent: Run, study: str, trial: FrozenTrial, marks: Sequence[str]) -> None:
    facts = trial.user_attrs["result"]
    ending = "" if facts["ending"] == "complete" else f" ({facts['ending']})"
    name = marks_first(f"{study.rpartition('-')[0]} trial {trial.number}{ending}", marks)
    started = trial.datetime_start.timestamp() if trial.datetime_start else None
    with start_run(parent, name, started, {"tumorlab.study": study}) as run:
        run.log(
            params=trial.params | {"trial": trial.number},
            metrics={
                "objective": trial.value,
                "epochs_trained": facts["epochs_trained"],
                "train_seconds": facts["seconds"],
                "memory_mb": facts["memory_mb"],
            },
            tags={"tumorlab.ending": facts["ending"]},
            curves=[
                ("objective_so_far", step, value)
                for step, (_, value) in enumerate(sorted(trial.intermediate_values.items()), 1)
            ],
        )


def log_best_trial(parent: Run, study: str, best: FrozenTrial, spelled: str, prefix: str) -> None:
    """`prefix` tells a command's studies apart."""
    prefix = registry_name(prefix.rstrip("/")) + "/" if prefix else ""
    numbers = {name: v for name, v in best.params.items() if isinstance(v, int | float)}
    metrics = {"trial": best.number, "objective": best.value} | numbers
    tags = {"trial": best.number, "settings": spelled}
    parent.log(
        metrics={f"{prefix}best_{name}": value for name, value in metrics.items()},
        tags={f"tumorlab.{prefix}best_{name}": value for name, value in tags.items()},
    )
    for run in parent.store.search_runs(f"tags.`tumorlab.study` = '{study}'"):
        is_best = run.data.params["trial"] == str(best.number)
        name = run.data.tags["mlflow.runName"].removesuffix(_BEST) + (_BEST if is_best else "")
        if name != run.data.tags["mlflow.runName"]:
            parent.client.set_tag(run.info.run_id, "mlflow.runName", name)
