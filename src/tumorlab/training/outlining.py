"""Fitting the outliner, on small windows of the slices whose lesions are known."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache

import numpy as np

from tumorlab.common import cores
from tumorlab.common.errors import InputError
from tumorlab.common.seeds import generator
from tumorlab.models.backend import compiled, tf
from tumorlab.models.condenser import Condenser
from tumorlab.models.network import Tensor, assign_weights, owners_of, weights_of
from tumorlab.models.outliner import DETAIL, Outliner, fine, lesion_of
from tumorlab.training.adam import Adam, drawn_kernels
from tumorlab.training.feed import Feed
from tumorlab.training.scratch import Scratch
from tumorlab.training.sequence_dropout import kept_sequences
from tumorlab.training.task import UNKNOWN, Cases, Task

# Chosen on validation cases.
_WINDOW = 12  # patches a side
_SHARDS, _ON_LESIONS, _ANYWHERE = 2, 5, 3  # windows in a shard
_FEWEST_STEPS, _MOST_STEPS = 80, 1200
_LEARNING_RATE = 0.004
_DROPOUT, _BRIGHTNESS = 0.1, 0.12
_THRESHOLDS = (0.5, 0.4, 0.6, 0.3, 0.7)
_BLOCK = 64


class Examples:
    """Every view of the training slices. `reduced` has their components, view after view."""

    def __init__(
        self,
        task: Task,
        feed: Feed,
        reduced: Scratch,
        views: Sequence[int | None],
        outliner: Outliner,
        grid: int,
    ) -> None:
        train, side = task.train, grid * DETAIL
        self._reduced, self._grid, self._blueprint = reduced, grid, task.blueprint
        self._around = outliner.around(np.tile(train.sizes, len(views)))
        self._pictures = Scratch(feed.folder, (side, side, task.blueprint.channels + 1), np.uint8)
        areas = []
        for view in views:
            for _, rows in train.blocks(_BLOCK):
                pixels, masks = feed.pixels(train, rows, view), feed.masks(train, rows, view)
                pictures = np.concatenate([fine(pixels, side), fine(masks, side)], axis=-1)
                self._pictures.append(pictures)
                areas.append(pictures[..., -1].sum(axis=(1, 2)))
        self.with_lesion = np.flatnonzero(np.concatenate(areas))
        # A small lesion counts as much as a large one, as it does in the mean Dice.
        owners = np.tile(owners_of(train.sizes), len(views))[self.with_lesion]
        self._chances = 1 / np.bincount(owners)[owners] / len(set(owners))
        self._known = np.flatnonzero(np.tile(train.lesions, len(views)) != UNKNOWN)

    def shard(self, random: np.random.Generator) -> tuple[np.ndarray, ...]:
        """The outliner's three inputs, and the share of each fine pixel that is lesion."""
        on_lesions = random.choice(self.with_lesion, _ON_LESIONS, p=self._chances)
        rows = [*on_lesions, *random.choice(self._known, _ANYWHERE)]
        windows = [self._window(row, place < _ON_LESIONS, random) for place, row in enumerate(rows)]
        features, pixels, truth = zip(*windows, strict=True)
        around = np.arange(len(rows) * len(features[0]), dtype=np.int32).reshape(len(rows), -1)
        return np.concatenate(features), around, np.stack(pixels), np.stack(truth)

    def _window(
        self, row: int, on_lesion: bool, random: np.random.Generator
    ) -> tuple[np.ndarray, ...]:
        picture, side = self._pictures[np.array([row])][0], min(_WINDOW, self._grid)
        corner = random.integers(self._grid + 1, size=2) - side // 2
        if on_lesion:
            centre = random.choice(np.argwhere(picture[..., -1])) // DETAIL
            corner = centre - random.integers(side // 4, side - side // 4, 2)
        top, left = corner.clip(0, self._grid - side)
        features = self._reduced[self._around[row]][:, top : top + side, left : left + side]
        picture = picture[top * DETAIL :, left * DETAIL :][: side * DETAIL, : side * DETAIL]
        if random.random() < 0.5:
            features, picture = features[:, :, ::-1], picture[:, ::-1]
        if random.random() < 0.5:
            features = features[::-1]
        sequences = kept_sequences(1, self._blueprint.sequences, random)[0]
        kept = np.repeat(sequences, self._blueprint.components)
        kept &= random.random(len(kept)) >= _DROPOUT
        gains = sequences * random.uniform(1 - _BRIGHTNESS, 1 + _BRIGHTNESS, len(sequences))
        pixels = picture[..., :-1] * gains.astype(np.float32)
        return features * kept.astype(np.int8), pixels, picture[..., -1:] / np.float32(255)


class _Steps:
    def __init__(self, outliner: Outliner) -> None:
        self._model = outliner.model
        self.built_weights = weights_of(self._model)
        self.adam = Adam({each.path: each for each in self._model.trainable_variables})
        truth = tf.TensorSpec((None, None, None, 1))
        self.gradients = compiled(self._gradients, *outliner.specs, truth)
        self.apply = compiled(self._apply, [tf.TensorSpec((None,))] * _SHARDS, tf.TensorSpec(()))

    def _gradients(self, features: Tensor, around: Tensor, pixels: Tensor, truth: Tensor) -> Tensor:
        entropy = tf.nn.sigmoid_cross_entropy_with_logits
        with tf.GradientTape() as tape:
            patches, outline = self._model([features, around, pixels])
            shares, found = tf.nn.avg_pool2d(truth, DETAIL, DETAIL, "VALID"), tf.sigmoid(outline)
            overlap, sizes = (tf.reduce_sum(x, (1, 2, 3)) for x in (found * truth, found + truth))
            dice = 2 * overlap[:_ON_LESIONS] / (sizes[:_ON_LESIONS] + 1)
            loss = tf.reduce_mean(entropy(shares, patches)) + tf.reduce_mean(
                entropy(truth, outline)
            )
            loss -= tf.reduce_mean(dice) / 4
        sources = [each.value for each in self._model.trainable_variables]
        # As one vector, since every tensor that passes through Python costs time.
        return tf.concat([tf.reshape(each, [-1]) for each in tape.gradient(loss, sources)], 0)

    def _apply(self, shards: list[Tensor], rate_factor: Tensor) -> None:
        shapes = [spec.shape for spec in self.adam.gradient_specs]
        pieces = tf.split(tf.add_n(shards), [shape.num_elements() for shape in shapes])
        self.adam.apply(list(map(tf.reshape, pieces, shapes, strict=True)), rate_factor)


_steps_for = lru_cache(maxsize=1)(_Steps)


def fit_outliner(
    outliner: Outliner, examples: Examples, task: Task, on_step: Callable[[int, int], object]
) -> None:
    """For a number of steps that follows the masks, whatever the epochs that the classes need."""
    steps, key = _steps_for(outliner), ("outliner", task.training.seed, task.fold)
    weights = steps.built_weights | drawn_kernels(outliner.model, generator(*key))
    assign_weights(outliner.model, weights)
    steps.adam.start(_LEARNING_RATE, 1e-7)
    if not len(examples.with_lesion):
        raise InputError(
            "No mask of a fold's training cases marks anything that the model sees. Check the "
            "masks and pool.region, or train without them: --set masks=false."
        )
    slices = len(examples.with_lesion) // max(1, task.views)
    # A step for each picture of a lesion keeps its cost in proportion to the trunk's.
    total = int(np.clip(slices * task.blueprint.sequences, _FEWEST_STEPS, _MOST_STEPS))

    def gradients(shard: int) -> Tensor:
        return steps.gradients(*examples.shard(generator(*key, shard)))

    for step in range(total):
        shards = list(cores.threads().map(gradients, range(step * _SHARDS, (step + 1) * _SHARDS)))
        warmth, cooling = min(1, (step + 1) / 20), (1 + math.cos(math.pi * step / total)) / 2
        steps.apply(shards, np.float32(warmth * cooling))
        on_step(step + 1, total)


def choose_threshold(
    condenser: Condenser,
    cases: Cases,
    feed: Feed,
    reduced_at: Callable[[Cases, np.ndarray], np.ndarray],
) -> float:
    """The one with the highest mean Dice on the cases that have a mask, or the first of equals."""
    outliner, scores = condenser.outliner, np.zeros(len(_THRESHOLDS))
    assert outliner
    for block, rows in cases.blocks(_BLOCK):
        reduced, sizes = reduced_at(cases, rows), cases.sizes[block]
        patches = outliner.patches(reduced, sizes)
        found = outliner.outlines(reduced, sizes, feed.pixels(cases, rows, None), patches)
        truth = fine(feed.masks(cases, rows, None), found.shape[1])[..., 0] / np.float32(255)
        ends = np.cumsum(sizes)[:-1]
        for own, true in zip(np.split(found, ends), np.split(truth, ends), strict=True):
            if true.any():
                outlines = (lesion_of(own, threshold) > 0.5 for threshold in _THRESHOLDS)
                scores += [2 * true[each].sum() / (true.sum() + each.sum()) for each in outlines]
    return _THRESHOLDS[scores.argmax()]
