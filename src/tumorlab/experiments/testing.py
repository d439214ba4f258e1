"""A classifier's answers on a cohort's rows, from their files, as for a new patient."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tumorlab.cohorts.covariates import values_in
from tumorlab.common.progress import Advance
from tumorlab.inference.cases import Case, SliceCase, WholeCase
from tumorlab.inference.classifier import Classifier
from tumorlab.inference.prediction import Answer, Embedders, Question, answer_all
from tumorlab.inputs.filters import apply_filters
from tumorlab.inputs.prepared import Prepared
from tumorlab.reading import read_parallel

_MOST_LOCALISED = 400


class Tested(NamedTuple):
    """`mask` is the row's own, on the slices that its answer's maps lie on."""

    row: Any
    answer: Answer
    mask: np.ndarray | None


class Tester:
    """`embedders` are as in `answer_all`."""

    def __init__(
        self, prepared: Prepared, classifier: Classifier, embedders: Embedders | None = None
    ) -> None:
        self.prepared, self.classifier, self._embedders = prepared, classifier, embedders
        details = prepared.cohort.details.reindex(columns=["sequence", "plane"], fill_value="")
        self._told = details.fillna("").to_numpy()
        self._has_mask = (prepared.cohort.table.lesion != "").to_numpy()
        self._covariates = values_in(prepared.cohort, classifier.covariates).T.to_dict()

    def answers(self, rows: pd.DataFrame, explained: Collection[str]) -> Iterator[Tested]:
        """`rows` has row, image, variant and filters, and may have `voters`. `explained` are
        hashes of images."""

        def question(row: Any) -> Question:
            explain = row.image in explained
            needs_mask = explain or self.classifier.blueprint.outlines or self.classifier.layout
            wants_mask = bool(self._has_mask[row.row] and needs_mask)
            case, mask = self._case_and_mask(row, wants_mask)
            voters = getattr(row, "voters", None)
            return Question((row, mask), case, explain, voters, self._covariates[row.row])

        questions = read_parallel(question, rows.itertuples())
        answers = answer_all(self.classifier, questions, outline=True, embedders=self._embedders)
        return (Tested(row, answer, mask) for (row, mask), answer in answers)

    def predictions(
        self,
        rows: pd.DataFrame,
        advance: Advance = lambda done, total, detail, seconds_left=None: None,
    ) -> pd.DataFrame:
        """As `Result.predictions`, with `by_fold`. `rows` also has group, person, fold, label."""
        # Hash order is a fair sample, and the same one for every model.
        localised = set(sorted(set(rows.image[self._has_mask[rows.row]]))[:_MOST_LOCALISED])
        if self.classifier.layout:
            localised = set()  # by the key slices, which every answer has
        records = []
        for tested in self.answers(rows, localised):
            records.append(self._record(tested))
            advance(len(records), len(rows), f"{len(records)} of {len(rows)}")
        named = rows[["row", "image", "variant", "filters", "group", "person", "fold"]]
        labels = rows.label.map(self.classifier.classes.index)
        return named.assign(label=labels).reset_index(drop=True).join(pd.DataFrame(records))

    def _case_and_mask(self, row: Any, wants_mask: bool) -> tuple[Case, np.ndarray | None]:
        cohort = self.prepared.cohort
        if self.classifier.layout:
            examination = cohort.examination(row.row)
            volumes = examination.volumes()
            whole = WholeCase.of(self.classifier, volumes)
            lesion = examination.lesion(volumes, whole.stack.lead) if wants_mask else None
            if lesion is None:
                return whole, None
            return whole, lesion.on_slices_of(whole.lead) > 127
        pixels = apply_filters(cohort.pixels(row.row), row.filters)
        signs = None if row.filters else self.prepared.signs[row.image]
        sequence, plane = self._told[row.row]
        mask = cohort.mask(row.row) if wants_mask else None
        case = SliceCase.of(self.classifier, pixels, sequence, plane, signs)
        return case, None if mask is None else mask[None]

    def _record(self, tested: Tested) -> dict[str, Any]:
        row, answer, mask = tested
        record: dict[str, Any] = {
            "predicted": answer.predicted,
            "threshold": answer.threshold,
            "objection": answer.case.objection,
            "by_fold": answer.by_fold,
            **{f"p{index}": p for index, p in enumerate(answer.probabilities)},
            **answer.of_whole_scans(),
        }
        if mask is not None and mask.any() and (answer.key_slices or answer.heat is not None):
            record |= _localisation(answer, mask)
        if answer.outline is not None:
            record |= {"outlined": answer.outline.sum(), "voxel_ml": _voxel_ml(answer.case)}
            if mask is not None:
                record |= {"lesion_size": mask.sum(), "overlap": (mask & answer.outline).sum()}
            elif row.label == self.classifier.lesion_free:
                record |= {"lesion_size": 0, "overlap": 0}
        return record


def _localisation(answer: Answer, mask: np.ndarray) -> dict[str, float]:
    """Whether the explanation points at the lesion, and how often chance would."""
    if answer.key_slices:
        holds_lesion = mask.max(axis=(1, 2))
        return {
            "pointed": float(holds_lesion[answer.key_slices[0] - 1]),
            "chance": holds_lesion.mean(),
        }
    assert answer.heat is not None
    seen = answer.case.placed(np.ones((1, 1, 1), np.float32)) > 0
    hit = answer.heat.any() and mask.flat[answer.heat.argmax()]
    return {"pointed": float(hit), "chance": mask[seen].mean()}


def _voxel_ml(case: Case) -> float:
    if isinstance(case, WholeCase) and case.lead.located:
        return abs(np.linalg.det(case.lead.lattice.affine)) / 1000
    return np.nan
