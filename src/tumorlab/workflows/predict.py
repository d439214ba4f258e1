"""`predict`: a saved model on files that have no labels."""

import re
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from PIL import Image

from tumorlab.cohorts.entries import some
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import write_csv
from tumorlab.common.progress import Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.inference.patients import patient_names, patient_table, pick_scans
from tumorlab.inference.scope import Scope
from tumorlab.ownership import check_out, publishing, purposes
from tumorlab.reading import Found, Scan, Slice, find_scans, read_parallel
from tumorlab.reading.archives import is_archive, unpacking
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reporting.pictures import with_heat
from tumorlab.tracking.locating import locate_classifier

if TYPE_CHECKING:
    from tumorlab.inference.classifier import Classifier


def predict(
    model: str,
    inputs: Sequence[Path],
    out: Path | None,
    workspace: Workspace,
    notify: Notifier,
    *,
    explain: bool,
    sequence: str | None,
) -> tuple[pd.DataFrame, pd.DataFrame, Path, list[str]]:
    """The rows of the slices and of the patients, their folder, and the unreadable files."""
    folder = locate_classifier(model, workspace)
    with ExitStack() as stack:
        unpacked = stack.enter_context(unpacking(workspace))
        found = find_scans([unpacked.add(path) if is_archive(path) else path for path in inputs])
        problems = [f"{path}: {cause}" for path, cause in found.problems.items()]
        if not found.scans:
            raise InputError(f"There is no image to predict{found.reasons}.{listing(problems)}")
        target = out or workspace.local("predictions")
        # The default place is hidden, so it is never read, even where it lies inside an input.
        check_out(target, purposes.PREDICTIONS, [*inputs, folder.parents[1]] if out else [])

        from tumorlab.inference.saving import load_classifier

        classifier = load_classifier(folder)
        scans = _to_predict(found, classifier.scope, pick=not sequence)
        draft = stack.enter_context(publishing(target, purposes.PREDICTIONS))
        readable = _readable(scans, problems)
        slices = _slice_table(
            classifier, scans, readable, sequence, draft if explain else None, notify
        )
        if slices.empty:
            raise InputError(f"These files could not be read, and have no row:{listing(problems)}")
        for column in ("path", "scan", "case"):
            slices[column] = slices[column].map(unpacked.as_given)
        if explain:
            slices["explanation"] = [str(target / name) for name in slices.explanation]
        patients = patient_table(slices, classifier.scope, classifier.classes)
        slices = slices.drop(columns="case")
        write_csv(draft / "predictions.csv", slices)
        write_csv(draft / "patients.csv", patients)
    for reason, count in found.passed_over.items():
        notify.say(f"Passed over: {reason} ({count})")
    for scan in scans:
        if scan.gaps:
            gaps = some(map(str, scan.gaps))
            notify.warn(f"Slices are missing from {unpacked.as_given(scan.title)}: {gaps}.")
    for note in classifier.about.notes:
        notify.warn(f"About this model's training. {note}")
    return slices, patients, target, list(map(unpacked.as_given, problems))


def _to_predict(found: Found, scope: Scope, *, pick: bool) -> list[Scan]:
    scans = pick_scans(found.scans, scope) if pick else found.scans
    if others := len(found.scans) - len(scans):
        found.passed_over["series of another sequence or plane than the model's"] = others
    if found.outlines:
        found.passed_over["outlines"] = len(found.outlines)
    return scans


def _readable(scans: Sequence[Scan], problems: list[str]) -> Iterator[tuple[Scan, Slice]]:
    def read(scan: Scan) -> list[tuple[Scan, Slice]]:
        try:
            return [(scan, piece) for piece in scan.read()]
        except InputError as error:
            problems.append(str(error))
            return []

    return chain.from_iterable(read_parallel(read, scans))


def _slice_table(
    classifier: "Classifier",
    scans: Sequence[Scan],
    slices: Iterator[tuple[Scan, Slice]],
    sequence: str | None,
    pictures: Path | None,
    notify: Notifier,
) -> pd.DataFrame:
    from tumorlab.inference.prediction import Case, answer_cases

    told = {scan: sequence_in_name(sequence) if sequence else scan.sequence for scan in scans}
    cases = (Case.of_slice((scan, piece), piece, told[scan]) for scan, piece in slices)
    rows: list[dict[str, Any]] = []
    names, total = patient_names(scans), sum(scan.count for scan in scans)
    with notify.step(f"Predicting with {classifier.about.name}") as advance:
        for case, answer in answer_cases(classifier, cases, explain=bool(pictures)):
            scan, piece = case.origin
            path = scan.slice_path(piece.number)
            row = {"path": path, "label": piece.label} | answer.as_row(classifier.classes)
            row |= {"patient": names[scan] if scan.patient else "", "scan": scan.title}
            row |= {"slice": piece.number, "instance": piece.instance, "note": row.pop("note")}
            if pictures:
                number, heat = len(rows) + 1, answer.heats[0]
                row["explanation"] = _save_explanation(pictures, number, path, piece, heat)
            rows.append(row | {"case": names[scan]})
            advance(len(rows), total, f"{len(rows)} of {total} slices")
    return pd.DataFrame(rows).astype({"slice": "Int64"}) if rows else pd.DataFrame()


def _save_explanation(folder: Path, number: int, path: str, piece: Slice, heat: np.ndarray) -> str:
    name = re.sub(r"[^\w.-]+", "-", Path(path).name)[:100]
    file = folder / "explanations" / f"{number:05}-{name}.png"
    file.parent.mkdir(exist_ok=True)
    Image.fromarray(with_heat(piece.pixels, heat)).save(file, compress_level=2)
    return str(file.relative_to(folder))
