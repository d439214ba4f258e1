"""Plots at print quality. Each carries its results' marks in its title."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from tumorlab.reporting.lettering import class_captions, drawable, families_for
from tumorlab.results.result import Result, marked

SQUARE = (3.6, 3.6)
_DOTS_PER_INCH = 300
# Labels are users' text, in which $ is only a character. Journals ask for TrueType fonts.
_STYLE: Any = {
    "font.size": 8,
    "axes.titlesize": 8,
    "text.parse_math": False,
    "pdf.fonttype": 42,
    "svg.hashsalt": "tumorlab",
}
# Without dates, the same result gives the same bytes.
_SAVING: dict[str, dict[str, Any]] = {
    "png": {"dpi": _DOTS_PER_INCH, "pil_kwargs": {"compress_level": 2}},
    "svg": {"metadata": {"Date": None}},
    "pdf": {"metadata": {"CreationDate": None}},
}


@contextmanager
def figure(
    stem: Path,
    size: tuple[float, float],
    results: Sequence[Result],
    kinds: Sequence[str] = ("png",),
    below: float = 0,
) -> Iterator[Figure]:
    """`below` is the room for a legend, in inches."""
    name = results[0].name if len(results) == 1 else results[0].about.cohort
    title = drawable(marked(name, *(result.marks for result in results)))
    if caveat := next(filter(None, (result.caveat for result in results)), ""):
        title += f"\n{caveat.partition(':')[0]}"
    words = [title, *class_captions(results[0].classes), *(drawable(r.name) for r in results)]
    width, height = size[0], size[1] + below
    with matplotlib.rc_context(_STYLE | {"font.family": families_for(words)}):
        drawing = Figure((width, height))
        drawing.subplots_adjust(
            0.7 / width, (0.5 + below) / height, 1 - 0.15 / width, 1 - 0.45 / height
        )
        drawing.suptitle(title, fontsize=8, wrap=True)
        yield drawing
        stem.parent.mkdir(parents=True, exist_ok=True)
        for kind in kinds:
            drawing.savefig(f"{stem}.{kind}", **_SAVING[kind])


def draw_result(result: Result) -> None:
    folder = result.folder / "figures"
    if not result.history.empty:
        with figure(folder / "curves", (7.2, 2.8), [result]) as drawing:
            _curves(drawing, result)
    with figure(folder / "confusion", SQUARE, [result]) as drawing:
        _confusion(drawing.subplots(), result)


def _curves(drawing: Figure, result: Result) -> None:
    for axes, measure in zip(drawing.subplots(1, 2), ("loss", "accuracy"), strict=True):
        for _, fold in result.history.groupby("fold"):
            axes.plot(fold.epoch, fold[measure], "C0.-", lw=0.9, ms=2)
            axes.plot(fold.epoch, fold[f"validation_{measure}"], "C1.-", lw=0.9, ms=2)
        axes.set(xlabel="Epoch", ylabel=measure.capitalize())
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(["training", "validation"], frameon=False)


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
