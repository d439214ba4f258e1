"""The time that a model's folds still need, from the trunk's pace and that of the steps."""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import mean
from typing import Any

from tumorlab.training.task import Task

_VALIDATION_COST = 1 / 3  # of a training image's


class Pace:
    """`on_work` hears, in words, how far the work before a fold's first epoch has come."""

    def __init__(
        self, tasks: Sequence[Task], on_work: Callable[[str], object] = lambda text: None
    ) -> None:
        self._tasks, self._on_work = list(tasks), on_work
        self._outliner_began = self._outliner_seconds = self._outliner_left = 0.0
        self._at, self._began = 0, 0.0
        self._epochs_taken: dict[int, int] = {}
        self._epoch_seconds = self._pass_seconds = 0.0
        self._passes_left, self._later_passes = 0, 0.0
        self._is_warm = False

    def begin(self, task: Task) -> None:
        self._at = next(at for at, each in enumerate(self._tasks) if each is task)
        self._began, self._later_passes = time.perf_counter(), 0

    def passed(self, done: int, total: int) -> None:
        self._pass_seconds = (time.perf_counter() - self._began) / done
        if self._passes_left == 0:
            earlier, now = (
                _pictures(self._tasks[: self._at]),
                _pictures(self._tasks[: self._at + 1]),
            )
            # The cache is taken to lack the same share of the later folds' pictures.
            missing = min(1, total / max(1, now - earlier))
            self._later_passes = missing * (_pictures(self._tasks) - now)
        self._passes_left = total - done
        noun = "slices" if self._tasks[self._at].blueprint.whole_scans else "images"
        self._on_work(f"first look at {done:,} of {total:,} {noun}")

    def outlined(self, done: int, total: int) -> None:
        if done == 1:
            self._outliner_began = time.perf_counter()
            return
        step = (time.perf_counter() - self._outliner_began) / (done - 1)
        self._outliner_seconds, self._outliner_left = step * total, step * (total - done)
        self._on_work(f"learning to outline, step {done:,} of {total:,}")

    def timed[Item](self, batches: Iterable[Item]) -> Iterator[Item]:
        """An epoch's batches. A model's first ones also compile its steps, and do not count."""
        ends = [time.perf_counter()]
        for batch in batches:
            yield batch
            ends.append(time.perf_counter())
        task, count = self._tasks[self._at], len(ends) - 1
        skipped = 0 if self._is_warm else min(1, count - 1)
        seconds = (ends[-1] - ends[skipped]) * count / (count - skipped)
        validation = _VALIDATION_COST * len(task.validation.slots) / len(task.train.slots)
        self._epoch_seconds, self._is_warm = seconds * (1 + validation), True

    def seconds_left(self, history: Sequence[dict[str, Any]] = ()) -> float:
        """Before the first epoch, only the trunk's."""
        self._epochs_taken[self._at] = len(history)
        training = self._tasks[self._at].training
        expected: float = training.epochs
        if training.patience:
            losses = [epoch["validation_loss"] for epoch in history] or [0]
            soonest = min(training.epochs, 1 + losses.index(min(losses)) + training.patience)
            expected = math.sqrt(soonest * training.epochs)
        earlier = [count for at, count in self._epochs_taken.items() if at < self._at]
        epochs = max(0, expected - len(history))
        epochs += len(self._tasks[self._at + 1 :]) * mean([*earlier, expected])
        passes = self._passes_left + self._later_passes
        outlining = self._outliner_left + self._outliner_seconds * len(self._tasks[self._at + 1 :])
        return epochs * self._epoch_seconds + passes * self._pass_seconds + outlining


def _pictures(tasks: Sequence[Task]) -> int:
    """The views and the validation images of these folds, each counted once."""
    trained = {name for task in tasks for name in task.train.names}
    validated = {name for task in tasks for name in task.validation.names}
    if any(task.blueprint.whole_scans for task in tasks):
        return len(trained | validated)
    return len(trained) * max((task.views for task in tasks), default=0) + len(validated)
