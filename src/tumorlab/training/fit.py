"""The fit loop. All its randomness is keyed by seed, fold and epoch, so it can resume exactly."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from tumorlab.common.seeds import generator
from tumorlab.training.checkpoint import load_checkpoint, save_checkpoint
from tumorlab.training.condensed import Condensed, kept_condensed
from tumorlab.training.feed import Feed, Source
from tumorlab.training.pace import Pace
from tumorlab.training.sequence_dropout import kept_sequences
from tumorlab.training.task import Cases, Fitted, Task
from tumorlab.training.trainer import Batch, Trainer, trainer_for

# Hears the history after each epoch, and returns True to end the fit there.
OnEpoch = Callable[[list[dict[str, Any]]], bool | None]

_SMALLEST_PROBABILITY = 1e-7
# Checkpoints are a second apart for this many weights, so that they take about 1% of the time.
_WEIGHTS_PER_SECOND = 400_000


def fit(
    task: Task,
    on_epoch: OnEpoch = lambda history: False,
    pace: Pace | None = None,
    *,
    is_trial: bool = False,
) -> Fitted:
    """`pace` hears how fast the trunk and the steps go."""
    pace = pace or Pace([task])
    settings = task.training
    checkpoint = task.checkpoint
    fitted, state = load_checkpoint(checkpoint) if checkpoint else (Fitted(), {})
    if fitted.finished:
        return fitted

    trainer = trainer_for(task.blueprint)
    random = generator("weights", settings.seed, task.fold)
    trainer.start(random, settings.learning_rate, settings.adam_epsilon)
    if state:
        trainer.restore(state)
    feed = Feed(task, trainer.network)
    pause = trainer.network.top.count_params() // _WEIGHTS_PER_SECOND
    clock = saved = time.perf_counter()
    pace.begin(task)
    # Of the views that this fit is sure to reach. The time counts for its first epoch.
    fresh = feed.fill_cache(min(task.views, 1 + (settings.patience or task.views)), pace.passed)
    source: Source = feed
    settled: dict[str, np.ndarray] = {}
    if task.blueprint.components:
        condense = kept_condensed if is_trial else Condensed
        source = condensed = condense(task, trainer.network, feed, pace.outlined)
        settled = condensed.weights
    while not fitted.finished:
        epoch = len(fitted.history) + 1
        record, probabilities = _run_epoch(task, trainer, source, epoch, pace)
        only_just_cached = min(fresh, record["cached_images"])
        record["cached_images"] -= only_just_cached
        fresh -= only_just_cached
        # From one epoch's end to the next, so that the checkpoint's time counts too.
        record["seconds"] = time.perf_counter() - clock
        clock += record["seconds"]
        best = min((past["validation_loss"] for past in fitted.history), default=np.inf)
        fitted.history.append(record)
        if settings.keep == "last" or record["validation_loss"] < best:
            fitted.weights = trainer.network.weights() | settled
            fitted.validation_probabilities = probabilities
            fitted.kept_epoch = epoch
        best_epoch = 1 + np.argmin([past["validation_loss"] for past in fitted.history])
        stalled = settings.patience is not None and epoch - best_epoch >= settings.patience
        fitted.finished = bool(on_epoch(fitted.history) or stalled or epoch == settings.epochs)
        if checkpoint and (fitted.finished or clock - saved >= pause):
            save_checkpoint(checkpoint, fitted, {} if fitted.finished else trainer.state())
            saved = clock
    return fitted


def stratified_order(labels: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """A shuffle that spreads each class evenly. Slices look so alike that a batch's chance surplus
    of one class would otherwise drown the gradient that tells the classes apart."""
    places = np.empty(len(labels))
    for label in np.unique(labels):
        count = int((labels == label).sum())
        places[labels == label] = (random.permutation(count) + random.random(count)) / count
    return places.argsort()


def _run_epoch(
    task: Task, trainer: Trainer, feed: Source, epoch: int, pace: Pace
) -> tuple[dict[str, Any], np.ndarray]:
    cached_before = feed.cached_views
    settings, train, network = task.training, task.train, trainer.network
    random = generator("epoch", settings.seed, task.fold, epoch)
    view, blueprint = task.view_in(epoch), task.blueprint
    seen = np.empty((len(train), task.blueprint.classes), np.float32)
    order = stratified_order(train.labels, random)
    for fed in pace.timed(feed.batches(train, order, task.batch_size, view)):
        kept = random.random((len(fed.slices), network.dropout_width)) >= settings.dropout
        if blueprint.sequences > 1:
            sequences = kept_sequences(len(fed.cases), blueprint.sequences, random)
            kept &= sequences[fed.owners].repeat(blueprint.components, axis=1)
        batch = Batch(
            inputs=fed.inputs,
            dropout_factors=kept / np.float32(1 - settings.dropout),
            owners=fed.owners,
            labels=train.labels[fed.cases],
            # A short last batch counts for its few cases, not for a whole batch of noise.
            weights=train.weights[fed.cases] / np.float32(min(task.batch_size, len(train))),
        )
        seen[fed.cases] = trainer.step(batch)
    cached = feed.cached_views - cached_before
    validation = np.concatenate(
        [trainer.probabilities(fed.inputs, fed.owners) for fed in feed.in_order(task.validation)]
    )
    loss, accuracy = _loss_and_accuracy(seen, train)
    validation_loss, validation_accuracy = _loss_and_accuracy(validation, task.validation)
    return {
        "epoch": epoch,
        "loss": loss,
        "accuracy": accuracy,
        "validation_loss": validation_loss,
        "validation_accuracy": validation_accuracy,
        "validation_spread": float(np.ptp(validation, axis=0).max()),
        "images": len(train.slots),
        "cached_images": cached,
    }, validation


def _loss_and_accuracy(probabilities: np.ndarray, cases: Cases) -> tuple[float, float]:
    right = probabilities[np.arange(len(cases)), cases.labels].astype(float)
    losses = -np.log(np.fmax(right, _SMALLEST_PROBABILITY))
    hits = probabilities.argmax(axis=1) == cases.labels
    return float(np.average(losses, weights=cases.weights)), float(hits.mean())
