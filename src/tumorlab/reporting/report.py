"""One self-contained page for a result, or for several with their comparisons."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tumorlab.common.files import replacing, write_csv
from tumorlab.reporting import comparisons
from tumorlab.reporting.advice import caveats_of
from tumorlab.reporting.checklist import checklist
from tumorlab.reporting.errors import code_of, explained, worst_errors, wrong_answers
from tumorlab.reporting.findings import findings
from tumorlab.reporting.overlays import draw_overlays
from tumorlab.reporting.pages import data_uri, render
from tumorlab.reporting.sources import COMPARISONS, sources_in
from tumorlab.reporting.table1 import table1
from tumorlab.reporting.tables import Table, tables_of, with_interval
from tumorlab.results.collecting import best_of, main_family
from tumorlab.results.result import Result

_OVERLAYS = {
    "roc": "ROC curve. The nearer the top left corner, the better; the diagonal is chance.",
    "calibration": "Calibration. On the diagonal, a probability can be read as a risk.",
    "decision": "Decision curve. A model is of use at the thresholds where it is above both thin "
    "lines. It holds for this test set's share of the disease.",
}
_PLOTS = {"confusion": "The answers against the labels."}
_SHEETS = {
    "curves": "Learning curves: loss and accuracy after each pass over the data, a line per fold.",
    "explanations": "Right answers, with where the model looked. Masks are green, outlines blue.",
    "crop": "What the model sees of a slice.",
    "filters": "Filtered copies of a slice, which fill up the smaller class.",
    "augmentation": "Randomly changed copies of a slice, as used in training.",
}
_OF_FORMAT_1 = {"reliability": _OVERLAYS["calibration"]}
_KINDS = {"svg": "svg+xml", "png": "png", "jpg": "jpeg"}


class _Picture(NamedTuple):
    uri: str
    caption: str
    is_wide: bool = False


def write_report(
    folder: Path,
    title: str,
    results: Sequence[Result],
    leading: Sequence[Table] = (),
    *,
    for_a_paper: bool,
) -> list[Table]:
    """Write report.html, tables/ and figures/. `for_a_paper` adds vector figures and checklist.csv.
    Returns the tables that sum it up."""
    families = comparisons.families(results)
    summing_up = [*leading, *(table for family in families for table in family.tables)]
    key = main_family(results)[0].about.split_key
    main, *others = sorted(families, key=lambda family: family.results[0].about.split_key != key)
    alone = len(results) == 1
    cohorts = [table1(main.results), *(table1(f.results, f"table1{f.suffix}") for f in others)]
    for table in (*summing_up, *cohorts, *(tables_of(results[0]) if alone else ())):
        if table.rows:
            table.write(folder / "tables")
    kinds = ["svg", "pdf"] if for_a_paper else []
    if results[0].folder == folder:
        kinds.append("png")
    draw_overlays(folder / "figures", main.results, kinds)
    items = checklist(main.results)
    if for_a_paper:
        write_csv(folder / "checklist.csv", items.frame)

    def pictures_of(result: Result) -> list[_Picture]:
        is_overlaid = any(result is each for each in main.results)
        plots = _PLOTS if is_overlaid else _OVERLAYS | _OF_FORMAT_1 | _PLOTS
        sheets = _SHEETS if result is best_of(main.results) else {}
        return _pictures(result.folder, plots | sheets, "png")

    page = render(
        "report.html",
        title=title,
        leading=leading,
        families=list(zip([main, *others], cohorts, strict=True)),
        overlays=_pictures(folder, _OVERLAYS, kinds[0]),
        errors=_errors(best_of(main.results), folder),
        checklist=items,
        for_a_paper=for_a_paper,
        findings=findings,
        caveats_of=caveats_of,
        methods_of=_methods,
        best_of=best_of,
        tables_of=lambda result: {table.name: table for table in tables_of(result)},
        pictures_of=pictures_of,
        with_interval=with_interval,
    )
    with replacing(folder / "report.html") as draft:
        draft.write_text(page, encoding="utf-8")
    return summing_up


def _pictures(folder: Path, captions: dict[str, str], kind: str) -> list[_Picture]:
    uris = {name: _uri(folder / "figures" / f"{name}.{kind}") for name in captions}
    return [_Picture(uri, captions[name], name in _SHEETS) for name, uri in uris.items() if uri]


def _uri(path: Path) -> str:
    return data_uri(path.read_bytes(), _KINDS[path.suffix[1:]]) if path.is_file() else ""


def _errors(result: Result, folder: Path) -> dict[str, Any]:
    figures, classes = result.folder / "figures", result.classes
    shown = [
        {
            "code": code_of(row.image),
            "uri": _uri(figures / "errors" / f"{code_of(row.image)}.jpg"),
            "verdict": f"Labelled {classes[row.label]}, called {classes[row.predicted]} "
            f"(probability {row.chosen:.2f}).",
            "key_slice": str(getattr(row, "key_slices", "")).partition(";")[0],
            "why": explained(result, row),
        }
        for row in worst_errors(result).itertuples()
    ]
    return {
        "result": result,
        "count": len(wrong_answers(result)),
        "shown": shown,
        # Format 1 has its errors on one sheet.
        "sheet": "" if any(each["uri"] for each in shown) else _uri(figures / "errors.png"),
        "table": "errors.csv" if result.folder == folder else f"{result.name}/errors.csv",
    }


def _methods(family: comparisons.Family) -> tuple[list[tuple[str, str]], list[str]]:
    """The results' paragraphs with their headings, each said once, and their sources."""
    texts: Iterable[str] = (p for r in family.results for p in r.about.methods.split("\n\n"))
    if any(table.name.startswith(("differences", "sequences")) for table in family.tables):
        texts = [*texts, COMPARISONS]
    paragraphs = [text.partition(". ")[::2] for text in dict.fromkeys(texts)]
    headings = [heading for heading, _ in paragraphs]
    paragraphs.sort(key=lambda each: (each[0] == "Software", headings.index(each[0])))
    return paragraphs, sources_in(" ".join(text for _, text in paragraphs))
