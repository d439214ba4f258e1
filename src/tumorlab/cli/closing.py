"""A command's last lines: the figures, what qualifies them, and where to look next."""

import shlex
from typing import TYPE_CHECKING

from tumorlab.api.results import Predictions, Run
from tumorlab.cli import terminal

if TYPE_CHECKING:
    import pandas as pd

_REAL_DATA = {"orbital": "YOUR_FOLDER", "brain": "navoneel"}
_ROWS_SHOWN = 30
_NOT_SHOWN = ["label", "threshold", "patient", "scan", "slice", "instance", "note", "answered_by"]
_FILES = ["explanation", "page", "outline", "seg"]


def close(run: Run) -> None:
    # The main table comes last, where it is still on the screen.
    for table in sorted(run.tables, key=lambda table: table.name.startswith("comparison")):
        terminal.show(table)
    terminal.say()
    for sentence in run.findings:
        terminal.say(sentence)
    terminal.say()
    for note in run.notes:
        terminal.warn(note)
    if run.report:
        terminal.say(f"Report: {run.report}")
    terminal.say(f"Runs, figures and reports: tumorlab ui   (run {run.id})")
    if run.best.registered:
        which = (
            "the best model on validation"
            if sum(len(r.history) > 0 for r in run.results.values()) > 1
            else "the model"
        )
        terminal.say(f"To use {which}: tumorlab predict {shlex.quote(run.best.registered)} FILE...")
    if "synthetic" in run.best.marks and run.experiment != "evaluate":
        experiment = run.experiment if run.experiment in _REAL_DATA else "train"
        data = _REAL_DATA.get(experiment, "YOUR_FOLDER")
        terminal.say(
            f"On real data: mlflow run . -e {experiment} -P data={data}   "
            f"or: tumorlab {experiment} --data {data}"
        )


def close_predictions(found: Predictions) -> None:
    import pandas as pd

    if not found.by_case:
        _show_rows("Slices", found.slices)
    if found.by_case or len(found.patients) < len(found.slices) or "outline" in found.patients:
        _show_rows("Patients and volumes", found.patients)
    folder = found.folder
    terminal.say(f"\nAll rows: {folder / 'predictions.csv'} and {folder / 'patients.csv'}")
    for column, what in (("outline", "Outlines"), ("page", "Pages to open in a browser")):
        if len(files := found.patients.get(column, pd.Series()).dropna()):
            first = folder / files.iloc[0]
            terminal.say(f"{what}: {first if len(files) == 1 else first.parent}")
    answered = found.patients if found.by_case else found.slices
    if (
        known := answered.get("answered_by", pd.Series(dtype=str))
        .astype(str)
        .str.startswith("fold")
        .sum()
    ):
        terminal.say(
            f"{known} of these were in the model's own cohort. Each got the answer that it had in "
            "the run, from the fold that had not learned from it."
        )
    for note, count in found.patients.note.value_counts().items():
        terminal.warn(f"No class for {count} of {len(found.patients)}. {note}")


def _show_rows(caption: str, rows: pd.DataFrame) -> None:
    from tumorlab.reporting.tables import Table

    if len(rows) > _ROWS_SHOWN:
        caption += f" (the first {_ROWS_SHOWN} of {len(rows)})"
    shown = rows.drop(columns=[*_NOT_SHOWN, *_FILES], errors="ignore").head(_ROWS_SHOWN)
    shown = shown.astype(object).fillna("none")
    text = shown.map(lambda cell: f"{cell:.3f}" if isinstance(cell, float) else str(cell))
    terminal.show(Table("", caption, text.to_dict("records")))
