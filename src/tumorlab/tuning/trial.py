"""One trial, wherever it runs. It brings the finished trials along, so it needs no database."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import optuna
import psutil
from optuna.trial import TrialState, create_trial

from tumorlab.common.surroundings import hush
from tumorlab.training.task import Task

History = list[dict[str, Any]]
Ending = Literal["complete", "pruned", "collapsed"]

_STEPS_PER_FOLD = 100_000
_WARM_UP_EPOCHS = 2
# A network whose outputs differ by less than this over all validation images is dead.
_LEAST_SPREAD = 1e-4


@dataclass(frozen=True)
class TrialResult:
    """`curve` is the objective so far, by inner fold and epoch; `value` is its last point."""

    ending: Ending
    curve: dict[int, float]
    epochs_trained: int
    seconds: float
    memory_mb: float = field(default_factory=lambda: psutil.Process().memory_info().rss / 2**20)

    @property
    def value(self) -> float:
        return self.curve[max(self.curve)]


def run_trial(tasks: list[Task], rivals: list[dict[int, float]] | None) -> TrialResult:
    """`rivals` are the curves of the completed trials. With None, the trial runs to its end."""
    from tumorlab.training.fit import fit

    histories: list[History] = []

    def ending(history: History) -> Ending:
        if rivals is None:
            return "complete"
        if history[-1]["validation_spread"] < _LEAST_SPREAD:
            return "collapsed"
        last = len(histories) + 1 == len(tasks) and len(history) == tasks[0].training.epochs
        step, value = max(_curve([*histories, history], tasks[0].training.keep).items())
        return "pruned" if not last and _behind(step, value, rivals) else "complete"

    for task in tasks:
        history = fit(task, lambda history: ending(history) != "complete", is_trial=True).history
        verdict = ending(history)
        histories.append(history)
        if verdict != "complete":
            break
    epochs = [epoch for history in histories for epoch in history]
    seconds = sum(epoch["seconds"] for epoch in epochs)
    return TrialResult(verdict, _curve(histories, tasks[0].training.keep), len(epochs), seconds)


def _curve(histories: list[History], keep: str) -> dict[int, float]:
    """The mean, over the inner folds begun, of the validation loss of the epoch that is kept."""
    curve = {}
    finished: list[float] = []
    for fold, history in enumerate(histories):
        losses = np.array([epoch["validation_loss"] for epoch in history])
        kept = np.minimum.accumulate(losses) if keep == "best" else losses
        for epoch, loss in enumerate(kept, start=1):
            curve[fold * _STEPS_PER_FOLD + epoch] = float(np.mean([*finished, loss]))
        finished.append(kept[-1])
    return curve


def _behind(step: int, value: float, rivals: list[dict[int, float]]) -> bool:
    """Optuna's median rule. A rival that had stopped by this step counts with its last value."""
    hush("optuna")
    study = optuna.create_study()
    for curve in rivals:
        reached = curve[max(earlier for earlier in curve if earlier <= step)]
        study.add_trial(create_trial(value=reached, intermediate_values={step: reached}))
    pruner = optuna.pruners.MedianPruner(n_startup_trials=1, n_warmup_steps=_WARM_UP_EPOCHS)
    running = create_trial(state=TrialState.RUNNING, intermediate_values={step: value})
    return pruner.prune(study, running)
