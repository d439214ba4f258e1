"""The unit of work. A task holds no user's paths and no test row."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from tumorlab.common.files import code_digest, digest
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.precision import choose_precision
from tumorlab.settings.schema import AugmentationSettings, TrainingSettings


class Images(Protocol):
    def __getitem__(self, slots: np.ndarray, /) -> np.ndarray: ...


def by_case(table: pd.DataFrame) -> tuple[pd.DataFrame, np.ndarray]:
    """The rows with each case's slices together, and the number of slices in each case. Every
    oversampled variant of a case is a case of its own."""
    numbers = table.groupby(["case", "variant"], sort=False).ngroup().to_numpy()
    return table.iloc[np.argsort(numbers, kind="stable")], np.bincount(numbers)


def case_rows(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each case, in the order of `by_case`: that of its first slice."""
    return table.drop_duplicates(["case", "variant"])


@dataclass(frozen=True)
class Cases:
    """`slots` and `names` are by slice: which stored image, and which variant of it. `sizes`,
    `labels` and `weights` are by case."""

    slots: np.ndarray
    names: np.ndarray
    sizes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.sizes)

    @classmethod
    def of(cls, table: pd.DataFrame, classes: tuple[str, ...], *, balanced: bool = False) -> Self:
        """If `balanced`, every class weighs the same, and within a class every group."""
        (slices, sizes), cases = by_case(table), case_rows(table)
        weights = pd.Series(1.0, cases.index)
        if balanced:
            weights /= cases.groupby(["label", "group"]).slot.transform("size")
            weights /= weights.groupby(cases.label).transform("sum")
        return cls(
            slices.slot.to_numpy(),
            (slices.content + "/" + slices.variant.astype(str)).to_numpy(str),
            sizes,
            cases.label.map(classes.index).to_numpy(np.int32),
            (weights / weights.mean()).to_numpy(np.float32),
        )


@dataclass(frozen=True)
class Lesions:
    """The stored masks of the training slices: the slot -1 and the name "" where there is none."""

    slots: np.ndarray
    names: np.ndarray

    @classmethod
    def of(cls, table: pd.DataFrame) -> Self | None:
        if (table.lesion_slot < 0).all():
            return None
        slices, _ = by_case(table)
        return cls(slices.lesion_slot.to_numpy(), slices.lesion_content.to_numpy(str))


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
    lesions: Lesions | None = None
    feature_cache: Path | None = None  # None: that of the machine where it runs

    @cached_property
    def key(self) -> str:
        """Equal for tasks with the same result."""
        code = code_digest(
            *(f"{name}/*.py" for name in ("models", "architectures", "kernels", "training")),
            "inputs/augmentation.py",
        )
        return digest(self.identity, self.blueprint.described(), code)

    @property
    def identity(self) -> str:
        """Equal for tasks with the same data and settings, in any release."""
        rows = [
            [part.names.tolist(), part.labels.tolist(), part.weights.tolist()]
            for part in (self.train, self.validation)
        ]
        if self.lesions:
            rows.append(self.lesions.names.tolist())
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
        """Of each training image, if all epochs run."""
        return min(self.training.epochs, int(self.augmentation.views or self.training.epochs))

    @property
    def checkpoint(self) -> Path | None:
        return self.checkpoints and self.checkpoints / f"{self.key}.safetensors"

    def portable(self) -> Self:
        """For another machine: with its own images in memory, and no folder of this one."""
        slots = np.union1d(self.train.slots, self.validation.slots)
        lesions = self.lesions
        if lesions:
            slots = np.union1d(slots, lesions.slots[lesions.slots >= 0])
            moved = np.where(lesions.slots < 0, -1, np.searchsorted(slots, lesions.slots))
            lesions = replace(lesions, slots=moved)
        train, validation = (
            replace(part, slots=np.searchsorted(slots, part.slots))
            for part in (self.train, self.validation)
        )
        parts: dict[str, Any] = {"train": train, "validation": validation, "lesions": lesions}
        return replace(
            self, images=self.images[slots], checkpoints=None, feature_cache=None, **parts
        )


@dataclass
class Fitted:
    """The top's kept weights, and a row of `history` per epoch."""

    weights: dict[str, np.ndarray] = field(default_factory=dict)
    validation_probabilities: np.ndarray = field(default_factory=lambda: np.empty(0))
    history: list[dict[str, Any]] = field(default_factory=list)
    kept_epoch: int = 0
    finished: bool = False
