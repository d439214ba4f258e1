"""A model of slices on new files: a row for each slice, and one for each patient or volume."""

from collections.abc import Iterator, Sequence
from itertools import chain, groupby
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from tumorlab.common.errors import InputError
from tumorlab.inference.cases import SliceCase
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.prediction import Answer, Question, answer_all
from tumorlab.predicting.patients import patient_names, patient_table
from tumorlab.predicting.request import Request
from tumorlab.reading import Scan, Slice, read_parallel
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reporting.case_page import Shown


class _Answered(NamedTuple):
    scan: Scan
    piece: Slice
    answer: Answer
    row: dict[str, Any]


def predict_slices(
    classifier: Classifier, scans: Sequence[Scan], request: Request
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of the slices, each with its `case`, and those of the cases."""
    names, total = patient_names(scans), sum(scan.count for scan in scans)
    # Pictures in one folder may be one patient's slices.
    request.known.refuse_several(
        len({names[scan] if scan.patient or scan.count > 1 else scan.name.parent for scan in scans})
    )
    # A case's page needs its slices together. The table keeps the order of the files.
    together = sorted(scans, key=names.__getitem__)
    rows: dict[Scan, list[dict[str, Any]]] = {scan: [] for scan in scans}
    files, done = {}, 0
    with request.notify.step(f"Predicting with {classifier.about.name}") as advance:
        answers = answer_all(
            classifier, _questions(classifier, together, request), outline=request.outline
        )
        for case, own in groupby(answers, lambda each: names[each[0][0]]):
            answered = []
            for (scan, piece), answer in own:
                rows[scan].append(_row(scan, piece, answer, case, classifier.classes))
                if request.explain or request.outline:
                    answered.append(_Answered(scan, piece, answer, rows[scan][-1]))
                done += 1
                advance(done, total, f"{done} of {total} slices")
            if answered:
                files[case] = _write_files(classifier, case, answered, request)
    if not done:
        return pd.DataFrame(), pd.DataFrame()
    slices = _table(list(chain.from_iterable(rows.values())))
    patients = patient_table(slices, classifier.scope, classifier.classes)
    if files:
        patients = patients.join(pd.DataFrame.from_dict(files, orient="index"), on="case")
    return slices, patients


def _questions(
    classifier: Classifier, scans: Sequence[Scan], request: Request
) -> Iterator[Question[tuple[Scan, Slice]]]:
    def read(scan: Scan) -> list[Question[tuple[Scan, Slice]]]:
        try:
            pieces = scan.read()
        except InputError as error:
            request.problems.append(str(error))
            return []
        sequence = sequence_in_name(request.sequence) if request.sequence else scan.sequence
        questions = []
        for piece in pieces:
            plane = str(piece.details.get("plane", ""))
            case = SliceCase.of(classifier, piece.pixels, sequence, plane)
            values = request.known.values(scan, piece.details)
            questions.append(Question((scan, piece), case, request.explain, covariates=values))
        return questions

    return chain.from_iterable(read_parallel(read, scans))


def _row(
    scan: Scan, piece: Slice, answer: Answer, case: str, classes: Sequence[str]
) -> dict[str, Any]:
    row = {"path": scan.slice_path(piece.number), "label": piece.label} | answer.as_row(classes)
    row |= {"patient": case if scan.patient else "", "scan": scan.title, "slice": piece.number}
    return row | {"instance": piece.instance, "note": row.pop("note"), "case": case}


def _table(rows: list[dict[str, Any]]) -> pd.DataFrame:
    return pd.DataFrame(rows).astype({"slice": "Int64"})


def _write_files(
    classifier: Classifier, case: str, answered: list[_Answered], request: Request
) -> dict[str, Any]:
    """Returns what the case's row says of them. Its slices' rows get theirs."""
    by_scan = [list(own) for _, own in groupby(answered, lambda each: each.scan)]
    files: dict[str, Any] = {}
    if request.outline:
        outlines = [request.save_outline(own[0].scan, _outline(own), case) for own in by_scan]
        for own, written in zip(by_scan, outlines, strict=True):
            for each in own:
                each.row["outline"] = written["outline"]
        several = {"outline": "; ".join(each["outline"] for each in outlines), "volume_ml": None}
        files |= outlines[0] if len(outlines) == 1 else several
    if request.explain:
        slices = _table([each.row for each in answered])
        row = patient_table(slices, classifier.scope, classifier.classes).iloc[0].to_dict()
        shown = [_shown(own, request.outline) for own in by_scan]
        files["page"] = request.save_page(row | files, shown, classifier.about.notes)
        key_slices = row["key_slices"].split("; ")
        for scan, piece, answer, own_row in answered:
            own_row["explanation"] = files["page"]
            if answer.heat is not None and (scan.count == 1 or str(piece.number) in key_slices):
                picture = request.save_picture(own_row["path"], piece.pixels, answer.heat[0])
                own_row["explanation"] = picture
    return files


def _outline(answered: list[_Answered]) -> list:
    return [each.answer.outline[0] for each in answered if each.answer.outline is not None]


def _shown(answered: list[_Answered], outlined: bool) -> Shown:
    scan = answered[0].scan
    return Shown(
        {scan.sequence or Path(scan.title).name: [each.piece.pixels for each in answered]},
        [each.answer.heat[0] for each in answered if each.answer.heat is not None],
        _outline(answered) if outlined else None,
        scan.header.plane if scan.header.affines is not None else "",
    )
