"""Paired comparisons of models on the same test images."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtrit
from scipy.stats import binom, rankdata
from statsmodels.stats.multitest import multipletests

from tumorlab.evaluation.auc import class_curves, class_scores, placements
from tumorlab.evaluation.estimate import TAIL
from tumorlab.evaluation.scored import Scored, codes
from tumorlab.evaluation.shares import share_influence

MAX_EXACT_OUTCOMES = 2**16
RANDOM_SWAPS = 9_999
NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class Difference:
    difference: float | None = None
    interval: list[float] | None = None
    p_value: float | None = None


def compare(pairs: Mapping[tuple[str, str], tuple[Scored, Scored]]) -> list[dict[str, Any]]:
    """First minus second, for each pair and metric, with None for what is undefined.

    The two of a pair hold the same images in the same order. `p_adjusted` is Holm's correction
    over the pairs, for each metric on its own. The intervals are not adjusted.
    """
    tests = {"balanced_accuracy": _balanced_accuracy, "roc_auc": _roc_auc}
    results: list[dict[str, Any]] = []
    for (first_name, second_name), (first, second) in pairs.items():
        if not np.array_equal(first.labels, second.labels):
            raise ValueError(f"{first_name} and {second_name} do not hold the same test images.")
        group = codes(first.groups)
        present = np.unique(first.labels).tolist()
        for metric, test in tests.items():
            found = test(first, second, group, present) if len(present) > 1 else Difference()
            results.append(
                {"first": first_name, "second": second_name, "metric": metric}
                | vars(found)
                | {"p_adjusted": None, "rows": len(group), "groups": len(np.unique(group))}
            )
    for metric in tests:
        tested = [row for row in results if row["metric"] == metric and row["p_value"] is not None]
        if tested:
            adjusted = multipletests([row["p_value"] for row in tested], method="holm")[1]
            for row, p_value in zip(tested, adjusted, strict=True):
                row["p_adjusted"] = float(p_value)
    return results


def _balanced_accuracy(
    first: Scored, second: Scored, group: np.ndarray, present: list[int]
) -> Difference:
    gained = (first.predicted == first.labels).astype(int) - (second.predicted == first.labels)
    members = [first.labels == label for label in present]
    gains = np.stack([np.bincount(group, gained * rows) for rows in members], axis=1)
    totals = np.stack([np.bincount(group, rows) for rows in members], axis=1)
    parts = (gains / totals.sum(axis=0)).mean(axis=1)
    return _difference(parts, share_influence(gains, totals), totals)


def _roc_auc(first: Scored, second: Scored, group: np.ndarray, present: list[int]) -> Difference:
    # On a common scale of ranks, the difference in area is a sum of parts, and swapping the models
    # in one image only turns that image's part round (Bandos, Rockette and Gur).
    ranks = np.concatenate([rankdata(class_scores(one), axis=0) for one in (first, second)])
    parts = np.zeros(len(group))
    for label in present:
        members = first.labels == label
        ours, theirs = placements(np.tile(members, 2), ranks[:, label]).reshape(2, -1)
        parts += (ours - theirs) / np.where(members, members.sum(), (~members).sum())
    pulls = [
        np.mean([one.influence for one in class_curves(scored, present, group) if one], axis=0)
        for scored in (first, second)
    ]
    totals = np.stack([np.bincount(group, first.labels == label) for label in present], axis=1)
    return _difference(np.bincount(group, parts) / len(present), pulls[0] - pulls[1], totals)


def _difference(parts: np.ndarray, influence: np.ndarray, totals: np.ndarray) -> Difference:
    """From each group's part of the difference, its pull on it, and its images by class."""
    difference = float(parts.sum().round(14))
    differing = parts[np.abs(parts) > NEGLIGIBLE]
    weights = (totals / totals.sum(axis=0)).mean(axis=1)
    # As Bonett and Price do, add one imagined group in favour of each model. Its size is that of
    # the groups that differ, or of a whole group where none does.
    imagined = (differing @ differing + (weights**3).sum()) / (len(differing) + 1)
    freedom = max(1.0, 1 / (weights @ weights) - totals.shape[1])
    margin = float(stdtrit(freedom, 1 - TAIL) * np.sqrt(influence @ influence + 2 * imagined))
    interval = [max(-1.0, difference - margin), min(1.0, difference + margin)]
    return Difference(difference, interval, _swap_test(differing))


def _swap_test(parts: np.ndarray) -> float:
    """The chance of so large a sum if the two models were swapped in groups chosen at random."""
    sizes, counts = np.unique(np.abs(parts).round(14), return_counts=True)
    observed = abs(parts.sum()) - 1e-9
    if np.log(counts + 1).sum() <= np.log(MAX_EXACT_OUTCOMES) + 1e-9:
        sums, chances = np.zeros(1), np.ones(1)
        for size, count in zip(sizes, counts, strict=True):
            kept = np.arange(count + 1)
            sums = np.add.outer(sums, size * (2 * kept - count)).ravel()
            chances = np.outer(chances, binom.pmf(kept, count, 0.5)).ravel()
        return min(1.0, float(chances[np.abs(sums) >= observed].sum()))
    random = np.random.default_rng(0)
    sums = np.zeros(RANDOM_SWAPS)
    for size, count in zip(sizes, counts, strict=True):
        sums += size * (2 * random.binomial(count, 0.5, RANDOM_SWAPS) - count)
    return float(((np.abs(sums) >= observed).sum() + 1) / (RANDOM_SWAPS + 1))
