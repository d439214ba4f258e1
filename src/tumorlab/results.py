"""One scored model, as it is kept in a folder. It names images and patients by hash alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, Self

import pandas as pd

from tumorlab.errors import InputError
from tumorlab.evaluation.scored import Scored, by_patient
from tumorlab.files import read_json, write_json

FORMAT = 1
RESULT_FILE = "result.json"
# Where MLflow's packaging puts a `Classifier`'s files, inside a result's model/ folder.
CLASSIFIER = Path("data", "classifier")


@dataclass(frozen=True)
class Result:
    """`about` says how the figures came to be.

    `predictions` has a row per test image: image, variant, group, person, fold, threshold, label
    and predicted (class indices), and p0, p1... `history` has a row per fold and epoch.
    """

    folder: Path
    about: dict[str, Any]
    metrics: dict[str, Any]
    predictions: pd.DataFrame
    history: pd.DataFrame

    @property
    def name(self) -> str:
        return self.about["name"]

    @property
    def classes(self) -> list[str]:
        return self.about["classes"]

    @property
    def marks(self) -> list[str]:
        """Words that must stand beside every figure of this result."""
        return self.about["marks"]

    @property
    def title(self) -> str:
        return marked(self.name, self.marks)

    @property
    def scored(self) -> Scored:
        return scored_images(self.predictions)

    def write(self) -> None:
        write_json(self.folder / "metrics.json", self.metrics)
        tables = {
            "predictions": self.predictions.to_dict("list"),
            "history": self.history.to_dict("list"),
        }
        content = {"format": FORMAT, "about": self.about, "metrics": self.metrics}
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
        return cls(folder, saved["about"], saved["metrics"], *tables)


def marked(text: str, *marks: Iterable[str]) -> str:
    distinct = dict.fromkeys(chain(*marks))
    return f"{text} [{', '.join(distinct)}]" if distinct else text


def scored_images(predictions: pd.DataFrame) -> Scored:
    return Scored(
        labels=predictions.label.to_numpy(int),
        probabilities=predictions.filter(regex=r"^p\d+$").to_numpy(float),
        predicted=predictions.predicted.to_numpy(int),
        groups=predictions.group.to_numpy(str),
        folds=predictions.fold.to_numpy(int),
    )


def scored_patients(predictions: pd.DataFrame) -> Scored:
    """A row per person, in sorted order."""
    persons, thresholds = predictions.person.to_numpy(str), predictions.threshold.to_numpy(float)
    return by_patient(scored_images(predictions), persons, thresholds)
