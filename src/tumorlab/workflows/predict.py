"""A saved model on files that have no labels."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from tumorlab.cli import terminal
from tumorlab.common import workspace
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import write_csv
from tumorlab.inference.patients import case_names, case_table, pick_scans
from tumorlab.ownership import check_out, publishing, purposes
from tumorlab.reading import Scan, Slice, find_scans, read_parallel
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reporting.pictures import with_heat
from tumorlab.reporting.tables import Table
from tumorlab.tracking.locating import locate_classifier

if TYPE_CHECKING:
    from tumorlab.inference.classifier import Classifier

_ROWS_SHOWN = 30


def predict(
    model: str, inputs: Sequence[Path], out: Path | None, *, explain: bool, sequence: str | None
) -> None:
    """Every readable file gets its rows. The unreadable ones are then named in one error."""
    folder = locate_classifier(model)
    found = find_scans(inputs)
    problems = [f"{path}: {cause}" for path, cause in found.problems.items()]
    if not found.scans:
        raise InputError(f"There is no image to predict.{listing(problems)}")
    target = out or workspace.local_folder("predictions")
    # The default place is hidden, so it is never read, even where it lies inside an input.
    check_out(target, purposes.PREDICTIONS, [*inputs, folder.parents[1]] if out else [])

    from tumorlab.inference.saving import load_classifier

    classifier = load_classifier(folder)
    scans = found.scans if sequence else pick_scans(found.scans, classifier.scope)
    if others := len(found.scans) - len(scans):
        found.passed_over["series of another sequence or plane than the model's"] = others
    if slices := _readable(scans, sequence, problems):
        with publishing(target, purposes.PREDICTIONS) as draft:
            table = _slice_table(classifier, scans, slices, draft if explain else None)
            if explain:
                table["explanation"] = [str(target / name) for name in table.explanation]
            cases = case_table(table, classifier.scope, classifier.classes)
            write_csv(draft / "predictions.csv", table.drop(columns="case"))
            write_csv(draft / "patients.csv", cases)
        _show_all(table, cases, target)
    for reason, count in found.passed_over.items():
        terminal.say(f"Passed over: {reason} ({count})")
    for note in classifier.about["notes"]:
        terminal.warn(f"About this model's training. {note}")
    if problems:
        raise InputError(f"These files could not be read, and have no row:{listing(problems)}")


def _readable(
    scans: Sequence[Scan], sequence: str | None, problems: list[str]
) -> Iterator[tuple[Scan, Slice, str]] | None:
    """Each slice with its scan and sequence, read as it is needed. None if none can be read."""

    def read(scan: Scan) -> list[tuple[Scan, Slice, str]]:
        told = sequence_in_name(sequence) if sequence else scan.sequence
        try:
            return [(scan, piece, told) for piece in scan.read()]
        except InputError as error:
            problems.append(str(error))
            return []

    slices = chain.from_iterable(read_parallel(read, scans))
    first = next(slices, None)
    return chain([first], slices) if first else None


def _slice_table(
    classifier: "Classifier",
    scans: Sequence[Scan],
    slices: Iterator[tuple[Scan, Slice, str]],
    pictures: Path | None,
) -> pd.DataFrame:
    from tumorlab.inference.prediction import predict_slices

    rows: list[dict[str, Any]] = []
    cases, total = case_names(scans), sum(scan.count for scan in scans)
    with terminal.progress(f"Predicting with {classifier.about['name']}") as advance:
        for scan, piece, answer, heat in predict_slices(classifier, slices, explain=bool(pictures)):
            path, note = scan.slice_path(piece.number), answer.pop("note")
            row = {"path": path, "label": piece.label} | answer
            row |= {"patient": cases[scan] if scan.patient else "", "scan": str(scan.name)}
            row |= {"slice": piece.number, "instance": piece.instance, "note": note}
            if pictures and heat is not None:
                row["explanation"] = _save_explanation(pictures, len(rows) + 1, path, piece, heat)
            rows.append(row | {"case": cases[scan]})
            advance(len(rows), total, f"{len(rows)} of {total} slices")
    return pd.DataFrame(rows).astype({"slice": "Int64"})


def _save_explanation(folder: Path, number: int, path: str, piece: Slice, heat: np.ndarray) -> str:
    name = re.sub(r"[^\w.-]+", "-", Path(path).name)[:100]
    file = folder / "explanations" / f"{number:05}-{name}.png"
    file.parent.mkdir(exist_ok=True)
    Image.fromarray(with_heat(piece.pixels, heat)).save(file, compress_level=2)
    return str(file.relative_to(folder))


def _show_all(slices: pd.DataFrame, cases: pd.DataFrame, folder: Path) -> None:
    hidden = ["label", "threshold", "patient", "scan", "slice", "instance", "note", "case"]
    _show("Slices", slices.drop(columns=hidden))
    if len(cases) < len(slices):
        _show("Patients and volumes", cases.drop(columns="note"))
    terminal.say(f"\nAll rows: {folder / 'predictions.csv'} and {folder / 'patients.csv'}")
    for note, count in cases.note.value_counts().items():
        terminal.warn(f"No class for {count} of {len(cases)}. {note}")


def _show(caption: str, table: pd.DataFrame) -> None:
    more = f" (the first {_ROWS_SHOWN} of {len(table)})" if len(table) > _ROWS_SHOWN else ""
    text = (
        table.head(_ROWS_SHOWN)
        .fillna("none")
        .map(lambda v: f"{v:.3f}" if isinstance(v, float) else str(v))
    )
    terminal.show(Table("", caption + more, text.to_dict("records")))
