"""The area under the ROC curve, with DeLong's variance summed by group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, ndtri, owens_t

from tumorlab.evaluation.estimate import TAIL, Estimate, variance_ratio
from tumorlab.evaluation.scored import Scored

ALL = slice(None)
EDGE = 1e-9


@dataclass(frozen=True)
class Curve:
    """One class against the rest."""

    area: float
    influence: np.ndarray  # how far each group pulls the area
    sizes: tuple[float, float]  # Kish's effective number of groups with members, and with others


def class_curves(
    scored: Scored, labels: Iterable[int], group: np.ndarray, rows: np.ndarray | slice = ALL
) -> list[Curve | None]:
    """A curve per class on `rows`, or None where the class or the rest has no images."""
    scores = scored.probabilities[rows]
    if scores.shape[1] == 2:
        scores = np.c_[-scores[:, 1], scores[:, 1]]  # one ranking, however the columns round
    groups = group.max(initial=-1) + 1
    return [
        _curve(scored.labels[rows] == label, scores[:, label], group[rows], groups)
        for label in labels
    ]


def _curve(members: np.ndarray, scores: np.ndarray, group: np.ndarray, groups: int) -> Curve | None:
    if members.all() or not members.any():
        return None
    inside, outside = scores[members], scores[~members]
    placements = (_share_below(inside, outside), 1 - _share_below(outside, inside))
    area = float(placements[0].mean())
    influence, sizes = [], []
    for placed, owner in zip(placements, (group[members], group[~members]), strict=True):
        influence.append(np.bincount(owner, placed - area, groups) / len(owner))
        sizes.append(len(owner) ** 2 / float((np.bincount(owner) ** 2).sum()))
    return Curve(area, influence[0] + influence[1], (sizes[0], sizes[1]))


def mean_area(curves: Sequence[Curve | None], classes: int = 1) -> Estimate | None:
    """The mean area of curves from several folds, several `classes`, or both.

    The interval holds every true area under which the observed one is not in a 2.5% tail. The
    observed area is taken to follow a beta distribution, whose variance changes with the true area
    as it does for normal scores, and whose scale comes from the groups' influences.
    """
    defined = [one for one in curves if one is not None]
    if not defined or len(defined) < len(curves):
        return None
    area = float(np.mean([one.area for one in defined]))
    members, others = np.array([one.sizes for one in defined]).T
    # A misordered pair of images lowers the curves of both their classes.
    weights = min(classes, 2) / len(defined) ** 2 / (members * others)
    per_pair, per_group = weights.sum(), weights @ (members + others - 2)

    spread, shared = area * (1 - area), _shared_variance(area)
    expected = weights @ (
        (1 - 1 / members) * (spread + (others - 2) * shared)
        + (1 - 1 / others) * (spread + (members - 2) * shared)
    )
    influence = np.mean([one.influence for one in defined], axis=0)
    groups = 4 / (per_group + 2 * per_pair)
    ratio = variance_ratio(influence @ influence, expected, spread * groups)

    def lower_limit(seen: float) -> float:
        # Half a pair from the ends, where a continuous distribution has no mass.
        step = min(per_pair / 2, 0.25)
        clipped = min(seen, 1 - step)

        def excess(true: float) -> float:
            relative = per_pair + per_group * _shared_variance(true) / (true * (1 - true))
            size = max(1 / (ratio * relative) - 1, 1e-3)
            return betainc(size * (1 - true), size * true, 1 - clipped) - TAIL

        if seen <= step or excess(EDGE) >= 0:
            return 0.0
        return clipped if excess(clipped) <= 0 else brentq(excess, EDGE, clipped, xtol=1e-8)

    return Estimate(area, lower_limit(area), 1 - lower_limit(1 - area))


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return below / (2 * len(others))


def _shared_variance(area: float) -> float:
    """The covariance of two comparisons that share an image, for normal scores of equal spread."""
    return max(0.0, area * (1 - area) - 2 * owens_t(ndtri(area), 3**-0.5))
