"""Test predictions, by image or by patient."""

from dataclasses import dataclass, fields

import numpy as np

from tumorlab.evaluation.calibration import decide


@dataclass(frozen=True)
class Scored:
    """Test predictions, a row per image."""

    labels: np.ndarray  # class index; with two classes, 1 is the disease
    probabilities: np.ndarray  # (rows, classes)
    predicted: np.ndarray  # may come from a threshold other than 0.5
    groups: np.ndarray  # rows of one group are not independent of each other
    folds: np.ndarray

    def __post_init__(self) -> None:
        if len({len(getattr(self, field.name)) for field in fields(self)}) > 1:
            raise ValueError("Every array of predictions must have one row per image.")
        if not np.isfinite(self.probabilities).all():
            raise ValueError("Some predicted probabilities are not finite numbers.")

    def take(self, rows: np.ndarray | list[int] | slice) -> "Scored":
        """The rows that an index or a mask selects."""
        return Scored(*(getattr(self, field.name)[rows] for field in fields(self)))


def codes(names: np.ndarray) -> np.ndarray:
    """Each name's place among the sorted distinct names."""
    return np.unique(names, return_inverse=True)[1]


def by_patient(
    scored: Scored, patients: np.ndarray, thresholds: np.ndarray | None = None
) -> Scored:
    """A row per patient, with the mean of the slices' probabilities and of their thresholds.

    With two classes a patient has the disease if any slice has it. With more, a patient's class
    is that of most slices, and the first of equals. Where the patient is "", the group stands in.
    """
    patients = np.asarray(patients)
    known = codes(patients)
    patient = codes(np.where(patients == "", len(known) + codes(scored.groups), known))
    _, first, slices = np.unique(patient, return_index=True, return_counts=True)

    def means(columns: np.ndarray) -> np.ndarray:
        return np.stack([np.bincount(patient, column) / slices for column in columns.T], axis=1)

    classes = scored.probabilities.shape[1]
    shares = means(np.eye(classes)[scored.labels])
    probabilities = means(scored.probabilities)
    threshold = 0.5 if thresholds is None else np.bincount(patient, thresholds) / slices
    return Scored(
        labels=(shares[:, 1] > 0).astype(int) if classes == 2 else shares.argmax(axis=1),
        probabilities=probabilities,
        predicted=decide(probabilities, threshold),
        groups=scored.groups[first],
        folds=scored.folds[first],
    )
