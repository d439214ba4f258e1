"""A command's last lines: the figures, what qualifies them, and where to look next."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING

from tumorlab.cli import terminal

if TYPE_CHECKING:
    from tumorlab.workflows.experiment import Outcome

_REAL_DATA = {"orbital": "YOUR_FOLDER", "brain": "navoneel"}


def close(outcome: "Outcome", out: Path | None) -> None:
    # The main table comes last, where it is still on the screen.
    for table in sorted(outcome.tables, key=lambda table: table.name.startswith("comparison")):
        terminal.show(table)
    terminal.say()
    for note in dict.fromkeys(note for result in outcome.results for note in result.about["notes"]):
        terminal.warn(note)
    if out:
        terminal.say(f"Report: {out / 'report.html'}")
    terminal.say(f"Runs, figures and reports: tumorlab ui   (run {outcome.run_id})")
    if outcome.models:
        saved = {each.name: each for each in outcome.results if each.name in outcome.models}
        best = min(saved, key=lambda name: saved[name].validation_loss)
        which = "the best model on validation" if len(saved) > 1 else "the model"
        terminal.say(
            f"To use {which}: tumorlab predict {shlex.quote(outcome.models[best])} FILE..."
        )
    about = outcome.results[0].about
    if "synthetic" in about["marks"] and about["experiment"] != "evaluate":
        experiment = about["experiment"] if about["experiment"] in _REAL_DATA else "train"
        data = _REAL_DATA.get(experiment, "YOUR_FOLDER")
        terminal.say(
            f"On real data: mlflow run . -e {experiment} -P data={data}   "
            f"or: tumorlab {experiment} --data {data}"
        )
