"""The one loop from cases to answers: for test sets, `evaluate`, `predict` and the server."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from tumorlab.inference.cases import Case, WholeCase
from tumorlab.inference.classifier import Answers, Classifier
from tumorlab.inference.clinical import objection_to_values
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.outliner import lesion_of

_BLOCK_SLICES = 128
Embedders = Mapping[Blueprint, Callable[[np.ndarray], np.ndarray]]


@dataclass(frozen=True)
class Question[Origin]:
    """`origin` is the caller's. `voters` chooses the folds that answer, which are otherwise those
    that did not learn from the case. `covariates` are for a model that has such."""

    origin: Origin
    case: Case
    explain: bool = False
    voters: np.ndarray | None = None
    covariates: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Answer:
    """Where the case has an objection, `predicted` is no verdict. `heat`, from 0 to 1, and the
    bool `outline` lie on the user's own slices, and are there if they were asked for."""

    case: Case
    probabilities: np.ndarray
    threshold: float
    predicted: int
    voters: np.ndarray
    by_fold: np.ndarray
    key_slices: tuple[int, ...]
    heat: np.ndarray | None
    outline: np.ndarray | None

    def as_row(self, classes: Sequence[str]) -> dict[str, Any]:
        folds, objection = ", ".join(map(str, np.flatnonzero(self.voters) + 1)), self.case.objection
        return {
            "predicted": None if objection else classes[self.predicted],
            **{f"p_{name}": float(p) for name, p in zip(classes, self.probabilities, strict=True)},
            **self.of_whole_scans(),
            "threshold": self.threshold,
            "answered_by": "all folds" if self.voters.all() else f"fold {folds}",
            "note": objection or None,
        }

    def of_whole_scans(self) -> dict[str, str]:
        """The sequence whose slices are numbered comes first."""
        if not isinstance(self.case, WholeCase):
            return {}
        stack = self.case.stack
        used = sorted(stack.used, key=lambda name: name != stack.lead)
        return {"key_slices": "; ".join(map(str, self.key_slices)), "sequences": "; ".join(used)}


def answer_all[Origin](
    classifier: Classifier,
    questions: Iterable[Question[Origin]],
    *,
    outline: bool = False,
    embedders: Embedders | None = None,
) -> Iterator[tuple[Origin, Answer]]:
    """`embedders` give what the networks' trunks would, from a cache."""
    embedders = embedders or {each: net.embed for each, net in classifier.networks.items()}
    for block in _blocks(questions, 1 if classifier.layout else _BLOCK_SLICES):
        inputs = np.concatenate([each.case.inputs for each in block])
        sizes = np.array([len(each.case.inputs) for each in block])
        voters = np.array(
            [classifier.voters(q.case.images) if q.voters is None else q.voters for q in block]
        )
        features = {blueprint: embed(inputs) for blueprint, embed in embedders.items()}
        names = [covariate.name for covariate in classifier.covariates]
        covariates = pd.DataFrame([dict(each.covariates) for each in block], columns=names)
        answers = classifier.answer(inputs, features, sizes, voters, covariates, outline=outline)
        ends = np.cumsum(sizes)[:-1]
        evidence = _evidence(classifier, block, inputs, voters, answers, ends)
        outlines = (
            [None] * len(block) if answers.outlines is None else np.split(answers.outlines, ends)
        )
        for index, question in enumerate(block):
            case, own, found = question.case, evidence.get(index), outlines[index]
            probabilities, predicted = answers.probabilities[index], int(answers.predicted[index])
            if objection := objection_to_values(classifier.clinical, question.covariates):
                case = replace(case, objection=case.objection or objection)
            heat = None
            if question.explain and own is not None:
                heat = case.placed(classifier.heat(own, probabilities))
            if found is not None:
                has_lesion = classifier.classes[predicted] != classifier.lesion_free
                lesion = lesion_of(found * has_lesion, answers.outline_thresholds[index])
                found = case.placed(lesion) > 0.5
            verdict = probabilities, float(answers.thresholds[index]), predicted, voters[index]
            key_slices = () if own is None else case.key_slices(own)
            by_fold = answers.by_fold[index]
            yield question.origin, Answer(case, *verdict, by_fold, key_slices, heat, found)


def _evidence(
    classifier: Classifier,
    block: Sequence[Question],
    inputs: np.ndarray,
    voters: np.ndarray,
    answers: Answers,
    ends: np.ndarray,
) -> dict[int, np.ndarray]:
    """By the place in the block. Where it costs a further pass, only of those that ask for it."""
    if answers.evidence is not None:
        return dict(enumerate(np.split(answers.evidence, ends)))
    if not (asked := [index for index, question in enumerate(block) if question.explain]):
        return {}
    maps = classifier.gradient_evidence(inputs[asked], answers.predicted[asked], voters[asked])
    return dict(zip(asked, maps[:, None], strict=True))


def _blocks(questions: Iterable[Question], most_slices: int) -> Iterator[list[Question]]:
    block, slices = [], 0
    for question in questions:
        block.append(question)
        slices += len(question.case.inputs)
        if slices >= most_slices:
            yield block
            block, slices = [], 0
    if block:
        yield block
