"""A model of whole scans on new files: a row for each patient's folder, study or lone volume."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from tumorlab.cohorts.entries import Entry
from tumorlab.cohorts.examinations import case_paths, repeats_a_sequence, sort_into_cases
from tumorlab.common.errors import InputError
from tumorlab.inference.cases import WholeCase
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.matching import match_scans, read_case, why_none_fits
from tumorlab.inference.prediction import Answer, Question, answer_all
from tumorlab.predicting.patients import tagged_names
from tumorlab.predicting.request import Request
from tumorlab.reading import Scan, read_parallel
from tumorlab.reading.geometry import spacing_of
from tumorlab.reporting.case_page import Shown

Row = dict[str, Any]

_BY_CASE = "The model answers for the whole case, in patients.csv."


def predict_whole(
    classifier: Classifier, scans: Sequence[Scan], request: Request
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of the slices that were read, and those of the cases."""
    cases = _cases(classifier, scans, request)
    request.known.refuse_several(len(cases))
    rows: dict[str, Row] = {}
    slices: list[Row] = []

    def question(name: str) -> Question[tuple[str, dict[str, Scan]]] | None:
        own = cases[name]
        if not (matched := match_scans(classifier, own, [request.sequence] * len(own))):
            rows[name] = {"case": name, "note": why_none_fits(classifier, own)}
            return None
        try:
            case = read_case(classifier, matched)
        except InputError as error:
            request.problems.append(str(error))
            return None
        values = request.known.values(matched[case.stack.lead], case.lead.details)
        return Question((name, matched), case, request.explain, covariates=values)

    questions = filter(None, read_parallel(question, cases))
    with request.notify.step(f"Predicting with {classifier.about.name}") as advance:
        for (name, matched), answer in answer_all(classifier, questions, outline=request.outline):
            assert isinstance(answer.case, WholeCase)
            lead = matched[answer.case.stack.lead]
            rows[name] = _row(classifier, name, lead, answer, request)
            slices += _slice_rows(name, lead, answer)
            advance(len(rows), len(cases), f"{len(rows)} of {len(cases)} cases")
    always = ["case", "predicted", *(f"p_{name}" for name in classifier.classes), "key_slices"]
    always += ["sequences", "scan", *(["outline", "volume_ml"] if request.outline else [])]
    table = pd.DataFrame([rows[name] for name in cases if name in rows])
    columns = [*dict.fromkeys([*always, *table.columns.drop("note", errors="ignore")]), "note"]
    by_slice = pd.DataFrame(slices, columns=["path", "case", "scan", "slice", "key_rank"])
    by_slice = by_slice.astype({"key_rank": "Int64"}).assign(predicted=None, note=_BY_CASE)
    return by_slice, table.reindex(columns=columns)


def _cases(
    classifier: Classifier, scans: Sequence[Scan], request: Request
) -> dict[str, list[Scan]]:
    """Of a DICOM study the model picks its own series. Other files that it cannot tell apart get
    an answer each, since they may be several patients'."""
    names = tagged_names(scans)
    entries = [
        Entry(scan, scan.name.absolute().as_posix(), "", scan.sequence, patient=names[scan])
        for scan in scans
    ]
    knows_sequences = classifier.layout and (
        len(classifier.layout.sequences) > 1 or classifier.scope.parts[0].sequence
    )
    cases = []
    for case in sort_into_cases(entries):
        is_study = all(entry.scan.header.tags for entry in case)
        known = [entry for entry in case if entry.sequence]
        if request.sequence or not knows_sequences or (repeats_a_sequence(known) and not is_study):
            cases += [[entry] for entry in case]
        else:
            cases.append(case)
    as_given = [[replace(e, path=e.scan.name.as_posix()) for e in case] for case in cases]
    visits = Counter(case[0].patient for case in cases)
    named: dict[str, list[Scan]] = {}
    for case, path in zip(cases, case_paths(as_given), strict=True):
        patient, first = case[0].patient, case[0].scan
        path = first.title if len(case) == 1 and first.name in request.inputs else path
        name = f"{patient} ({path})" if patient and visits[patient] > 1 else patient or path
        named[name] = [entry.scan for entry in case]
    return named


def _row(classifier: Classifier, name: str, lead: Scan, answer: Answer, request: Request) -> Row:
    assert isinstance(answer.case, WholeCase) and classifier.layout
    row = {"case": name} | answer.as_row(classifier.classes) | {"scan": lead.title}
    caveats = list(classifier.about.notes)
    if missing := [s for s in classifier.layout.sequences if s not in answer.case.stack.used]:
        lack = f"was answered without {', '.join(missing)}, which may cost accuracy"
        caveats.insert(0, f"This case {lack}.")
        request.notify.warn(f"{request.unpacked.as_given(name)} {lack}.")
    if answer.outline is not None:
        row |= request.save_outline(lead, list(answer.outline), name)
    if request.explain:
        row["page"] = request.save_page(row, [_shown(lead, answer)], caveats)
    return row


def _slice_rows(name: str, lead: Scan, answer: Answer) -> Iterator[Row]:
    ranks = {number: rank for rank, number in enumerate(answer.key_slices, 1)}
    for number in range(1, lead.count + 1):
        place = {"path": lead.slice_path(number), "case": name, "scan": lead.title}
        yield place | {"slice": number, "key_rank": ranks.get(number)}


def _shown(scan: Scan, answer: Answer) -> Shown:
    case = answer.case
    assert isinstance(case, WholeCase) and answer.heat is not None
    lead = case.lead
    sequences = {case.stack.lead: list(lead.values)}
    for name in case.stack.used:
        if name not in sequences:
            sequences[name] = list(case.volumes[name].on_slices_of(lead))
    across, down, _ = spacing_of(lead.lattice.affine)
    outline = None if answer.outline is None else list(answer.outline)
    plane = scan.header.plane if lead.located else ""
    return Shown(sequences, list(answer.heat), outline, plane, float(down / across))
