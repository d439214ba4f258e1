"""The area under the ROC curve, with DeLong's variance summed by group."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import betainc, ndtr, ndtri, owens_t, stdtrit

from tumorlab.evaluation.estimate import TAIL, Estimate, Z, variance_ratio, visible_variance
from tumorlab.evaluation.scored import Scored

ALL = slice(None)
EDGE = 1e-9


@dataclass(frozen=True)
class Curve:
    """One class against the rest."""

    area: float
    influence: np.ndarray  # how far each group pulls the area
    sizes: np.ndarray  # Kish's effective number of groups with members, and with others
    visible: np.ndarray  # the share of either side's variance that shows in the influences


def class_scores(scored: Scored) -> np.ndarray:
    """What ranks the images, a column per class. Two classes share one ranking."""
    scores = scored.probabilities
    return np.c_[-scores[:, 1], scores[:, 1]] if scores.shape[1] == 2 else scores


def placements(members: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """For each image, the share of the other side that it is rightly ordered against."""
    placed = np.empty(len(scores))
    placed[members] = _share_below(scores[members], scores[~members])
    placed[~members] = 1 - _share_below(scores[~members], scores[members])
    return placed


def class_curves(
    scored: Scored, labels: Iterable[int], group: np.ndarray, rows: np.ndarray | slice = ALL
) -> list[Curve | None]:
    """A curve per class on `rows`, or None where the class or the rest has no images."""
    scores = class_scores(scored)[rows]
    groups = group.max(initial=-1) + 1
    return [
        _curve(scored.labels[rows] == label, scores[:, label], group[rows], groups)
        for label in labels
    ]


def _curve(members: np.ndarray, scores: np.ndarray, group: np.ndarray, groups: int) -> Curve | None:
    if members.all() or not members.any():
        return None
    placed = placements(members, scores)
    area = float(placed[members].mean())
    influence, sizes, visible = [], [], []
    for side in (members, ~members):
        owner = group[side]
        influence.append(np.bincount(owner, placed[side] - area, groups) / len(owner))
        weights = np.bincount(owner) / len(owner)
        sizes.append(1 / (weights @ weights))
        visible.append(visible_variance(weights) * sizes[-1])
    return Curve(area, influence[0] + influence[1], np.array(sizes), np.array(visible))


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
    seen_members, seen_others = np.array([one.visible for one in defined]).T
    expected = weights @ (
        seen_members * (spread + (others - 2) * shared)
        + seen_others * (spread + (members - 2) * shared)
    )
    influence = np.mean([one.influence for one in defined], axis=0)
    groups = 4 / (per_group + 2 * per_pair)
    accuracy = ndtr(ndtri(area) / np.sqrt(2))  # of normal scores with this area
    evidence = accuracy * (1 - accuracy) * groups
    # The variance is itself an estimate, and rests on the few groups where the classes overlap.
    freedom = 4 + 3 * evidence * np.mean(np.minimum(seen_members, seen_others))
    observed = influence @ influence * (stdtrit(freedom, 1 - TAIL) / Z) ** 2
    ratio = variance_ratio(observed, expected, evidence)

    perfect = _limit_at_separation(members / ratio, others / ratio, min(classes, 2))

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
        limit = clipped if excess(clipped) <= 0 else brentq(excess, EDGE, clipped, xtol=1e-8)
        return min(limit, perfect)  # the beta distribution makes a perfect score too rare

    return Estimate(area, lower_limit(area), 1 - lower_limit(1 - area))


def _limit_at_separation(members: np.ndarray, others: np.ndarray, counted: int) -> float:
    """The true area at which normal scores would be perfectly ordered in 2.5% of cohorts."""
    highest_other = ndtri(((np.arange(200) + 0.5) / 200)[:, None] ** (1 / others))

    def excess(distance: float) -> float:
        chances = (ndtr(distance - highest_other) ** members).mean(axis=0)
        return chances.prod() ** (1 / counted) - TAIL

    return float(ndtr(brentq(excess, -10, 20, xtol=1e-8) / np.sqrt(2)))


def _share_below(scores: np.ndarray, others: np.ndarray) -> np.ndarray:
    ordered = np.sort(others)
    below = np.searchsorted(ordered, scores, "left") + np.searchsorted(ordered, scores, "right")
    return below / (2 * len(others))


def _shared_variance(area: float) -> float:
    """The covariance of two comparisons that share an image, for normal scores of equal spread."""
    return max(0.0, area * (1 - area) - 2 * owens_t(ndtri(area), 3**-0.5))
