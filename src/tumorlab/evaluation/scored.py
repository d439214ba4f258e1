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

    def take(self, rows: np.ndarray | list[int] | slice) -> Scored:
        """The rows that an index or a mask selects."""
        return Scored(*(getattr(self, field.name)[rows] for field in fields(self)))


def codes(names: np.ndarray) -> np.ndarray:
    """Each name's place among the sorted distinct names."""
    return np.unique(names, return_inverse=True)[1]


def has_mixed_patients(labels: np.ndarray, patients: np.ndarray) -> bool:
    """Whether labels belong to slices, so that some patient has slices of two classes."""
    return len(set(zip(patients, labels, strict=True))) > len(set(patients))


def by_patient(
    scored: Scored, patients: np.ndarray, thresholds: np.ndarray, healthy: int | None
) -> Scored:
    """A row per patient, in sorted order.

    Where all of a patient's slices carry the patient's label, the answer is their mean. Where
    labels belong to slices, one diseased slice makes a diseased patient, in label and answer alike.
    """
    patient = codes(patients)
    members = np.split(np.argsort(patient, kind="stable"), np.cumsum(np.bincount(patient))[:-1])
    mixed = has_mixed_patients(scored.labels, patients)
    answers = [
        most_suspicious(scored.probabilities[rows], scored.predicted[rows], healthy)
        if mixed
        else mean_answer(scored.probabilities[rows], thresholds[rows])
        for rows in members
    ]
    first = [rows[0] for rows in members]
    return Scored(
        labels=np.array([_patient_class(scored.labels[rows], healthy) for rows in members]),
        probabilities=np.array([probabilities for probabilities, _ in answers]),
        predicted=np.array([predicted for _, predicted in answers]),
        groups=scored.groups[first],
        folds=scored.folds[first],
    )


def mean_answer(probabilities: np.ndarray, thresholds: np.ndarray) -> tuple[np.ndarray, int]:
    """The slices' mean probabilities, and the class that they give at the mean threshold."""
    mean = probabilities.mean(axis=0)
    return mean, int(decide(mean[None], thresholds.mean())[0])


def most_suspicious(
    probabilities: np.ndarray, predicted: np.ndarray, healthy: int | None
) -> tuple[np.ndarray, int]:
    """The patient's class by the slices' own answers, with the probabilities of the slice that
    speaks most for it or, if it is the healthy class, least."""
    answer = _patient_class(predicted, healthy)
    support = probabilities[:, answer]
    return probabilities[support.argmin() if answer == healthy else support.argmax()], answer


def _patient_class(classes: np.ndarray, healthy: int | None) -> int:
    """The commonest disease among the slices, and the first of equals. Healthy only if all are."""
    diseases = classes[classes != healthy]
    return int(np.bincount(diseases if len(diseases) else classes).argmax())
