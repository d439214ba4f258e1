"""Calibration and the decision threshold, fitted on validation images and stored in a model."""

import math
from dataclasses import dataclass, replace

import numpy as np

MIN_GROUPS = 5  # of each class
MAX_SLOPE = 10.0  # a steeper one would magnify the network's rounding errors
SMALLEST_PROBABILITY = 1e-12
# Of the prior on the slope's logarithm and on each class's shift. Chosen on validation cases.
_PRIOR_SCALE, _PRIOR_FREEDOM = 0.5, 3


@dataclass(frozen=True)
class Calibration:
    """softmax(slope × log probabilities + intercepts). The default is the plain output."""

    slope: float = 1.0
    intercepts: tuple[float, ...] = ()  # per class; the first is 0
    threshold: float = 0.5  # on the calibrated probability of the disease
    notes: tuple[str, ...] = ()  # why the plain output or threshold was kept

    def __post_init__(self) -> None:
        # JSON gives lists back.
        object.__setattr__(self, "intercepts", tuple(self.intercepts))
        object.__setattr__(self, "notes", tuple(self.notes))

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        """Calibrated probabilities, (rows, classes) like the plain ones."""
        if not self.intercepts:
            return np.asarray(probabilities, dtype=float)
        logits = self.slope * log_probabilities(probabilities) + np.array(self.intercepts)
        return np.exp(_log_softmax(logits))


@dataclass(frozen=True)
class Reliability:
    """The points of a reliability plot, one per bin."""

    predicted: list[float]
    observed: list[float]
    images: list[int]


def log_probabilities(probabilities: np.ndarray) -> np.ndarray:
    """Logarithms that stay finite where the network's output is saturated."""
    return np.log(np.maximum(np.asarray(probabilities, dtype=float), SMALLEST_PROBABILITY))


def decide(probabilities: np.ndarray, threshold: float | np.ndarray) -> np.ndarray:
    """The disease from `threshold` upwards; with more than two classes, the likeliest."""
    if probabilities.shape[1] == 2:
        return (probabilities[:, 1] >= threshold).astype(int)
    return probabilities.argmax(axis=1)


def fit_calibration(
    labels: np.ndarray,
    probabilities: np.ndarray,
    groups: np.ndarray,
    *,
    calibrate: bool,
    sensitivity: float | None,
    balanced: bool = False,
) -> Calibration:
    """Fit what is asked for on validation rows, as far as there are enough of them. A `balanced`
    network was trained as if all classes were equally common."""
    classes = probabilities.shape[1]
    class_groups = np.array([len(set(groups[labels == label])) for label in range(classes)])
    fitted = (
        _fit_scaling(labels, probabilities, class_groups, balanced) if calibrate else Calibration()
    )
    if sensitivity is None:
        return fitted

    # With fewer groups even the lowest of them is too high a threshold, on average.
    needed = max(MIN_GROUPS, math.ceil(round(sensitivity / (1 - sensitivity), 6)))
    if classes > 2:
        note = "The likeliest class is predicted: a wanted sensitivity applies to two classes only."
    elif class_groups[1] < needed:
        note = (
            f"The threshold stays at 0.5: a sensitivity of {100 * sensitivity:g}% needs at least "
            f"{needed} validation groups with the disease."
        )
    else:
        scores = fitted.apply(probabilities)[:, 1]
        return replace(fitted, threshold=_threshold(labels, scores, class_groups[1], sensitivity))
    return replace(fitted, notes=(*fitted.notes, note))


def reliability(labels: np.ndarray, probabilities: np.ndarray) -> Reliability:
    """Observed against predicted frequency, in up to ten bins of about equal counts.

    With two classes this is of the disease; with more, of the likeliest class being right.
    """
    if probabilities.shape[1] == 2:
        scores, hits = probabilities[:, 1], labels == 1
    else:
        scores, hits = probabilities.max(axis=1), labels == probabilities.argmax(axis=1)
    count = int(np.clip(len(scores) // 20, 3, 10))
    bins = np.searchsorted(np.quantile(scores, np.arange(1, count) / count), scores)
    members = [bins == index for index in np.unique(bins)]
    return Reliability(
        predicted=[float(scores[rows].mean()) for rows in members],
        observed=[float(hits[rows].mean()) for rows in members],
        images=[int(rows.sum()) for rows in members],
    )


def _log_softmax(logits: np.ndarray) -> np.ndarray:
    return logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)


def _fit_scaling(
    labels: np.ndarray, probabilities: np.ndarray, class_groups: np.ndarray, balanced: bool
) -> Calibration:
    """A few patients say little, so the fit is drawn towards the network's own answers. The prior's
    tails are heavy, so that they can still overrule it."""
    from scipy.optimize import minimize

    kept = "Probabilities are not calibrated: "
    if class_groups.min() < MIN_GROUPS:
        return Calibration(
            notes=(f"{kept}that needs at least {MIN_GROUPS} validation groups of each class.",)
        )

    logits, targets = log_probabilities(probabilities), np.eye(len(class_groups))[labels]
    shares = targets.mean(axis=0)
    if ((targets - shares) * logits).mean() < 1e-9:
        return Calibration(
            notes=(f"{kept}on validation images the output does not rise with the true class.",)
        )
    # All rows together count for as much as their groups.
    weight, offsets = class_groups.sum() / len(labels), np.log(shares) * balanced

    def loss(values: np.ndarray) -> tuple[float, np.ndarray]:
        slope = np.exp(values[0])
        scaled = slope * (logits + values[1:])
        logs = _log_softmax(scaled + offsets)
        errors = weight * (np.exp(logs) - targets)
        spread = _PRIOR_FREEDOM * _PRIOR_SCALE**2 + values**2
        prior = (_PRIOR_FREEDOM + 1) / 2 * np.log(spread).sum()
        gradient = np.r_[(errors * scaled).sum(), slope * errors.sum(axis=0)]
        gradient += (_PRIOR_FREEDOM + 1) * values / spread
        return prior - weight * (targets * logs).sum(), gradient

    bounds = [(None, np.log(MAX_SLOPE))] + [(None, None)] * len(shares)
    found = minimize(loss, np.zeros(len(bounds)), jac=True, bounds=bounds, tol=1e-12).x
    slope = float(np.exp(found[0]))
    intercepts = slope * found[1:] + offsets
    return Calibration(slope, tuple((intercepts - intercepts[0]).tolist()))


def _threshold(labels: np.ndarray, scores: np.ndarray, groups: int, sensitivity: float) -> float:
    # A new patient is one more draw beside the validation groups, so fewer may be missed here.
    may_miss = max(0.0, ((1 - sensitivity) * (groups + 1) - 1) / groups)
    diseased = np.sort(scores[labels == 1])
    lowest_found = diseased[int(round(may_miss * len(diseased), 6))]
    below = scores[scores < lowest_found]
    return float((lowest_found + below.max()) / 2 if len(below) else lowest_found)
