"""What a network's top is fed: augmented pixels, or a frozen trunk's features of them."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from importlib.metadata import version
from typing import NamedTuple

import cv2
import numpy as np

from tumorlab.common import cores
from tumorlab.common.cache import Cache
from tumorlab.common.files import code_digest, digest
from tumorlab.common.seeds import seed_of
from tumorlab.common.workspace import Workspace
from tumorlab.inputs.augmentation import Augmenter
from tumorlab.models.backend import ON_GPU, keras, tf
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


class Feed:
    """`view` numbers an augmented view; None is the image as it is."""

    def __init__(self, task: Task, network: Network) -> None:
        self.cached_views = 0
        self._task = task
        self._network = network
        self._augment = Augmenter(task.augmentation)
        self._lesions: dict[int | None, np.ndarray] = {}
        spec = network.input_spec
        self._shape = [side or 1 for side in spec.shape[1:]]
        row_bytes = math.prod(self._shape) * spec.dtype.size
        most = _BLOCK_ROWS if network.trunk else _PIXEL_ROWS
        self._block = int(np.clip(_BLOCK_BYTES // row_bytes, 1, most))
        folder = task.feature_cache or Workspace.find().local("features")
        needed = (len(task.train.slots) * task.views + len(task.validation.slots)) * row_bytes
        limit = max(4 * _GIGABYTE, _ALL_FOLDS * needed)  # or every epoch would run the trunk anew
        if gigabytes := os.environ.get("TUMORLAB_CACHE_GB"):
            limit = float(gigabytes) * _GIGABYTE
        self._cache, self._has_room = Cache(folder, limit), limit > needed
        trunk = task.blueprint.described() | {"classes": None, "masks": None}
        self._trunk_key = digest(
            trunk, code_digest("models/*.py", "architectures/*.py"), _LIBRARIES
        )
        self._views_key = digest(
            task.augmentation.model_dump(exclude={"views"}),
            task.data_seed,
            code_digest("inputs/augmentation.py", "common/seeds.py", "training/feed.py"),
        )

    def batches(
        self, cases: Cases, order: np.ndarray, size: int, view: int | None
    ) -> Iterator[Fed]:
        """Batches of `size` cases. The next block of them loads meanwhile."""
        blocks = _blocks(order, size * max(1, int(self._block / cases.sizes.mean()) // size))
        slices = [slices_of(cases.sizes, block) for block in blocks]
        loads = (
            cores.loader().submit(self._load, cases.slots[at], cases.names[at], view)
            for at in slices
        )
        loading = next(loads)
        for block, at in zip(blocks, slices, strict=True):
            inputs, first = loading.result(), 0
            loading = next(loads, loading)
            for batch in _blocks(block, size):
                owners = owners_of(cases.sizes[batch])
                own = slice(first, first + len(owners))
                yield Fed(batch, at[own], inputs[own], owners)
                first = own.stop

    def fill_cache(self, views: int, on_progress: Callable[[int, int], object]) -> int:
        """Run the trunk on all that the first `views` epochs read. Returns how many training
        pictures were new. `on_progress` hears those done, and those to do."""
        task, missing = self._task, []
        if self._network.trunk is None or not self._has_room:
            return 0
        for cases, view in [(task.validation, None), *((task.train, v) for v in range(views))]:
            known = self._cache.has(self._keys(self._pictures(cases.names, view)))
            missing += [
                (cases, view, at) for at in _blocks(np.flatnonzero(~np.array(known)), _FILLED)
            ]
        done, total = 0, sum(len(at) for *_, at in missing)
        for cases, view, at in missing:
            self._load(cases.slots[at], cases.names[at], view)
            done += len(at)
            on_progress(done, total)
        return sum(len(at) for _, view, at in missing if view is not None)

    def unchanged(self, cases: Cases) -> Iterator[Fed]:
        size = max(1, int(self._block / cases.sizes.mean()))
        return self.batches(cases, np.arange(len(cases)), size, None)

    def embed(self, images: np.ndarray) -> np.ndarray:
        """As `Network.embed`, through the cache."""
        if self._network.trunk is None:
            return images
        return self._features([pixel_hash(image) for image in images], lambda at: images[at])

    def lesions(self, rows: np.ndarray, view: int | None) -> np.ndarray:
        """(rows, grid, grid): the share of each cell that is lesion, in this view of these training
        slices. All 0 for one without a mask."""
        grid, lesions = self._network.lesion_grid, self._task.lesions
        if lesions is None:
            return np.zeros((len(rows), grid, grid), np.float32)
        if view not in self._lesions:
            shares = self._lesions[view] = np.zeros((len(lesions.slots), grid, grid), np.uint8)
            for block in _blocks(np.flatnonzero(lesions.slots >= 0), _BLOCK_ROWS):
                names = self._task.train.names[block]
                masks = self._pixels(lesions.slots[block], names, view, masks=True)
                shares[block] = [
                    cv2.resize(mask[..., 0], (grid, grid), interpolation=cv2.INTER_AREA)
                    for mask in masks
                ]
        return self._lesions[view][rows] / np.float32(255)

    def _load(self, slots: np.ndarray, names: np.ndarray, view: int | None) -> np.ndarray:
        if self._network.trunk is None:
            return self._pixels(slots, names, view)
        pictures = self._pictures(names, view)
        return self._features(pictures, lambda at: self._pixels(slots[at], names[at], view))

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
        found = self._cache.read(keys)
        self.cached_views += sum(key in found for key in keys)
        if missing := {key: index for index, key in enumerate(keys) if key not in found}:
            features = self._network.embed(pixels_at(list(missing.values())))
            computed = {
                key: memoryview(row.tobytes()) for key, row in zip(missing, features, strict=True)
            }
            self._cache.write(computed)
            found |= computed
        dtype = self._network.input_spec.dtype.as_numpy_dtype
        return np.frombuffer(b"".join(found[key] for key in keys), dtype).reshape(-1, *self._shape)

    def _pixels(
        self, slots: np.ndarray, names: np.ndarray, view: int | None, *, masks: bool = False
    ) -> np.ndarray:
        images = self._task.images[slots]
        if view is not None:
            seeds = [seed_of("view", name, view, self._task.data_seed) for name in names]
            augment = self._augment.mask if masks else self._augment
            for index, augmented in enumerate(cores.threads().map(augment, images, seeds)):
                images[index] = augmented
        return images


def _blocks(rows: np.ndarray, size: int) -> list[np.ndarray]:
    return [rows[start : start + size] for start in range(0, len(rows), size)]
