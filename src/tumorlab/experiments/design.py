"""An experiment laid out: its folds, and the task of each model, sequence and fold."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from tumorlab.cohorts.classes import lesion_free_class
from tumorlab.common import cores
from tumorlab.common.errors import InputError
from tumorlab.common.files import digest
from tumorlab.common.progress import SILENT, Notifier
from tumorlab.evaluation.calibration import MIN_GROUPS
from tumorlab.experiments.split import PARTS, Fold, plan_folds, refuse_leaks
from tumorlab.inputs.pool import Pool
from tumorlab.inputs.prepared import Prepared, pool_of
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.own import OwnModel, is_own, read_own, short_name
from tumorlab.models.precision import choose_precision
from tumorlab.models.pretrained import fetch
from tumorlab.models.registry import ARCHITECTURES, architecture_of, model_digest
from tumorlab.results.result import TUNED, registry_name
from tumorlab.settings.schema import Settings, TrainingSettings
from tumorlab.training.task import Cases, Task

FEWEST_TO_CHOOSE = 5
_USUAL_VIEWS = 4
_COMPONENTS_OF_SCANS, _COMPONENTS_OF_SLICES = 128, 384
_TAKEN_NAMES = {
    *ARCHITECTURES,
    "tables",
    "studies",
    "summary",
    "reproduction",
    "figures",
    "clinical",
}


@dataclass(frozen=True)
class Arm:
    """One model on one sequence. `stem` names both as a folder can be named. `tuning` says how its
    settings were chosen, if by a study."""

    sequence: str
    model: str
    stem: str
    tuning: str = ""
    tuning_command: str = ""

    @property
    def name(self) -> str:
        return self.stem + TUNED if self.tuning else self.stem


@dataclass(frozen=True)
class Design:
    """`units` are the rows of the pool that the folds divide: the images, or all their variants.

    `own` has the user's own models, each tried on this pool's shape.
    """

    prepared: Prepared
    pool: Pool
    units: pd.DataFrame
    folds: list[Fold]
    own: dict[str, OwnModel]

    @property
    def settings(self) -> Settings:
        return self.prepared.settings

    @property
    def arms(self) -> list[Arm]:
        prefixes = sequence_prefixes(sorted(self.units.sequence.unique()))
        return [
            Arm(sequence, model, f"{prefix}-{name}" if prefix else name)
            for model, name in model_names(self.settings.training.models).items()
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
            return self.pool.trainable[self.pool.trainable.row.isin(rows.row)]
        return rows

    def test_rows(self, sequence: str) -> pd.DataFrame:
        """A row per test case, however many repeats tested it."""
        units = self.units[self.units.sequence == sequence]
        tested = np.column_stack([fold.parts[units.index] == "test" for fold in self.folds])
        return units.assign(fold=tested.argmax(axis=1) + 1, voters=list(tested))[tested.any(axis=1)]

    def tasks(self, arm: Arm, checkpoints: Path | None) -> list[Task]:
        return [self.final_task(arm, fold, self.settings, checkpoints) for fold in self.folds]

    def can_choose_epoch(self, arm: Arm, fold: Fold) -> bool:
        """The loss of a patient or two rises by chance while the network is still learning."""
        groups = self.validation_groups(arm, fold)
        return bool(groups.sum() >= FEWEST_TO_CHOOSE and groups.min() > 1)

    def weighs_classes_alike(self, arm: Arm) -> bool:
        """Whether the network's answers do: calibration would restore the classes' real shares."""
        fewest = min(self.validation_groups(arm, fold).min() for fold in self.folds)
        is_calibrated = self.settings.evaluation.calibrate and fewest >= MIN_GROUPS
        return self.settings.training.weighting == "balanced" and not is_calibrated

    def validation_groups(self, arm: Arm, fold: Fold) -> pd.Series:
        """How many, by class."""
        return self.rows(arm, fold, "validation").groupby("label").group.nunique()

    def final_task(
        self, arm: Arm, fold: Fold, settings: Settings, checkpoints: Path | None
    ) -> Task:
        """The task whose network is tested and saved."""
        if not self.can_choose_epoch(arm, fold):
            training = settings.training.model_copy(update={"keep": "last", "patience": None})
            settings = settings.model_copy(update={"training": training})
        return self.task(arm, fold, settings, checkpoints)

    def blueprint(self, arm: Arm, settings: Settings) -> Blueprint:
        classes, own = self.prepared.cohort.classes, self.own.get(arm.model)
        masks = self._every_fold_has_masks[arm.sequence]
        return _blueprint(arm.model, settings.training, classes, self.pool, own, masks=masks)

    @cached_property
    def lesion_free(self) -> str | None:
        return lesion_free_class(self.prepared.cohort.table)

    @cached_property
    def _every_fold_has_masks(self) -> dict[str, bool]:
        """Among its training cases, by sequence. All folds of a model outline, or none."""
        return {
            str(sequence): all((f.rows(units, "train").lesion_slot >= 0).any() for f in self.folds)
            for sequence, units in self.units.groupby("sequence")
        }

    def task(self, arm: Arm, fold: Fold, settings: Settings, checkpoints: Path | None) -> Task:
        """`settings` may differ from the design's in how a model is trained."""
        parts = {part: self.rows(arm, fold, part) for part in PARTS}
        if settings.split.by == "group":
            refuse_leaks(**parts)
        classes, training = self.prepared.cohort.classes, settings.training
        architecture = architecture_of(arm.model)
        views = settings.augmentation.views or architecture.views
        if views == "auto":
            views = architecture.views or _USUAL_VIEWS
        balanced = training.weighting == "balanced"
        train, validation = (
            Cases.of(
                parts[part], self.pool, classes, balanced=balanced, lesion_free=self.lesion_free
            )
            for part in PARTS[:2]
        )
        blueprint = self.blueprint(arm, settings)
        return Task(
            blueprint,
            training,
            settings.augmentation.model_copy(update={"views": views}),
            settings.pool.data_seed,
            fold.number,
            self.pool.images,
            train,
            validation,
            checkpoints,
            self.pool.masks if blueprint.outlines else None,
            self.prepared.workspace.local("features"),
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


def model_names(models: Sequence[str]) -> dict[str, str]:
    """A user's model goes by its file, and by its function too where that would be ambiguous."""
    stems = Counter(short_name(model).lower() for model in models if is_own(model))
    names = {}
    for model in models:
        names[model] = model
        if is_own(model):
            stem = short_name(model).lower()
            names[model] = short_name(model, with_function=stems[stem] > 1 or stem in _TAKEN_NAMES)
    if len({name.lower() for name in names.values()}) < len(names):
        raise InputError(f"Two of the models {', '.join(models)} have one name. Rename a file.")
    return names


def check_models(settings: Settings) -> None:
    """What can be refused before any image is read."""
    for model in settings.training.models:
        model_digest(model)
    model_names(settings.training.models)


def lay_out(
    prepared: Prepared, pool_folder: Path | None = None, notify: Notifier = SILENT
) -> Design:
    """All that can go wrong with the data, the split, the weights or a user's model does here."""
    settings, classes = prepared.settings, prepared.cohort.classes
    pool = pool_of(prepared, pool_folder)
    units = pool.trainable if settings.split.copies_in == "all" else pool.originals
    folds = plan_folds(units, settings.split, settings.training.seed)
    if all(map(is_own, settings.training.models)):
        cores.share_each_operation()
    own = {}
    for model in settings.training.models:
        if source := architecture_of(model).weights:
            fetch(source, notify)
        if is_own(model):
            from tumorlab.models.own_checks import examine

            untried = _blueprint(model, settings.training, classes, pool, read_own(model))
            own[model] = examine(untried, model)
    return Design(prepared, pool, units, folds, own)


def _blueprint(
    model: str,
    training: TrainingSettings,
    classes: Sequence[str],
    pool: Pool,
    own: OwnModel | None,
    *,
    masks: bool = False,
) -> Blueprint:
    shape = len(classes), pool.images.size, pool.images.channels
    if own:
        return Blueprint(short_name(model), *shape, 0, "float32", own)
    architecture = architecture_of(model)
    blocks = training.trainable_blocks if architecture.fine_tunes else 0
    precision = choose_precision(training.precision, architecture.on_processor)
    masks, whole_scans = masks and architecture.learns_from_masks, pool.layout is not None
    components = _COMPONENTS_OF_SLICES if masks else 0
    if whole_scans:
        components = _COMPONENTS_OF_SCANS
    return Blueprint(model, *shape, blocks, precision, None, masks, whole_scans, components)
