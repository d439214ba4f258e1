"""What a network's top is fed: augmented pixels, or a frozen trunk's features of them."""

from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version

import numpy as np

from tumorlab import cores, workspace
from tumorlab.data.augmentation import Augmenter
from tumorlab.data.seeds import seed_of
from tumorlab.files import code_digest, digest
from tumorlab.models.backend import ON_GPU, keras, tf
from tumorlab.models.network import Network
from tumorlab.training.feature_cache import FeatureCache
from tumorlab.training.task import Rows, Task

# Rows loaded at a time: enough to keep every core busy, few enough to bound memory.
_BLOCK = 256
_LIBRARIES = (tf.__version__, keras.__version__, version("albumentations"), ON_GPU)


class Inputs:
    """`view` numbers an augmented view; None is the image as it is."""

    def __init__(self, task: Task, network: Network) -> None:
        self.cached_views = 0
        self._task = task
        self._network = network
        self._augment = Augmenter(task.augmentation)
        self._cache = FeatureCache(workspace.local_folder("features"))
        trunk = asdict(task.blueprint) | {"classes": None}
        self._trunk_key = digest(trunk, code_digest("models/*.py"), _LIBRARIES)
        self._views_key = digest(
            task.augmentation.model_dump(exclude={"views"}),
            task.data_seed,
            code_digest("data/augmentation.py", "data/seeds.py", "training/inputs.py"),
        )

    def batches(
        self, rows: Rows, order: np.ndarray, size: int, view: int | None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each batch's positions in `rows`, and its inputs."""
        block_size = size * max(1, _BLOCK // size)
        for start in range(0, len(order), block_size):
            block = order[start : start + block_size]
            inputs = self._load(rows.slots[block], rows.names[block], view)
            for first in range(0, len(block), size):
                yield block[first : first + size], inputs[first : first + size]

    def unchanged(self, rows: Rows) -> Iterator[np.ndarray]:
        for _, inputs in self.batches(rows, np.arange(len(rows)), _BLOCK, None):
            yield inputs

    def _load(self, slots: np.ndarray, names: np.ndarray, view: int | None) -> np.ndarray:
        if self._network.trunk is None:
            return self._pixels(slots, names, view)
        suffix = "" if view is None else f"{self._views_key}/{view}"
        keys = [f"{self._trunk_key}/{name}/{suffix}" for name in names]
        found = self._cache.read(keys)
        self.cached_views += sum(key in found for key in keys)
        if missing := {key: index for index, key in enumerate(keys) if key not in found}:
            at = list(missing.values())
            features = self._network.embed(self._pixels(slots[at], names[at], view))
            computed = {key: row.tobytes() for key, row in zip(missing, features, strict=True)}
            self._cache.write(computed)
            found |= computed
        spec = self._network.input_spec
        joined = np.frombuffer(b"".join(found[key] for key in keys), spec.dtype.as_numpy_dtype)
        return joined.reshape(len(keys), *(side or 1 for side in spec.shape[1:]))

    def _pixels(self, slots: np.ndarray, names: np.ndarray, view: int | None) -> np.ndarray:
        images = self._task.images[slots]
        if view is not None:
            seeds = [seed_of("view", name, view, self._task.data_seed) for name in names]
            for index, augmented in enumerate(cores.threads().map(self._augment, images, seeds)):
                images[index] = augmented
        return images
