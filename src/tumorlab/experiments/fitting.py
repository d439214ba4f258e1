"""Tasks through a runner, with progress."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from typing import Any

from tumorlab.common.progress import Notifier
from tumorlab.experiments.session import Session
from tumorlab.training.checkpoint import load_checkpoint, save_checkpoint
from tumorlab.training.fit import fit
from tumorlab.training.pace import Pace
from tumorlab.training.runners import Runner
from tumorlab.training.task import Fitted, Task


def fit_batches(session: Session, batches: Mapping[str, Sequence[Task]]) -> Iterator[list[Fitted]]:
    """Each labelled batch's results in turn. Workers go on with later batches meanwhile."""
    runner, notify = session.runner, session.notify
    if runner.in_process:
        yield from (_fit_here(label, tasks, notify) for label, tasks in batches.items())
        return
    futures = {label: [_submit(runner, task) for task in tasks] for label, tasks in batches.items()}
    for label, tasks in batches.items():
        results = []
        with notify.step(label) as advance:
            for task, future in zip(tasks, futures.pop(label), strict=True):
                results.append(future.result())
                if task.checkpoint and not runner.shares_disk:
                    save_checkpoint(task.checkpoint, results[-1], {})
                advance(len(results), len(tasks), f"{len(results)} of {len(tasks)} folds")
        yield results


def _submit(runner: Runner, task: Task) -> Future[Fitted]:
    if runner.shares_disk:
        return runner.submit(fit, task)
    if task.checkpoint and (fitted := load_checkpoint(task.checkpoint)[0]).finished:
        done: Future[Fitted] = Future()
        done.set_result(fitted)
        return done
    return runner.submit(fit, task.portable())


def _fit_here(label: str, tasks: Sequence[Task], notify: Notifier) -> list[Fitted]:
    results: list[Fitted] = []
    epochs_run = 0
    with notify.step(label) as advance:

        def tell(detail: str, history: Sequence[dict[str, Any]] = ()) -> None:
            to_come = sum(task.training.epochs for task in tasks[len(results) :]) - len(history)
            fold = f"fold {len(results) + 1} of {len(tasks)}, " if len(tasks) > 1 else ""
            advance(epochs_run, epochs_run + to_come, fold + detail, pace.seconds_left(history))

        def on_epoch(history: list[dict[str, Any]]) -> None:
            nonlocal epochs_run
            epochs_run += 1
            loss = history[-1]["validation_loss"]
            tell(f"epoch {len(history)}, validation loss {loss:.3f}", history)

        pace = Pace(tasks, tell)
        for task in tasks:
            results.append(fit(task, on_epoch, pace))
    return results
