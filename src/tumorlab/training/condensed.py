"""A fold's condenser, fitted on its training cases, and what that makes of the fold's slices."""

from collections import OrderedDict
from collections.abc import Callable

import numpy as np
from safetensors.numpy import load, save

from tumorlab.common.seeds import generator
from tumorlab.models.components import Components, is_tissue
from tumorlab.models.condenser import Condenser, attention_of
from tumorlab.models.network import Network
from tumorlab.training.feed import Feed, Source
from tumorlab.training.outlining import Examples, choose_threshold, fit_outliner
from tumorlab.training.scratch import Scratch
from tumorlab.training.task import Cases, Task

_SAMPLED_SLICES, _SAMPLED_PATCHES = 384, 30_000
_BLOCK = 64
# A study goes round its inner folds with every trial.
_KEPT = 3

OnStep = Callable[[int, int], object]


class Condensed(Source):
    """`weights` are the condenser's. `on_step` hears the outliner's steps, done and to do."""

    block = _BLOCK

    def __init__(self, task: Task, network: Network, feed: Feed, on_step: OnStep) -> None:
        assert network.condenser and network.patches
        condenser, (grid, width) = network.condenser, network.patches
        key = f"condenser/{task.condenser_key}"
        if kept := feed.cache.read([key]):
            condenser.assign(load(bytes(kept[key])))
        else:
            condenser.components = _fit_components(task, feed, width)

        views = [task.view_in(epoch) for epoch in range(1, max(1, task.views) + 1)]
        parts = [*((task.train, view) for view in views), (task.validation, None)]
        self._train_names = task.train.names
        self._starts = {view: at * len(task.train.slots) for at, view in enumerate(views)}
        self._validation_start = len(views) * len(task.train.slots)
        self._reduced = Scratch(feed.folder, (grid, grid, task.blueprint.condensed_width), np.int8)
        for cases, view in parts:
            for fed in feed.in_order(cases, view):
                self._reduced.append(condenser.components(fed.inputs))

        if condenser.outliner and not kept:
            examples = Examples(task, feed, self._reduced, views, condenser.outliner, grid)
            fit_outliner(condenser.outliner, examples, task, on_step)
            condenser.threshold = choose_threshold(condenser, task.validation, feed, self._read)
        self.weights = condenser.weights()
        if not kept:
            feed.cache.write({key: memoryview(save(self.weights))})

        self._attention = Scratch(feed.folder, (grid, grid, 1), np.int8)
        for cases, view in parts:
            self._attend(condenser, cases, view)

    def load(self, cases: Cases, rows: np.ndarray, view: int | None) -> np.ndarray:
        self.cached_views += len(rows)
        places = self._start(cases, view) + rows
        return np.concatenate([self._reduced[places], self._attention[places]], axis=-1)

    def _start(self, cases: Cases, view: int | None) -> int:
        is_training = np.array_equal(cases.names, self._train_names)
        return self._starts[view] if is_training else self._validation_start

    def _read(self, cases: Cases, rows: np.ndarray, view: int | None = None) -> np.ndarray:
        return self._reduced[self._start(cases, view) + rows]

    def _attend(self, condenser: Condenser, cases: Cases, view: int | None) -> None:
        for block, rows in cases.blocks(_BLOCK):
            reduced = self._read(cases, rows, view)
            lesion = condenser.locate(reduced, cases.sizes[block])
            self._attention.append(attention_of(reduced, lesion))


def _fit_components(task: Task, feed: Feed, width: int) -> Components:
    random = generator("components", task.training.seed, task.fold)
    rows = np.sort(random.permutation(len(task.train.slots))[:_SAMPLED_SLICES])
    blocks = np.array_split(rows, -(-len(rows) // feed.block))
    samples: list[list[np.ndarray]] = [[] for _ in range(task.blueprint.sequences)]
    for block in blocks:
        patches = feed.load(task.train, block, task.view_in(1)).reshape(-1, len(samples), width)
        for sequence, sample in enumerate(samples):
            tissue = np.flatnonzero(is_tissue(patches[:, sequence]))
            drawn = random.permutation(tissue)[: _SAMPLED_PATCHES // len(blocks)]
            sample.append(patches[drawn, sequence])
    return Components.of(list(map(np.concatenate, samples)), task.blueprint.components)


_recent: OrderedDict[str, Condensed] = OrderedDict()


def kept_condensed(task: Task, network: Network, feed: Feed, on_step: OnStep) -> Condensed:
    """For a task that will come again with other settings."""
    key = f"{feed.folder}/{task.condenser_key}"
    if key not in _recent:
        while len(_recent) >= _KEPT:
            _recent.popitem(last=False)
        _recent[key] = Condensed(task, network, feed, on_step)
    return _recent[key]


def forget_condensed() -> None:
    """Gives their room on the disk back."""
    _recent.clear()
