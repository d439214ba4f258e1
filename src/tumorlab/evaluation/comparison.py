"""Paired comparisons of models on the same test images."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr, stdtrit
from scipy.stats import binom

from tumorlab.evaluation.auc import class_curves
from tumorlab.evaluation.estimate import TAIL, Z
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
        adjusted = 0.0
        for rank, row in enumerate(sorted(tested, key=lambda row: row["p_value"])):
            adjusted = max(adjusted, min(1.0, (len(tested) - rank) * row["p_value"]))
            row["p_adjusted"] = adjusted
    return results


def _balanced_accuracy(
    first: Scored, second: Scored, group: np.ndarray, present: list[int]
) -> Difference:
    gained = (first.predicted == first.labels).astype(int) - (second.predicted == first.labels)
    members = [first.labels == label for label in present]
    gains = np.stack([np.bincount(group, gained * rows) for rows in members], axis=1)
    totals = np.stack([np.bincount(group, rows) for rows in members], axis=1)
    parts = (gains / totals.sum(axis=0)).mean(axis=1)
    weights = (totals / totals.sum(axis=0)).mean(axis=1)
    differing = parts[np.abs(parts) > NEGLIGIBLE]

    # As Bonett and Price do, add one imagined group in favour of each model. Its size is that of
    # the groups that differ, or of a whole group where none does.
    imagined = (differing @ differing + (weights**3).sum()) / (len(differing) + 1)
    margin = Z * np.sqrt((share_influence(gains, totals) ** 2).sum() + 2 * imagined)
    difference = float(differing.sum())
    return Difference(difference, _around(difference, margin), _swap_test(differing))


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


def _roc_auc(first: Scored, second: Scored, group: np.ndarray, present: list[int]) -> Difference:
    """DeLong's paired test, summed by group, with Welch's degrees of freedom over the classes."""
    ours, theirs = (
        [one for one in class_curves(scored, present, group) if one] for scored in (first, second)
    )
    pairs = list(zip(ours, theirs, strict=True))
    difference = float(np.mean([one.area - other.area for one, other in pairs]))
    sizes = np.array([one.sizes[0] for one in ours])
    if sizes.min() <= 1:
        return Difference(difference)
    influence = np.mean([one.influence - other.influence for one, other in pairs], axis=0)
    # Each group counts with the class that most of its images have.
    stratum = np.argmax([np.bincount(group, first.labels == label) for label in present], axis=0)
    variances = np.bincount(stratum, influence**2, len(present)) * sizes / (sizes - 1)

    # Two perfect models show no variance, yet a group that was not seen could tell them apart.
    unseen = 1 / (len(present) * sizes) ** 2 / ((np.abs(influence) > NEGLIGIBLE).sum() + 1)
    if variances.sum() < unseen.mean():
        variances = unseen / len(present)
    error = np.sqrt(variances.sum())
    freedom = max(1.0, variances.sum() ** 2 / (variances**2 / (sizes - 1)).sum())
    return Difference(
        difference,
        _around(difference, stdtrit(freedom, 1 - TAIL) * error),
        float(2 * stdtr(freedom, -abs(difference) / error)),
    )


def _around(difference: float, margin: float) -> list[float]:
    return [float(max(-1, difference - margin)), float(min(1, difference + margin))]
