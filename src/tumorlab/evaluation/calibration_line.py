"""How well test predictions are calibrated: the slope and intercept on the logit scale."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, stdtrit

from tumorlab.evaluation.calibration import SMALLEST_PROBABILITY, log_probabilities
from tumorlab.evaluation.estimate import TAIL, Estimate


def calibration_line(
    labels: np.ndarray, probabilities: np.ndarray, group: np.ndarray
) -> tuple[Estimate | None, Estimate | None]:
    """The slope (ideally 1), and the intercept with the slope held at 1 (ideally 0).

    Both need two groups of each class. The slope also needs the classes to overlap.
    """
    if min(len(np.unique(group[labels == label])) for label in (0, 1)) < 2:
        return None, None
    logs = log_probabilities(probabilities)
    logits = logs[:, 1] - logs[:, 0]
    shift = brentq(lambda value: (expit(logits + value) - labels).sum(), -60, 60)
    intercept: Estimate | None
    intercept = _last_coefficient(np.ones((len(labels), 1)), labels, group, logits + shift, shift)
    if intercept.high - shift > -np.log(SMALLEST_PROBABILITY):
        intercept = None  # the outputs are so saturated that any shift fits them

    healthy, diseased = logits[labels == 0], logits[labels == 1]
    if healthy.max() <= diseased.min() or diseased.max() <= healthy.min():
        return None, intercept
    scale = logits.std()
    design = np.c_[np.ones(len(labels)), (logits - logits.mean()) / scale]
    fitted = _logistic_fit(design, labels)
    slope = _last_coefficient(design, labels, group, design @ fitted, fitted[1])
    return Estimate(slope.value / scale, slope.low / scale, slope.high / scale), intercept


def _logistic_fit(design: np.ndarray, labels: np.ndarray) -> np.ndarray:
    from sklearn.linear_model import LogisticRegression

    unpenalised = LogisticRegression(alpha=0, fit_intercept=False, solver="newton-cg", tol=1e-10)
    return unpenalised.fit(design, labels).coef_[0]


def _last_coefficient(
    design: np.ndarray, labels: np.ndarray, group: np.ndarray, fitted: np.ndarray, value: float
) -> Estimate:
    """A sandwich interval by group, with each group's residual corrected for its leverage."""
    chances = expit(fitted)
    weights = np.maximum(chances * (1 - chances), 1e-12)
    direction = design @ np.linalg.pinv(design.T * weights @ design)[-1]
    influence = np.bincount(group, direction * (labels - chances))
    model_variance = np.bincount(group, weights * direction**2)
    leverage = model_variance / model_variance.sum()
    variance = ((influence / np.maximum(1 - leverage, 0.2)) ** 2).sum()
    freedom = max(1 / (leverage**2).sum() - 1, 1)
    margin = stdtrit(freedom, 1 - TAIL) * np.sqrt(max(variance, model_variance.sum()))
    return Estimate(value, value - margin, value + margin)
