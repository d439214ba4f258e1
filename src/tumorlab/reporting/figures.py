"""Plots of a result, at print resolution. Each carries the result's marks in its title."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import roc_curve

from tumorlab.evaluation.calibration import reliability
from tumorlab.reporting.lettering import class_captions, drawable, families_for
from tumorlab.reporting.tables import estimate
from tumorlab.results.result import Result

_DOTS_PER_INCH = 300
_SQUARE = (3.6, 3.6)
# Labels are users' text, in which $ is only a character.
_STYLE: Any = {"font.size": 8, "axes.titlesize": 8, "text.parse_math": False}


@contextmanager
def figure(path: Path, size: tuple[float, float], result: Result) -> Iterator[Figure]:
    title = drawable(result.title)
    if result.caveat:
        title += f"\n{result.caveat.partition(':')[0]}"
    fonts = {"font.family": families_for([title, *class_captions(result.classes)])}
    with matplotlib.rc_context(_STYLE | fonts):
        drawing = Figure(size)
        drawing.subplots_adjust(
            0.7 / size[0], 0.5 / size[1], 1 - 0.15 / size[0], 1 - 0.45 / size[1]
        )
        drawing.suptitle(title, fontsize=8, wrap=True)
        yield drawing
        path.parent.mkdir(parents=True, exist_ok=True)
        drawing.savefig(path, dpi=_DOTS_PER_INCH, pil_kwargs={"compress_level": 2})


def draw_result(result: Result) -> None:
    folder = result.folder / "figures"
    if not result.history.empty:
        with figure(folder / "curves.png", (7.2, 2.8), result) as drawing:
            _curves(drawing, result)
    for name, draw in (("roc", _roc), ("confusion", _confusion), ("reliability", _reliability)):
        with figure(folder / f"{name}.png", _SQUARE, result) as drawing:
            draw(drawing.subplots(), result)


def _curves(drawing: Figure, result: Result) -> None:
    for axes, measure in zip(drawing.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for _, fold in result.history.groupby("fold"):
            axes.plot(fold.epoch, fold[measure], "C0.-", lw=0.9, ms=2)
            axes.plot(fold.epoch, fold[f"validation_{measure}"], "C1.-", lw=0.9, ms=2)
        axes.set(xlabel="Epoch", ylabel=measure.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(["training", "validation"], frameon=False)


def _roc(axes: Any, result: Result) -> None:
    scored = result.scored
    axes.plot([0, 1], [0, 1], ":", color="grey", lw=0.8)
    lines, names = [], []
    captions = class_captions(result.classes)
    for index in [1] if len(captions) == 2 else range(len(captions)):
        members = scored.labels == index
        if members.any() and not members.all():
            lines += axes.plot(*roc_curve(members, scored.probabilities[:, index])[:2])
            area = estimate(result.metrics["per_class"][result.classes[index]], "roc_auc")
            names.append(f"{captions[index]}: AUC {area}")
    axes.legend(lines, names, frameon=False, loc="lower right", fontsize=7)
    axes.set(xlabel="1 − specificity", ylabel="Sensitivity")


def _confusion(axes: Any, result: Result) -> None:
    counts = np.array(result.metrics["confusion"])
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for (row, column), count in np.ndenumerate(counts):
        colour = "white" if shares[row, column] > 0.55 else "black"
        axes.text(column, row, str(count), ha="center", va="center", color=colour, fontsize=10)
    axes.set_xticks(range(len(counts)), class_captions(result.classes))
    axes.set_yticks(range(len(counts)), class_captions(result.classes), rotation=90, va="center")
    axes.set(xlabel="Predicted", ylabel="Actual")


def _reliability(axes: Any, result: Result) -> None:
    points = reliability(result.scored.labels, result.scored.probabilities)
    axes.plot([0, 1], [0, 1], ":", color="grey", lw=0.8)
    axes.plot(points.predicted, points.observed, "o-", ms=4)
    axes.set(xlabel="Predicted probability", ylabel="Observed frequency")
