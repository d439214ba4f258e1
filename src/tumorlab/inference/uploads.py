"""Answers for files that come as bytes."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tumorlab.common.errors import InputError
from tumorlab.inference.cases import SliceCase
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.combined import Combined
from tumorlab.inference.matching import match_scans, read_case, why_none_fits
from tumorlab.inference.prediction import Question, answer_all
from tumorlab.reading import Scan, find_scans, scans_in_bytes
from tumorlab.reading.formats import is_dicom
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reading.values import read_values

Row = dict[str, Any]


class Upload(NamedTuple):
    """Those with one `case` get one answer, from a model that answers by case."""

    position: int
    content: bytes
    case: str | None
    sequence: str | None
    covariates: Mapping[str, Any]


def answers_by_case(model: Classifier | Combined) -> bool:
    return isinstance(model, Combined) or model.layout is not None


def answer_uploads(model: Classifier | Combined, uploads: Sequence[Upload]) -> list[Row]:
    """A row for each slice or case. `input` is the position of its first file."""
    if isinstance(model, Classifier) and not model.layout:
        return _by_slice(model, uploads)
    cases = defaultdict(list)
    for upload in uploads:
        cases[upload.case or upload.position].append(upload)
    rows = []
    for own in cases.values():
        try:
            answer = _combined(model, own) if isinstance(model, Combined) else _whole(model, own)
        except InputError as error:
            answer = {"error": str(error)}
        rows.append({"input": own[0].position, "case": own[0].case} | answer)
    return rows


def _by_slice(classifier: Classifier, uploads: Sequence[Upload]) -> list[Row]:
    rows: list[Row] = []

    def questions() -> Iterator[Question[Row]]:
        for upload in uploads:
            try:
                volumes = [(scan, scan.read()) for scan in scans_in_bytes(upload.content)]
                values = read_values(classifier.covariates, upload.covariates)
            except InputError as error:
                rows.append({"input": upload.position, "error": str(error)})
                continue
            for scan, slices in volumes:
                sequence = sequence_in_name(upload.sequence) if upload.sequence else scan.sequence
                for piece in slices:
                    origin = {"input": upload.position, "volume": scan.part, "slice": piece.number}
                    plane = str(piece.details.get("plane", ""))
                    case = SliceCase.of(classifier, piece.pixels, sequence, plane)
                    yield Question(origin, case, covariates=values)

    for origin, answer in answer_all(classifier, questions()):
        rows.append(origin | answer.as_row(classifier.classes))
    return rows


def _combined(model: Combined, uploads: Sequence[Upload]) -> Row:
    by_part = defaultdict(list)
    for upload in uploads:
        scan, *others = scans_in_bytes(upload.content)
        if others or scan.count > 1:
            return {"note": "The model was validated on chosen slices. Send those, one to a file."}
        told = ("", [upload.sequence]) if upload.sequence else (scan.sequence, [])
        if part := model.part_for(*told):
            by_part[part].append(upload._replace(sequence=None))
    rows = {name: _by_slice(model.parts[name], own) for name, own in by_part.items()}
    failed = [row for own in rows.values() for row in own if "error" in row]
    return {"error": failed[0]["error"]} if failed else model.verdict(rows)


def _whole(classifier: Classifier, uploads: Sequence[Upload]) -> Row:
    cells = pd.DataFrame([dict(upload.covariates) for upload in uploads])
    if (cells.nunique() > 1).any():
        raise InputError("The files of this case come with different covariates.")
    values = read_values(classifier.covariates, cells.bfill().iloc[0].to_dict())
    # A DICOM series is put together from files, which go with the folder.
    with tempfile.TemporaryDirectory() as scratch:
        try:
            scans, told = zip(*_scans(uploads, Path(scratch)), strict=True)
            if len({scan.patient for scan in scans} - {""}) > 1:
                raise InputError("The files of this case name several patients.")
            if not (matched := match_scans(classifier, scans, told)):
                return {"note": why_none_fits(classifier, scans)}
            case = read_case(classifier, matched)
        except InputError as error:
            raise InputError(str(error).replace(f"{scratch}/", "input ")) from None
    ((_, answer),) = answer_all(classifier, [Question(None, case, covariates=values)])
    return answer.as_row(classifier.classes)


def _scans(uploads: Sequence[Upload], folder: Path) -> list[tuple[Scan, str | None]]:
    scans, dicom_files = [], {}
    for upload in uploads:
        if len(uploads) > 1 and is_dicom(upload.content):
            (file := folder / str(upload.position)).write_bytes(upload.content)
            dicom_files[file] = upload.sequence
        else:
            scans += [(scan, upload.sequence) for scan in scans_in_bytes(upload.content)]
    found = find_scans(dicom_files)
    for file, problem in found.problems.items():
        raise InputError(f"{file}: {problem}")
    if not (scans or found.scans):
        raise InputError(f"These files hold no scan{found.reasons}.")
    return scans + [(scan, dicom_files[scan.name]) for scan in found.scans]
