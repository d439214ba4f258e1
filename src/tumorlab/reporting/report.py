"""One self-contained page for a result, or for several with their comparisons."""

from collections.abc import Sequence
from pathlib import Path

from tumorlab.common.files import replacing
from tumorlab.reporting import comparisons
from tumorlab.reporting.pages import data_uri, render
from tumorlab.reporting.tables import Table, tables_of, with_interval
from tumorlab.results.result import Result

_CAPTIONS = {
    "roc": "ROC curve of the test set.",
    "confusion": "Confusion matrix of the test set.",
    "reliability": "Reliability: observed against predicted frequency.",
    "curves": "Loss and accuracy by epoch, a line per fold.",
    "errors": "The worst errors, with the evidence. A mask is green, an outline blue.",
    "explanations": "Correct answers, with the evidence. A mask is green, an outline blue.",
    "crop": "What the model sees of a slice.",
    "filters": "Oversampled copies of a slice.",
    "augmentation": "Augmented views of a slice.",
}
_PLOTS = ("roc", "confusion", "reliability")


def write_report(
    folder: Path, title: str, results: Sequence[Result], leading: Sequence[Table] = ()
) -> list[Table]:
    """Write report.html, and tables/ as CSV and LaTeX. Returns the tables that sum it up."""
    families = comparisons.families(results)
    summing_up = [*leading, *(table for family in families for table in family.tables)]
    alone = len(results) == 1
    for table in (*summing_up, *(tables_of(results[0]) if alone else ())):
        table.write(folder / "tables")
    page = render(
        "report.html",
        title=title,
        leading=leading,
        families=families,
        notes_of=lambda results: list(dict.fromkeys(n for r in results for n in r.about.notes)),
        tables_of=lambda result: {table.name: table for table in tables_of(result)},
        figures_of=lambda result: _figures(result, _CAPTIONS if alone else _PLOTS),
        plots=_PLOTS,
        with_interval=with_interval,
    )
    with replacing(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return summing_up


def _figures(result: Result, names: Sequence[str] | dict[str, str]) -> list[tuple[str, str, str]]:
    paths = {name: result.folder / "figures" / f"{name}.png" for name in names}
    return [
        (name, data_uri(path.read_bytes(), "png"), _CAPTIONS[name])
        for name, path in paths.items()
        if path.exists()
    ]
