"""The one loop from slices to answers: for test sets, `evaluate`, `predict` and the server."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from tumorlab.common import cores
from tumorlab.inference.classifier import Classifier
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import owners_of
from tumorlab.reading import Slice

_BLOCK_SLICES = 128
Origin = TypeVar("Origin")
Embedders = Mapping[Blueprint, Callable[[np.ndarray], np.ndarray]]


@dataclass(frozen=True)
class Case(Generic[Origin]):
    """The slices that get one answer. `origin` is the caller's. `voters` chooses the folds that
    answer, which are otherwise those that did not learn from it."""

    origin: Origin
    slices: Sequence[np.ndarray]
    sequence: str = ""
    plane: str = ""
    voters: np.ndarray | None = None

    @classmethod
    def of_slice(cls, origin: Origin, piece: Slice, sequence: str) -> "Case[Origin]":
        return cls(origin, [piece.pixels], sequence, str(piece.details.get("plane", "")))


@dataclass(frozen=True)
class Answer:
    """With an `objection`, the case is outside the model's scope, and `predicted` is no verdict."""

    probabilities: np.ndarray
    threshold: float
    predicted: int
    voters: np.ndarray
    objection: str
    heats: Sequence[np.ndarray]

    def as_row(self, classes: Sequence[str]) -> dict[str, Any]:
        folds = ", ".join(map(str, np.flatnonzero(self.voters) + 1))
        return {
            "predicted": None if self.objection else classes[self.predicted],
            **{f"p_{name}": float(p) for name, p in zip(classes, self.probabilities, strict=True)},
            "threshold": self.threshold,
            "answered_by": "all folds" if self.voters.all() else f"fold {folds}",
            "note": self.objection or None,
        }


def answer_cases(
    classifier: Classifier,
    cases: Iterable[Case[Origin]],
    *,
    explain: bool = False,
    embedders: Embedders | None = None,
) -> Iterator[tuple[Case[Origin], Answer]]:
    """`embedders` give what the networks' trunks would, from a cache."""
    embedders = embedders or {each: net.embed for each, net in classifier.networks.items()}
    for block in _blocks(cases):
        slices = [pixels for case in block for pixels in case.slices]
        sizes = np.array([len(case.slices) for case in block])
        voters = classifier.voters([case.slices for case in block])
        for index, case in enumerate(block):
            if case.voters is not None:
                voters[index] = case.voters
        inputs = classifier.inputs(slices)
        features = {blueprint: embed(inputs) for blueprint, embed in embedders.items()}
        probabilities, thresholds, predicted = classifier.answer(features, sizes, voters)
        heats = classifier.explain(slices, predicted[owners_of(sizes)]) if explain else []
        objections = cores.threads().map(lambda case: _objection(classifier, case), block)
        ends = np.cumsum(sizes)
        for index, (case, objection) in enumerate(zip(block, objections, strict=True)):
            own = heats[ends[index] - sizes[index] : ends[index]]
            verdict = probabilities[index], float(thresholds[index]), int(predicted[index])
            yield case, Answer(*verdict, voters[index], objection, own)


def _objection(classifier: Classifier, case: Case) -> str:
    """A whole scan ends in slices of air, so one slice that looks like a scan is enough."""
    if objection := classifier.scope.objection_to_scan(case.sequence, case.plane):
        return objection
    to_each = [classifier.scope.objection_to_picture(pixels) for pixels in case.slices]
    return to_each[0] if all(to_each) else ""


def _blocks(cases: Iterable[Case[Origin]]) -> Iterator[list[Case[Origin]]]:
    block, slices = [], 0
    for case in cases:
        block.append(case)
        slices += len(case.slices)
        if slices >= _BLOCK_SLICES:
            yield block
            block, slices = [], 0
    if block:
        yield block
