"""A stream of slices through a classifier, a block at a time."""

from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from tumorlab.inference.classifier import Classifier
from tumorlab.reading import Slice

_BLOCK = 128
Origin = TypeVar("Origin")


def predict_slices(
    classifier: Classifier, slices: Iterable[tuple[Origin, Slice, str]], *, explain: bool = False
) -> Iterator[tuple[Origin, Slice, dict[str, Any], np.ndarray | None]]:
    """Each slice, given with its sequence, with its answer as a table's row and, if asked for,
    its explanation. A slice outside the model's scope has a `note` and no `predicted`."""
    remaining, scope = iter(slices), classifier.scope
    while block := list(islice(remaining, _BLOCK)):
        pixels = [piece.pixels for _, piece, _ in block]
        voters = classifier.voters(pixels)
        answers = classifier.answer(classifier.features(pixels), voters)
        heats = classifier.explain(pixels, answers.predicted) if explain else None
        for index, (origin, piece, sequence) in enumerate(block):
            probabilities = zip(classifier.classes, answers.probabilities[index], strict=True)
            folds = ", ".join(map(str, np.flatnonzero(voters[index]) + 1))
            note = scope.objection_to_scan(sequence, str(piece.details.get("plane", "")))
            note = note or scope.objection_to_picture(piece.pixels)
            row = {
                "predicted": None if note else classifier.classes[answers.predicted[index]],
                **{f"p_{name}": float(probability) for name, probability in probabilities},
                "threshold": float(answers.thresholds[index]),
                "answered_by": "all folds" if voters[index].all() else f"fold {folds}",
                "note": note or None,
            }
            yield origin, piece, row, heats[index] if heats else None
