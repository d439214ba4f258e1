"""ROC, calibration and decision curves, with a line for each result."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import roc_curve

from tumorlab.evaluation.calibration import reliability
from tumorlab.evaluation.decision_curve import net_benefit
from tumorlab.reporting.figures import SQUARE, figure
from tumorlab.reporting.lettering import class_captions, drawable
from tumorlab.reporting.tables import estimate
from tumorlab.results.colours import colours_of
from tumorlab.results.result import Result

Legend = list[tuple[Any, str]]
Styled = list[tuple[Result, dict[str, str]]]

_MOST_LINES = 24
_INCHES_A_LINE = 0.15
_THRESHOLDS = np.arange(1, 96) / 100
_GUIDE: dict[str, Any] = {"color": "grey", "lw": 0.7}


def draw_overlays(folder: Path, results: Sequence[Result], kinds: Sequence[str]) -> None:
    """Held-out patients' lines are dashed. A decision curve needs two classes."""
    results, classes = results[:_MOST_LINES], len(results[0].classes)
    styled = [
        (result, {"color": colour, "ls": "--" if result.about.held_out else "-"})
        for result, colour in zip(results, colours_of([r.about for r in results]), strict=True)
    ]
    plots: dict[str, tuple[Callable[[Any, Styled], Legend], int]] = {
        "roc": (_roc_by_class, classes)
        if classes > 2 and len(results) == 1
        else (_roc, len(results)),
        "calibration": (_calibration, len(results)),
    }
    if classes == 2:
        plots["decision"] = _decision, len(results) + 2
    for name, (draw, lines) in plots.items():
        with figure(folder / name, SQUARE, results, kinds, lines * _INCHES_A_LINE) as drawing:
            handles, labels = zip(*draw(drawing.subplots(), styled), strict=True)
            drawing.legend(
                handles, labels, loc="lower center", frameon=False, fontsize=7, borderpad=0
            )


def _roc(axes: Any, styled: Styled) -> Legend:
    legend = []
    for result, style in styled:
        curves = _curves(result)
        if len(result.classes) == 2:
            curve = curves.get(1, ([], []))
        else:
            # The mean sensitivity over the classes, whose area is their mean area.
            false = np.linspace(0, 1, 501)
            true = np.mean(
                [np.interp(false, *each) for each in curves.values()] or [false * np.nan], 0
            )
            curve = np.r_[0, false], np.r_[0, true]
        label = f"{drawable(result.name)}: AUC {estimate(result.metrics, 'roc_auc')}"
        legend.append((axes.plot(*curve, lw=1.2, **style)[0], label))
    return _square(axes, "1 − specificity", "Sensitivity", legend)


def _roc_by_class(axes: Any, styled: Styled) -> Legend:
    ((result, _),), legend = styled, []
    curves = _curves(result)
    for index, caption in enumerate(class_captions(result.classes)):
        area = estimate(result.metrics["per_class"][result.classes[index]], "roc_auc")
        (line,) = axes.plot(*curves.get(index, ([], [])), lw=1.2)
        legend.append((line, f"{caption}: AUC {area}"))
    return _square(axes, "1 − specificity", "Sensitivity", legend)


def _curves(result: Result) -> dict[int, tuple[Any, Any]]:
    """Of each class that has members and others."""
    scored = result.scored
    present = np.unique(scored.labels)
    return {
        int(label): roc_curve(scored.labels == label, scored.probabilities[:, label])[:2]
        for label in (present if len(present) > 1 else ())
    }


def _calibration(axes: Any, styled: Styled) -> Legend:
    legend = []
    for result, style in styled:
        points = reliability(result.scored.labels, result.scored.probabilities)
        (line,) = axes.plot(points.predicted, points.observed, marker="o", ms=3, lw=1.2, **style)
        legend.append((line, drawable(result.name)))
    return _square(axes, "Predicted probability", "Observed frequency", legend)


def _square(axes: Any, across: str, up: str, legend: Legend) -> Legend:
    axes.plot([0, 1], [0, 1], ":", **_GUIDE)
    axes.set(xlabel=across, ylabel=up)
    return legend


def _decision(axes: Any, styled: Styled) -> Legend:
    legend, everyone, highest = [], {}, 0.05
    for result, style in styled:
        diseased, risks = result.scored.labels == 1, result.scored.probabilities[:, 1]
        benefit = net_benefit(diseased, risks, _THRESHOLDS)
        legend.append((axes.plot(_THRESHOLDS, benefit, lw=1.2, **style)[0], drawable(result.name)))
        everyone[style["ls"], diseased.mean()] = net_benefit(diseased, risks + 1, _THRESHOLDS)
        highest = max(highest, diseased.mean())
    lines = [axes.plot(_THRESHOLDS, own, ls=ls, **_GUIDE)[0] for (ls, _), own in everyone.items()]
    axes.set(xlabel="Threshold probability", ylabel="Net benefit")
    axes.set(xlim=(0, 1), ylim=(-0.15 * highest, 1.08 * highest))
    nobody = axes.axhline(0, ls=":", color="black", lw=0.7)
    return [*legend, (lines[0], "act on everyone"), (nobody, "act on nobody")]
