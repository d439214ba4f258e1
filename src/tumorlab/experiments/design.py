"""An experiment laid out: its folds, and the task of each model, sequence and fold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from tumorlab.common.files import digest
from tumorlab.experiments.split import PARTS, Fold, plan_folds, refuse_leaks
from tumorlab.inputs.pool import Pool
from tumorlab.inputs.prepared import Prepared, pool_of
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.precision import choose_precision
from tumorlab.models.pretrained import fetch
from tumorlab.models.registry import ARCHITECTURES
from tumorlab.results.result import registry_name
from tumorlab.settings.schema import Settings
from tumorlab.training.task import Lesions, Rows, Task

FEWEST_TO_CHOOSE = 5


@dataclass(frozen=True)
class Arm:
    """One model on one sequence. `tuning` says how its settings were chosen, if by a study."""

    sequence: str
    model: str
    tuning: str = ""
    tuning_command: str = ""
    prefix: str = ""  # the sequence, as a folder can be named

    @property
    def name(self) -> str:
        return "-".join(filter(None, [self.prefix, self.model, self.tuning and "tuned"]))


@dataclass(frozen=True)
class Design:
    """`units` are the rows of the pool that the folds divide: the images, or all their copies."""

    prepared: Prepared
    pool: Pool
    units: pd.DataFrame
    folds: list[Fold]

    @property
    def settings(self) -> Settings:
        return self.prepared.settings

    @property
    def arms(self) -> list[Arm]:
        prefixes = sequence_prefixes(sorted(self.units.sequence.unique()))
        return [
            Arm(sequence, model, prefix=prefix)
            for model in self.settings.training.models
            for sequence, prefix in prefixes.items()
        ]

    @cached_property
    def split_key(self) -> str:
        """Equal where two runs tested the same images in the same folds."""
        named = self.units[["image", "filters", "label", "sequence"]]
        tested = [fold.rows(named, "test").to_numpy().tolist() for fold in self.folds]
        return digest(self.prepared.fingerprint, tested)

    def rows(self, arm: Arm, fold: Fold, part: str) -> pd.DataFrame:
        rows = fold.rows(self.units[self.units.sequence == arm.sequence], part)
        if part == "train" and self.settings.split.copies_in == "training":
            return self.pool.copies[self.pool.copies.row.isin(rows.row)]
        return rows

    def tasks(self, arm: Arm, checkpoints: Path | None) -> list[Task]:
        return [self.final_task(arm, fold, self.settings, checkpoints) for fold in self.folds]

    def can_choose_epoch(self, arm: Arm, fold: Fold) -> bool:
        """The loss of a patient or two rises by chance while the network is still learning."""
        groups = self.rows(arm, fold, "validation").groupby("label").group.nunique()
        return bool(groups.sum() >= FEWEST_TO_CHOOSE and groups.min() > 1)

    def final_task(
        self, arm: Arm, fold: Fold, settings: Settings, checkpoints: Path | None
    ) -> Task:
        """The task whose network is tested and saved."""
        if not self.can_choose_epoch(arm, fold):
            training = settings.training.model_copy(update={"keep": "last", "patience": None})
            settings = settings.model_copy(update={"training": training})
        return self.task(arm, fold, settings, checkpoints)

    def task(self, arm: Arm, fold: Fold, settings: Settings, checkpoints: Path | None) -> Task:
        """`settings` may differ from the design's in how a model is trained."""
        parts = {part: self.rows(arm, fold, part) for part in PARTS}
        if settings.split.by == "group":
            refuse_leaks(**parts)
        classes, training = self.prepared.cohort.classes, settings.training
        architecture = ARCHITECTURES[arm.model]
        blueprint = Blueprint(
            arm.model,
            len(classes),
            self.pool.images.size,
            self.pool.images.channels,
            training.trainable_blocks if architecture.fine_tunes else 0,
            choose_precision(training.precision),
        )
        views = settings.augmentation.views or architecture.views
        balanced = training.weighting == "balanced"
        return Task(
            blueprint,
            training,
            settings.augmentation.model_copy(update={"views": views}),
            settings.pool.data_seed,
            fold.number,
            self.pool.images,
            Rows.of(parts["train"], classes, balanced=balanced),
            Rows.of(parts["validation"], classes, balanced=balanced),
            checkpoints,
            Lesions.of(parts["train"]) if architecture.learns_from_masks else None,
        )


def sequence_prefixes(sequences: Sequence[str]) -> dict[str, str]:
    """A name for each sequence that no other has, as a folder or in MLflow's registry."""
    prefixes = {
        sequence: re.sub(r"[^\w+]+", "-", sequence.replace("*", "-star-")).strip("-")
        for sequence in sequences
    }
    uses = Counter(map(registry_name, prefixes.values()))
    for sequence, prefix in prefixes.items():
        if uses[registry_name(prefix)] > 1 and registry_name(prefix) != sequence:
            prefixes[sequence] = f"{prefix}-{digest(sequence)[:4]}"
    return prefixes


def lay_out(prepared: Prepared, pool_folder: Path | None = None) -> Design:
    """All that can go wrong with the data, the split or the weights goes wrong here."""
    settings = prepared.settings
    pool = pool_of(prepared, pool_folder)
    units = pool.copies if settings.split.copies_in == "all" else pool.originals
    folds = plan_folds(units, settings.split, settings.training.seed)
    for model in settings.training.models:
        if source := ARCHITECTURES[model].weights:
            fetch(source)
    return Design(prepared, pool, units, folds)
