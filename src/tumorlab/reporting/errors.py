"""A result's wrong answers, and what is known of each."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tumorlab.results.result import Result

MOST_SHOWN = 8
_SURE, _CLOSE = 0.9, 0.1


def code_of(image: str) -> str:
    """What a report calls a case. The letter keeps a spreadsheet from taking it for a number."""
    return f"x{image[:8]}"


def wrong_answers(result: Result) -> pd.DataFrame:
    """The worst first. `right` and `chosen` are the probabilities of the label and the answer."""
    rows = with_probabilities(result)
    return rows[rows.label != rows.predicted].sort_values("right", kind="stable")


def worst_errors(result: Result) -> pd.DataFrame:
    """One for each patient."""
    return wrong_answers(result).drop_duplicates("group").head(MOST_SHOWN)


def with_probabilities(result: Result) -> pd.DataFrame:
    scored, rows = result.scored, np.arange(len(result.predictions))
    return result.predictions.assign(
        right=scored.probabilities[rows, scored.labels],
        chosen=scored.probabilities[rows, scored.predicted],
    )


def explained(result: Result, row: Any) -> str:
    """`row` is one of `wrong_answers`."""
    return " ".join(_observations(result, row))


def _observations(result: Result, row: Any) -> Iterator[str]:
    if row.chosen >= _SURE:
        yield "The model was sure, so check the label."
    elif len(result.classes) == 2 and abs(row.p1 - row.threshold) < _CLOSE:
        yield "It was a close call."
    if objection := getattr(row, "objection", ""):
        yield objection
    size, outlined = (getattr(row, name, None) or 0 for name in ("lesion_size", "outlined"))
    if size > 0:
        yield (
            "The lesion was found, but misjudged."
            if row.overlap
            else "No outline touches the lesion."
        )
        if size < result.predictions.lesion_size[lambda sizes: sizes > 0].quantile(0.25):
            yield "It is among the smallest quarter of lesions."
    elif getattr(row, "lesion_size", None) == 0 and outlined:
        yield "The outline shows what it took for a lesion."
    elif getattr(row, "pointed", None) == 0:
        yield "The model looked outside the lesion."
    if used := getattr(row, "sequences", ""):
        usual = result.predictions.sequences.mode()[0].split("; ")
        if lacking := sorted(set(usual) - set(used.split("; "))):
            yield f"The case lacks {', '.join(lacking)}."
    own = result.predictions[result.predictions.group == row.group]
    if len(own) > 1:
        owner = "patient" if row.person else "group"
        wrong = (own.label != own.predicted).sum()
        yield f"Wrong: {wrong} of this {owner}'s {len(own)} {result.about.unit}s."
