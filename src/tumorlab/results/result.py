"""One scored model, as it is kept in a folder. It names images and patients by hash alone."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import pandas as pd

from tumorlab.cohorts.classes import healthy_class
from tumorlab.common.errors import InputError
from tumorlab.common.files import read_json, write_json
from tumorlab.evaluation.scored import Scored, by_patient
from tumorlab.results.about import About

FORMAT = 2
RESULT_FILE = "result.json"
# Endings of results' names.
TUNED, WITH_CLINICAL, EXTERNAL = "-tuned", "-clinical", "-external"
# Where MLflow's packaging puts a `Classifier`'s files, inside a result's model/ folder.
CLASSIFIER = Path("data", "classifier")


@dataclass(frozen=True)
class Result:
    """`about` says how the figures came to be.

    `predictions` has a row per test case: image, variant, group, person, fold, threshold, label
    and predicted (class indices), objection (why `predict` would give no class), and p0, p1...
    Whole scans add key_slices and sequences. Masks add pointed and chance (of the explanation), and
    outlined, lesion_size, overlap (all in pixels) and voxel_ml, each NaN where unknown.
    `history` has a row per fold and epoch.
    """

    folder: Path
    about: About
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    history: pd.DataFrame

    @property
    def name(self) -> str:
        return self.about.name

    @property
    def classes(self) -> list[str]:
        return self.about.classes

    @property
    def marks(self) -> list[str]:
        """Words that must stand beside every figure of this result."""
        return self.about.marks

    @property
    def caveat(self) -> str:
        """A sentence that must stand beside every figure, or nothing."""
        if self.about.is_external and not self.about.has_patients:
            return "No patient IDs: several slices may be one patient's, or a training patient's."
        if not self.about.has_patients:
            return "No patient IDs: one patient's slices may be in both training and test."
        if (self.predictions.person == "").any():
            return "Some patient IDs are missing: those patients may be in both training and test."
        return ""

    @property
    def mean_history(self) -> pd.DataFrame:
        """By epoch. A fold that stopped stays at its last values, or its leaving would show."""
        by_fold = self.history.pivot(index="epoch", columns="fold")
        held = by_fold.ffill().T.groupby(level=0).mean().T
        return held.assign(seconds=by_fold.seconds.mean(axis="columns"))

    @property
    def validation_loss(self) -> float:
        """Of the kept epochs, as a mean over the folds."""
        kept = self.history[self.history.epoch == self.history.kept_epoch]
        return float(kept.validation_loss.mean())

    @property
    def title(self) -> str:
        return marked(self.name, self.marks)

    @property
    def scored(self) -> Scored:
        return scored_images(self.predictions)

    def write(self) -> None:
        write_json(self.folder / "metrics.json", self.metrics)
        known = self.predictions.astype(object).where(self.predictions.notna(), None)
        tables = {
            "predictions": known.to_dict("list"),
            "history": self.history.to_dict("list"),
        }
        content = {
            "format": FORMAT,
            "about": self.about.model_dump(mode="json"),
            "metrics": self.metrics,
        }
        write_json(self.folder / RESULT_FILE, content | tables)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            saved = read_json(folder / RESULT_FILE)
        except ValueError as error:
            raise InputError(f"{folder / RESULT_FILE} is damaged. Repeat its run.") from error
        if saved["format"] > FORMAT:
            raise InputError(f"{folder} was written by a later tumorlab. Upgrade to read it.")
        tables = pd.DataFrame(saved["predictions"]), pd.DataFrame(saved["history"])
        if saved["format"] == 1 and not saved["about"]["has_patients"]:
            # Format 1 let groups of copies stand in for unknown patients.
            tables[0]["person"] = ""
            saved["metrics"]["patient_level"] = None
        return cls(folder, About(**saved["about"]), saved["metrics"], *tables)


def marked(text: str, *marks: Iterable[str]) -> str:
    distinct = dict.fromkeys(chain(*marks))
    return f"{text} [{', '.join(distinct)}]" if distinct else text


def marks_first(text: str, marks: Iterable[str]) -> str:
    """For a name that a narrow column may cut short."""
    return f"{marked('', marks)} {text}".strip()


def with_caveats(caption: str, results: Iterable[Result]) -> str:
    return " ".join(filter(None, dict.fromkeys([caption, *(each.caveat for each in results)])))


def registry_name(name: str) -> str:
    """As a `models:/` URI can spell it."""
    return re.sub(r"[^\w.]+", "-", name.replace("+", "-plus-"))


def scored_images(predictions: pd.DataFrame) -> Scored:
    return Scored(
        labels=predictions.label.to_numpy(int),
        probabilities=predictions.filter(regex=r"^p\d+$").to_numpy(float),
        predicted=predictions.predicted.to_numpy(int),
        groups=predictions.group.to_numpy(str),
        folds=predictions.fold.to_numpy(int),
    )


def scored_patients(predictions: pd.DataFrame, classes: Sequence[str]) -> Scored:
    """A row per person, in sorted order. Images without a patient are left out."""
    predictions = predictions[predictions.person != ""]
    persons, thresholds = predictions.person.to_numpy(str), predictions.threshold.to_numpy(float)
    return by_patient(scored_images(predictions), persons, thresholds, healthy_class(classes))
