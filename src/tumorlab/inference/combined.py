"""Models of slices, one for each sequence, that answer together for a patient."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tumorlab.evaluation.scored import mean_answer
from tumorlab.inference.classifier import Classifier
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reading.values import Covariate


@dataclass(frozen=True)
class Combined:
    """`parts` go by the name of their sequence."""

    parts: Mapping[str, Classifier]
    covariates: tuple[Covariate, ...] = ()

    @property
    def classes(self) -> tuple[str, ...]:
        return next(iter(self.parts.values())).classes

    @property
    def unknown_sequence(self) -> str:
        return (
            f"Nothing says that this is one of the model's sequences ({', '.join(self.parts)}). "
            "Put it into a folder of that name."
        )

    def part_for(self, sequence: str, words: Sequence[str]) -> str | None:
        """By the sequence that a file tells, or else by words such as its folders' names."""
        sequence = sequence or next(filter(None, map(sequence_in_name, words)), "")
        fitting = [
            name
            for name, part in self.parts.items()
            if sequence and part.scope.sequence and not part.scope.objection_to_scan(sequence, "")
        ]
        named = [name for name in self.parts if name in map(str.lower, words)]
        exact = [name for name in fitting if self.parts[name].scope.sequence == sequence]
        if sequence:
            named = [
                name for name in named if name in fitting or not self.parts[name].scope.sequence
            ]
        return next(iter(named or exact or fitting), None)

    def verdict(self, rows: Mapping[str, Sequence[Mapping[str, Any]]]) -> dict[str, Any]:
        """From each sequence's rows of slices: the mean within each, and then the mean of those."""
        columns = [f"p_{name}" for name in self.classes]
        answered = {name: [r for r in own if not r["note"]] for name, own in rows.items()}
        means = {
            name: np.mean([[row[c] for c in (*columns, "threshold")] for row in own], axis=0)
            for name, own in answered.items()
            if own
        }
        if not means:
            notes = (row["note"] for own in rows.values() for row in own)
            return {"predicted": None, "note": next(notes, self.unknown_sequence)}
        by_sequence = np.array(list(means.values()))
        probabilities, predicted = mean_answer(by_sequence[:, :-1], by_sequence[:, -1])
        return {
            "predicted": self.classes[predicted],
            **dict(zip(columns, probabilities.tolist(), strict=True)),
            "sequences": "; ".join(means),
            "note": None,
        }
