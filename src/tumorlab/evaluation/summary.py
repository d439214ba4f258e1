"""Every metric of a set of test predictions, each with a 95% interval that respects groups."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tumorlab.evaluation.auc import Curve, class_curves, mean_area
from tumorlab.evaluation.calibration_line import calibration_line
from tumorlab.evaluation.estimate import Estimate
from tumorlab.evaluation.scored import Scored, codes
from tumorlab.evaluation.shares import brier_score, f1_score, mean_share, predictive_value


def summarise(scored: Scored, classes: Sequence[str], prevalence: float | None) -> dict[str, Any]:
    """The metrics in a form that JSON can hold, with None for what is undefined.

    With two classes they describe the disease. With more, they are means over the classes that
    have test images.
    """
    count = len(classes)
    group = codes(scored.groups)
    confusions = np.zeros((group.max(initial=-1) + 1, count, count), dtype=int)
    np.add.at(confusions, (group, scored.labels, scored.predicted), 1)
    confusion = confusions.sum(axis=0)
    images = confusion.sum(axis=1)
    present = np.flatnonzero(images).tolist()
    reported = [1] if count == 2 else present
    curves = class_curves(scored, range(count), group)
    found, actual = confusions.diagonal(axis1=1, axis2=2), confusions.sum(axis=2)

    estimates = {
        "accuracy": mean_share(found.sum(axis=1)[:, None], actual.sum(axis=1)[:, None]),
        "balanced_accuracy": (
            mean_share(found[:, present], actual[:, present]) if len(present) > 1 else None
        ),
        **_class_metrics(confusions, curves, reported),
        "roc_auc_within_folds": _area_within_folds(scored, reported, group),
        "brier": brier_score(scored.labels, scored.probabilities, group),
    }
    counts = {}
    if count == 2:
        slope, intercept = calibration_line(scored.labels, scored.probabilities, group)
        ppv = npv = None
        if prevalence is not None:
            ppv = predictive_value(confusions[:, ::-1, 1], actual[:, ::-1], prevalence)
            npv = predictive_value(confusions[:, :, 0], actual, 1 - prevalence)
        estimates |= {
            "ppv": ppv,
            "npv": npv,
            "calibration_slope": slope,
            "calibration_intercept": intercept,
        }
        counts = dict(zip(("tn", "fp", "fn", "tp"), confusion.ravel().tolist(), strict=True))
    return {
        **_plain(estimates),
        "majority_accuracy": float(images.max() / images.sum()) if present else None,
        "prevalence": prevalence,
        "confusion": confusion.tolist(),
        **counts,
        "correct": int(confusion.trace()),
        "images": len(group),
        "groups": len(confusions),
        "per_class": {
            name: {
                "images": int(images[label]),
                **_plain(_class_metrics(confusions, curves, [label])),
            }
            for label, name in enumerate(classes)
        },
        "collapsed_folds": (collapsed := _collapsed_folds(scored)).count(True),
        "collapsed": bool(collapsed) and all(collapsed),
    }


def proportion(hits: np.ndarray, groups: np.ndarray) -> tuple[float | None, list[float] | None]:
    """The share of rows that are hits, and its interval. Both are None without rows."""
    group = codes(groups)
    share = mean_share(np.bincount(group, hits)[:, None], np.bincount(group)[:, None])
    plain = _plain({"share": share})
    return plain["share"], plain["intervals"]["share"]


def _collapsed_folds(scored: Scored) -> list[bool]:
    """Whether each fold that was asked about several classes gave one answer. Folds that settle
    on different answers would look varied if pooled."""
    folds = (scored.folds == fold for fold in np.unique(scored.folds))
    return [len(set(scored.predicted[at])) == 1 for at in folds if len(set(scored.labels[at])) > 1]


def _class_metrics(
    confusions: np.ndarray, curves: Sequence[Curve | None], labels: list[int]
) -> dict[str, Estimate | None]:
    """Each class against the rest, averaged over `labels`."""
    found = confusions.diagonal(axis1=1, axis2=2)[:, labels]
    actual = confusions.sum(axis=2)[:, labels]
    called = confusions.sum(axis=1)[:, labels]
    others = confusions.sum(axis=(1, 2))[:, None] - actual
    return {
        "precision": mean_share(found, called),
        "recall": mean_share(found, actual),
        "specificity": mean_share(others - (called - found), others),
        "f1": f1_score(found, actual, called),
        "roc_auc": mean_area([curves[label] for label in labels], len(labels)),
    }


def _area_within_folds(scored: Scored, labels: list[int], group: np.ndarray) -> Estimate | None:
    """The mean over the folds in which every class has an area."""
    by_fold = [
        class_curves(scored, labels, group, scored.folds == fold)
        for fold in np.unique(scored.folds)
    ]
    return mean_area([one for curves in by_fold if all(curves) for one in curves], len(labels))


def _plain(estimates: Mapping[str, Estimate | None]) -> dict[str, Any]:
    return {
        **{name: float(one.value) if one else None for name, one in estimates.items()},
        "intervals": {
            name: [float(one.low), float(one.high)] if one else None
            for name, one in estimates.items()
        },
    }
