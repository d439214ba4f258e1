"""Metrics that are shares of images, with intervals from an effective number of images.

Counts come as arrays of (groups, columns). Each column is one share, such as a class's recall,
and the metric is the mean over columns.
"""

import numpy as np
from scipy.special import betaincinv

from tumorlab.evaluation.estimate import TAIL, Estimate, Z, variance_ratio, visible_variance

FEW_GROUPS = 5


def share_influence(hits: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """How far each group pulls the mean of the shares."""
    sizes = totals.sum(axis=0)
    return ((hits - totals * hits.sum(axis=0) / sizes) / sizes).mean(axis=1)


def mean_share(hits: np.ndarray, totals: np.ndarray, prior: float = 1.0) -> Estimate | None:
    """The mean of the columns' shares, or None if one of them is a share of nothing."""
    sizes = totals.sum(axis=0)
    if not sizes.size or not sizes.all():
        return None
    value = float((hits.sum(axis=0) / sizes).mean())
    weights = totals / sizes
    groups = len(sizes) ** 2 / (weights**2).sum()  # Kish's effective number
    visible = visible_variance(weights).sum() / len(sizes) ** 2
    spread = value * (1 - value)
    observed = (share_influence(hits, totals) ** 2).sum()
    ratio = variance_ratio(observed, spread * visible, spread * groups, prior)
    count = groups / max(ratio, 1e-9)
    low, high = _lower_limit(value, count), 1 - _lower_limit(1 - value, count)
    # A class of very few groups may look perfect, and the others must not vouch for it.
    for column in np.flatnonzero((totals > 0).sum(axis=0) <= FEW_GROUPS):
        if len(sizes) > 1 and (own := mean_share(hits[:, [column]], totals[:, [column]])):
            low = min(low, value - (own.value - own.low) / len(sizes))
            high = max(high, value + (own.high - own.value) / len(sizes))
    return Estimate(value, low, high)


def f1_score(found: np.ndarray, actual: np.ndarray, called: np.ndarray) -> Estimate | None:
    """The mean F1 of the columns, from true positives, true members and predicted members."""
    if found.shape[1] != 1:
        return mean_share(2 * found, actual + called)
    # One class's F1 rises with a true share: that of the hits among all that are not negatives.
    overlap = mean_share(found, actual + called - found)
    if overlap is None:
        return None
    return Estimate(*(2 * x / (1 + x) for x in (overlap.value, overlap.low, overlap.high)))


def brier_score(
    labels: np.ndarray, probabilities: np.ndarray, group: np.ndarray
) -> Estimate | None:
    """The mean squared error: 0 to 1 for two classes, 0 to 2 for more, as in scikit-learn."""
    if not len(labels):
        return None
    classes = probabilities.shape[1]
    losses = np.minimum(((probabilities - np.eye(classes)[labels]) ** 2).sum(axis=1) / 2, 1)
    mean = losses.mean()
    # Losses between 0 and 1 vary less than hits do. But a small mean rests on rare, large losses
    # that the sample may lack, so the prior rises to that of hits as the mean falls to zero.
    prior = max(losses.var() / max(mean * (1 - mean), 1e-15), 1 - 2 * np.sqrt(mean))
    half = mean_share(np.bincount(group, losses)[:, None], np.bincount(group)[:, None], prior)
    if half is None or classes == 2:
        return half
    return Estimate(2 * half.value, 2 * half.low, 2 * half.high)


def predictive_value(called: np.ndarray, totals: np.ndarray, prevalence: float) -> Estimate | None:
    """The chance that a call is right, where its class has the given prevalence.

    Column 0 counts the calls among members of that class, and column 1 among the others.
    """
    columns = [(called[:, [column]], totals[:, [column]]) for column in (0, 1)]
    right, wrong = (mean_share(*column) for column in columns)
    if right is None or wrong is None or not called.any():
        return None
    # The two rates are correlated when groups hold images of both classes.
    first, second = (share_influence(*column) for column in columns)
    correlation = first @ second / max(np.linalg.norm(first) * np.linalg.norm(second), 1e-15)

    def chance(right_rate: float, wrong_rate: float) -> float:
        return prevalence * right_rate / (prevalence * right_rate + (1 - prevalence) * wrong_rate)

    return Estimate(
        chance(right.value, wrong.value),
        chance(_lowest_ratio(right, wrong, correlation), 1),
        chance(1, _lowest_ratio(wrong, right, correlation)),
    )


def _lowest_ratio(top: Estimate, bottom: Estimate, correlation: float) -> float:
    """The ratio's lower limit, recovered from the two intervals (Donner and Zou's MOVER)."""
    down, up = top.value - top.low, bottom.high - bottom.value
    constant = top.value**2 - down**2
    if constant <= 0:
        return 0.0
    linear = top.value * bottom.value - correlation * down * up
    square = bottom.value**2 - up**2
    return float(constant / (linear + np.sqrt(max(linear**2 - square * constant, 0))))


def _lower_limit(share: float, count: float) -> float:
    """Wilson's limit, widened where it is known to fall short."""
    if share <= 0:
        return 0.0
    hits = share * count
    wilson = (hits + Z**2 / 2 - Z * np.sqrt(hits * (1 - share) + Z**2 / 4)) / (count + Z**2)
    jeffreys = betaincinv(hits + 0.5, count - hits + 0.5, TAIL)  # lower when hits are few
    perfect = TAIL ** (1 / count)  # the exact limit if every image were a hit
    return float(max(0, min(wilson, jeffreys, perfect)))
