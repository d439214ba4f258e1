"""What a network's top is fed: augmented pixels, or a frozen trunk's features of them."""

import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import NamedTuple

import numpy as np

from tumorlab.common import cores
from tumorlab.common.cache import Cache
from tumorlab.common.files import code_digest, digest
from tumorlab.common.seeds import seed_of
from tumorlab.common.workspace import Workspace
from tumorlab.inputs.augmentation import Augmenter
from tumorlab.models.backend import ON_GPU, keras, tf
from tumorlab.models.components import is_tissue
from tumorlab.models.network import Network, owners_of, slices_of
from tumorlab.reading import pixel_hash
from tumorlab.training.task import Cases, Task

# Loaded at a time: enough to keep every core busy, yet so little that its memory is reused.
_BLOCK_ROWS, _BLOCK_BYTES = 256, 2**24
# Fewer for a CNN, whose cores idle until an epoch's first block is augmented.
_PIXEL_ROWS = 32
# All folds share the cache, and between them they see up to this many times the images of one.
_ALL_FOLDS = 2.5
_FILLED = 32  # between two words of progress
_GIGABYTE = 2**30
_LIBRARIES = (
    tf.__version__,
    keras.__version__,
    *map(version, ("albumentations", "onnxruntime")),
    ON_GPU,
)


class Fed(NamedTuple):
    """A batch: the positions of its cases and of their slices, each slice's input, and each
    slice's case, counted within the batch."""

    cases: np.ndarray
    slices: np.ndarray
    inputs: np.ndarray
    owners: np.ndarray


class Source(ABC):
    """Of a top's inputs. `view` numbers an augmented view; None is the image as it is."""

    cached_views = 0
    block: int  # slices to load at a time

    @abstractmethod
    def load(self, cases: Cases, rows: np.ndarray, view: int | None) -> np.ndarray: ...

    def batches(
        self, cases: Cases, order: np.ndarray, size: int, view: int | None
    ) -> Iterator[Fed]:
        """Batches of `size` cases. The next block of them loads meanwhile."""
        blocks = _blocks(order, size * max(1, int(self.block / cases.sizes.mean()) // size))
        slices = [slices_of(cases.sizes, block) for block in blocks]
        loads = (cores.loader().submit(self.load, cases, at, view) for at in slices)
        loading = next(loads)
        for block, at in zip(blocks, slices, strict=True):
            inputs, first = loading.result(), 0
            loading = next(loads, loading)
            for batch in _blocks(block, size):
                owners = owners_of(cases.sizes[batch])
                own = slice(first, first + len(owners))
                yield Fed(batch, at[own], inputs[own], owners)
                first = own.stop

    def in_order(self, cases: Cases, view: int | None = None) -> Iterator[Fed]:
        size = max(1, int(self.block / cases.sizes.mean()))
        return self.batches(cases, np.arange(len(cases)), size, view)


class Feed(Source):
    def __init__(self, task: Task, network: Network) -> None:
        self._task = task
        self._network = network
        self._augment = Augmenter(task.augmentation)
        self._shape, self._kind = network.embedded
        row_bytes = math.prod(self._shape) * np.dtype(self._kind).itemsize
        most = _BLOCK_ROWS if network.trunk else _PIXEL_ROWS
        self.block = int(np.clip(_BLOCK_BYTES // row_bytes, 1, most))
        self.folder = task.feature_cache or Workspace.find().local("features")
        pictures = len(task.train.slots) * max(1, task.views) + len(task.validation.slots)
        needed = pictures * row_bytes
        limit = max(4 * _GIGABYTE, _ALL_FOLDS * needed)  # or every epoch would run the trunk anew
        if gigabytes := os.environ.get("TUMORLAB_CACHE_GB"):
            limit = float(gigabytes) * _GIGABYTE
        self.cache, self._has_room = Cache(self.folder, limit), limit > needed
        trunk = replace(task.blueprint, classes=0, masks=False, components=0).described()
        trunk["sequences"] = task.blueprint.sequences
        self._trunk_key = digest(
            trunk, code_digest("models/*.py", "architectures/*.py"), _LIBRARIES
        )
        self._views_key = digest(
            task.augmentation.model_dump(exclude={"views"}),
            task.data_seed,
            code_digest("inputs/augmentation.py", "common/seeds.py", "training/feed.py"),
        )

    def fill_cache(self, views: int, on_progress: Callable[[int, int], object]) -> int:
        """Run the trunk on all that the first `views` epochs read. Returns how many training
        pictures were new. `on_progress` hears those done, and those to do."""
        task, missing = self._task, []
        if self._network.trunk is None or not self._has_room:
            return 0
        seen = [(task.train, task.view_in(epoch)) for epoch in range(1, max(1, views) + 1)]
        for cases, view in [(task.validation, None), *seen]:
            known = self.cache.has(self._keys(self._pictures(cases.names, view)))
            missing += [
                (cases, view, at) for at in _blocks(np.flatnonzero(~np.array(known)), _FILLED)
            ]
        done, total = 0, sum(len(at) for *_, at in missing)
        for cases, view, at in missing:
            self.load(cases, at, view)
            done += len(at)
            on_progress(done, total)
        return sum(len(at) for cases, _, at in missing if cases is task.train)

    def embed(self, images: np.ndarray) -> np.ndarray:
        """As `Network.embed`, through the cache."""
        if self._network.trunk is None:
            return images
        return self._features([pixel_hash(image) for image in images], lambda at: images[at])

    def load(self, cases: Cases, rows: np.ndarray, view: int | None) -> np.ndarray:
        """The trunk's features of these slices, or without a trunk their pixels."""
        if self._network.trunk is None:
            return self.pixels(cases, rows, view)
        pictures = self._pictures(cases.names[rows], view)
        return self._features(pictures, lambda at: self.pixels(cases, rows[at], view))

    def pixels(self, cases: Cases, rows: np.ndarray, view: int | None) -> np.ndarray:
        images = self._task.images[cases.slots[rows]]
        return self._viewed(images, cases.names[rows], view, self._augment)

    def masks(self, cases: Cases, rows: np.ndarray, view: int | None) -> np.ndarray:
        """uint8 (rows, size, size, 1), and black for a slice without one."""
        task, slots = self._task, cases.lesions[rows]
        masks = np.zeros((len(rows), task.blueprint.size, task.blueprint.size, 1), np.uint8)
        if task.masks is not None:
            masks[slots >= 0] = task.masks[slots[slots >= 0]]
        return self._viewed(masks, cases.names[rows], view, self._augment.mask)

    def _pictures(self, names: np.ndarray, view: int | None) -> list[str]:
        if view is None:
            return [name.partition("/")[0] for name in names]
        return [f"{name}/{self._views_key}/{view}" for name in names]

    def _keys(self, pictures: Sequence[str]) -> list[str]:
        return [f"{self._trunk_key}/{picture}" for picture in pictures]

    def _features(
        self, pictures: Sequence[str], pixels_at: Callable[[list[int]], np.ndarray]
    ) -> np.ndarray:
        keys = self._keys(pictures)
        found = self.cache.read(keys)
        self.cached_views += sum(key in found for key in keys)
        if missing := {key: index for index, key in enumerate(keys) if key not in found}:
            features = self._network.embed(pixels_at(list(missing.values())))
            computed = dict(zip(missing, map(self._packed, features), strict=True))
            self.cache.write(computed)
            found |= computed
        return self._unpacked([found[key] for key in keys])

    def _packed(self, features: np.ndarray) -> memoryview:
        """Of patches, only those that are not air, after a byte for each that says so."""
        if not self._network.patches:
            return memoryview(features.tobytes())
        patches = features.reshape(-1, self._network.patches[1])
        kept = is_tissue(patches)
        return memoryview(kept.tobytes() + patches[kept].tobytes())

    def _unpacked(self, entries: Sequence[memoryview]) -> np.ndarray:
        if not self._network.patches:
            return np.frombuffer(b"".join(entries), self._kind).reshape(-1, *self._shape)
        features, width = np.zeros((len(entries), *self._shape), np.int8), self._network.patches[1]
        for patches, entry in zip(features.reshape(len(entries), -1, width), entries, strict=True):
            kept = np.frombuffer(entry, bool, len(patches))
            patches[kept] = np.frombuffer(entry, np.int8, offset=len(patches)).reshape(-1, width)
        return features

    def _viewed(
        self, images: np.ndarray, names: np.ndarray, view: int | None, augment: Callable
    ) -> np.ndarray:
        if view is not None:
            seeds = [seed_of("view", name, view, self._task.data_seed) for name in names]
            for index, augmented in enumerate(cores.threads().map(augment, images, seeds)):
                images[index] = augmented
        return images


def _blocks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
