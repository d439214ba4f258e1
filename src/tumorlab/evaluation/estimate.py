"""What every metric shares: a value, its 95% interval, and each group's pull on it."""

from dataclasses import dataclass

import numpy as np

TAIL = 0.025
Z = 1.959963984540054  # the normal quantile that leaves TAIL above it
PRIOR_WEIGHT = 0.3


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def visible_variance(weights: np.ndarray) -> np.ndarray:
    """The expected sum of a weighted mean's squared influences, for unit variance, per column.

    A group pulls the mean towards itself, so its residual is smaller than its error.
    """
    return (weights**2 * (1 - 2 * weights + (weights**2).sum(axis=0))).sum(axis=0)


def variance_ratio(observed: float, expected: float, evidence: float, prior: float = 1.0) -> float:
    """A metric's variance, as a multiple of what it would be if each group were one image.

    `observed` is the sum of the groups' squared influences and `expected` its mean in that case.
    A few errors say little about how errors cluster, and a perfect score says nothing, so the
    ratio is drawn towards `prior`. `evidence` is about the number of whole groups that are wrong.
    """
    if expected < 1e-15:
        return prior
    return (evidence * observed / expected + PRIOR_WEIGHT * prior) / (evidence + PRIOR_WEIGHT)
