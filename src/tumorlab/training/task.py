"""The unit of work. A task holds no user's paths and no test row."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from tumorlab.common.files import code_digest, digest
from tumorlab.inputs.pool import Pool
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.precision import choose_precision
from tumorlab.settings.schema import AugmentationSettings, TrainingSettings


class Images(Protocol):
    def __getitem__(self, slots: np.ndarray, /) -> np.ndarray: ...


# In place of a mask's slot.
UNKNOWN, NO_LESION = -1, -2


@dataclass(frozen=True)
class Cases:
    """By slice: `slots` and `names` say which stored image, and which variant of it, and `lesions`
    and `lesion_names` which stored mask. `sizes`, `labels` and `weights` are by case."""

    slots: np.ndarray
    names: np.ndarray
    lesions: np.ndarray
    lesion_names: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    def blocks(self, slices: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Runs of cases with about so many slices: the cases' positions, and their slices'."""
        ends = np.cumsum(self.sizes)
        for block in np.array_split(np.arange(len(self)), min(len(self), -(-ends[-1] // slices))):
            yield block, np.arange(ends[block[0]] - self.sizes[block[0]], ends[block[-1]])

    @classmethod
    def of(
        cls,
        rows: pd.DataFrame,
        pool: Pool,
        classes: tuple[str, ...],
        *,
        balanced: bool = False,
        lesion_free: str | None = None,
    ) -> Self:
        """Rows of the pool. If `balanced`, every class weighs the same, and within a class every
        group. A case without a mask may have a lesion, unless its class is `lesion_free`."""
        weights = pd.Series(1.0, rows.index)
        if balanced:
            weights /= rows.groupby(["label", "group"]).slot.transform("size")
            weights /= weights.groupby(rows.label).transform("sum")
        sizes = rows.slices.to_numpy()
        slices = rows.iloc[np.repeat(np.arange(len(rows)), sizes)]
        within = np.arange(len(slices)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
        slots = slices.slot.to_numpy() + within
        unmasked = np.where(slices.label == lesion_free, NO_LESION, UNKNOWN)
        lesions = np.where(slices.lesion_slot >= 0, slices.lesion_slot + within, unmasked)
        return cls(
            slots,
            np.char.add(pool.contents[slots], ("/" + slices.variant.astype(str)).to_numpy(str)),
            lesions,
            np.r_[pool.mask_contents, ["none", ""]][lesions],
            sizes,
            rows.label.map(classes.index).to_numpy(np.int32),
            (weights / weights.mean()).to_numpy(np.float32),
        )


@dataclass(frozen=True)
class Task:
    blueprint: Blueprint
    training: TrainingSettings
    augmentation: AugmentationSettings
    data_seed: int
    fold: int
    images: Images
    train: Cases
    validation: Cases
    checkpoints: Path | None = None
    masks: Images | None = None
    feature_cache: Path | None = None  # None: that of the machine where it runs

    @cached_property
    def key(self) -> str:
        """Equal for tasks with the same result."""
        return digest(self.identity, self.blueprint.described(), _code())

    @cached_property
    def condenser_key(self) -> str:
        """Equal for tasks that differ only in how the top is trained."""
        parts = [(p.names, p.lesion_names, p.sizes) for p in (self.train, self.validation)]
        rows = [[each.tolist() for each in part] for part in parts]
        drawn = self.training.seed, self.data_seed, self.fold, self.views
        network = self.blueprint.described() | {"classes": None}
        return digest(network, rows, drawn, self.augmentation.model_dump(), _code())

    @property
    def identity(self) -> str:
        """Equal for tasks with the same data and settings, in any release."""
        rows = [
            [part.names.tolist(), part.labels.tolist(), part.weights.tolist()]
            for part in (self.train, self.validation)
        ]
        if self.blueprint.outlines:
            rows += [part.lesion_names.tolist() for part in (self.train, self.validation)]
        rows += [p.sizes.tolist() for p in (self.train, self.validation) if p.sizes.max() > 1]
        settings = [self.training.model_dump(exclude={"models"}), self.augmentation.model_dump()]
        # A study goes on when a release only computes the same network in a faster way.
        network = {
            key: value for key, value in self.blueprint.described().items() if key != "masks"
        }
        if not self.blueprint.own:
            network["precision"] = choose_precision(self.training.precision)
        return digest(network, settings, self.data_seed, self.fold, rows)

    @property
    def views(self) -> int:
        """Of each training image, if all epochs run. A whole scan has its many slices instead."""
        if self.blueprint.whole_scans:
            return 0
        return min(self.training.epochs, int(self.augmentation.views or self.training.epochs))

    @property
    def batch_size(self) -> int:
        return self.training.cases_a_batch(whole_scans=self.blueprint.whole_scans)

    def view_in(self, epoch: int) -> int | None:
        return (epoch - 1) % self.views if self.views else None

    @property
    def checkpoint(self) -> Path | None:
        return self.checkpoints and self.checkpoints / f"{self.key}.safetensors"

    def portable(self) -> Self:
        """For another machine: with its own images in memory, and no folder of this one."""
        slots = np.union1d(self.train.slots, self.validation.slots)
        masked = np.union1d(self.train.lesions, self.validation.lesions)
        masked = masked[masked >= 0]
        train, validation = (
            replace(
                part,
                slots=np.searchsorted(slots, part.slots),
                lesions=np.where(part.lesions < 0, part.lesions, masked.searchsorted(part.lesions)),
            )
            for part in (self.train, self.validation)
        )
        return replace(
            self,
            images=self.images[slots],
            masks=None if self.masks is None else self.masks[masked],
            train=train,
            validation=validation,
            checkpoints=None,
            feature_cache=None,
        )


def _code() -> str:
    packages = (f"{name}/*.py" for name in ("models", "architectures", "kernels", "training"))
    return code_digest(*packages, "inputs/augmentation.py")


@dataclass
class Fitted:
    """The top's kept weights, and a row of `history` per epoch."""

    weights: dict[str, np.ndarray] = field(default_factory=dict)
    validation_probabilities: np.ndarray = field(default_factory=lambda: np.empty(0))
    history: list[dict[str, Any]] = field(default_factory=list)
    kept_epoch: int = 0
    finished: bool = False
