"""A saved model on files that have no labels."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from tumorlab import workspace
from tumorlab.data.reading import Scan, Slice, find_scans, read_parallel
from tumorlab.errors import InputError, listing
from tumorlab.evaluation.calibration import decide
from tumorlab.files import write_csv
from tumorlab.reporting import terminal
from tumorlab.reporting.pictures import with_heat
from tumorlab.reporting.tables import Table
from tumorlab.workflows.outputs import check_out
from tumorlab.workflows.saved_model import locate_classifier

_ROWS_SHOWN = 30


def predict(model: str, inputs: Sequence[Path], out: Path | None, *, explain: bool) -> None:
    """Every readable file gets its rows. The unreadable ones are then named in one error."""
    folder = locate_classifier(model)
    found = find_scans(inputs)
    problems = [f"{path}: {cause}" for path, cause in found.problems.items()]
    if not found.scans:
        raise InputError(f"There is no image to predict.{listing(problems)}")
    if out:
        check_out(out)

    from tumorlab.models.classifier import Classifier
    from tumorlab.models.prediction import predict_slices

    classifier = Classifier.load(folder)
    target = out or workspace.local_folder("predictions")
    rows: list[dict[str, Any]] = []
    total = sum(scan.count for scan in found.scans)
    with terminal.progress(f"Predicting with {classifier.about['name']}") as advance:
        slices = _slices(found.scans, problems)
        for scan, piece, answer, heat in predict_slices(classifier, slices, explain=explain):
            path = f"{scan.name}#{piece.number}" if piece.number else str(scan.name)
            case = {"patient": piece.patient, "scan": str(scan.name)}
            rows.append({"path": path, "label": piece.label} | answer | case)
            if heat is not None:
                rows[-1]["explanation"] = _save_explanation(target, len(rows), path, piece, heat)
            advance(len(rows), total, f"{len(rows)} of {total} slices")
    if rows:
        table = pd.DataFrame(rows)
        cases = _by_case(table, classifier.classes)
        write_csv(target / "predictions.csv", table)
        write_csv(target / "patients.csv", cases)
        _show("Slices", table.drop(columns=["label", "threshold", "patient", "scan"]))
        if len(cases) < len(table):
            _show("Patients and volumes: the mean of their slices", cases)
        terminal.say(f"\nAll rows: {target / 'predictions.csv'} and {target / 'patients.csv'}")
    for reason, count in found.passed_over.items():
        terminal.say(f"Passed over: {reason} ({count})")
    for note in classifier.about["notes"]:
        terminal.warn(f"About this model's training. {note}")
    if problems:
        raise InputError(f"These files could not be read, and have no row:{listing(problems)}")


def _slices(scans: Sequence[Scan], problems: list[str]) -> Iterator[tuple[Scan, Slice]]:
    def read(scan: Scan) -> list[tuple[Scan, Slice]]:
        try:
            return [(scan, piece) for piece in scan.read()]
        except InputError as error:
            problems.append(str(error))
            return []

    for slices in read_parallel(read, scans):
        yield from slices


def _save_explanation(folder: Path, number: int, path: str, piece: Slice, heat: np.ndarray) -> str:
    name = re.sub(r"[^\w.-]+", "-", Path(path).name)[:100]
    file = folder / "explanations" / f"{number:05}-{name}.png"
    file.parent.mkdir(exist_ok=True)
    Image.fromarray(with_heat(piece.pixels, heat)).save(file, compress_level=2)
    return str(file)


def _by_case(table: pd.DataFrame, classes: Sequence[str]) -> pd.DataFrame:
    """A case is the patient that a file names, or else the file, series or volume itself."""
    columns = [f"p_{name}" for name in classes]
    cases = table.groupby(table.patient.where(table.patient != "", table.scan), sort=False)
    means = cases[columns].mean()
    predicted = decide(means.to_numpy(), cases.threshold.mean().to_numpy())
    means.insert(0, "predicted", np.array(classes)[predicted])
    means.insert(0, "slices", cases.size())
    return means.reset_index(names="case")


def _show(caption: str, table: pd.DataFrame) -> None:
    more = f" (the first {_ROWS_SHOWN} of {len(table)})" if len(table) > _ROWS_SHOWN else ""
    text = table.head(_ROWS_SHOWN).map(lambda v: f"{v:.3f}" if isinstance(v, float) else str(v))
    terminal.show(Table("", caption + more, text.to_dict("records")))
