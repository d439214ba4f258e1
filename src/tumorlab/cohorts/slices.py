"""Which slices of a volume or series carry its label."""

import re
from dataclasses import dataclass

import numpy as np

from tumorlab.cohorts.entries import Entry
from tumorlab.common.errors import InputError

_RULE = re.compile(r"all|middle(?:\s*:\s*([1-9]\d*))?")
_RANGE = re.compile(r"(\d+)(?:-(\d+)|\.0)?")
_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d+.*|\d+/\d+|\d{5}"
    r"|(\d+\W*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(\W*\d+)*"
)
_FORMS = "ranges such as 8-12 or 3;5, or a rule: all, middle or middle:N"


@dataclass(frozen=True)
class Choice:
    numbers: tuple[int, ...]  # from 1
    knows_lesion: bool = False
    rule: str = ""  # all or middle:N, if one that needs no knowledge of the lesion chose them


def check_rule(rule: str | None) -> None:
    if rule is not None and not _RULE.fullmatch(rule.strip().lower()):
        raise InputError(
            f"--slices (data.slices) is '{rule}', but must be all, middle or middle:N. "
            "Ranges differ by patient, so they go in a label table's 'slices' column."
        )


def choose_slices(entry: Entry, masks: list[np.ndarray], rule: str | None) -> Choice:
    """By the table's `slices` cell, else by the mask, else by the rule in the settings."""
    count = entry.scan.count
    if count == 1:
        return Choice((1,))
    if entry.slices:
        return _parse(entry.slices, count)
    if marked := tuple(number for number, mask in enumerate(masks, 1) if mask.any()):
        return Choice(marked, knows_lesion=True)
    if rule:
        return _parse(rule, count)
    raise InputError(
        f"has {count} slices{' and an empty mask' if masks else ''}, and its label may not hold "
        "for all. Choose with --slices RULE (all, middle, middle:N), or give a mask or ranges "
        "(8-12) in a label table; tumorlab preview shows the slices with their numbers."
    )


def by_rule(rule: str, count: int) -> tuple[int, ...]:
    """The slices, of so many, that `all` or `middle:N` takes."""
    wanted = count if rule == "all" else min(int(rule.removeprefix("middle:")), count)
    first = (count - wanted) // 2 + 1
    return tuple(range(first, first + wanted))


def _parse(text: str, count: int) -> Choice:
    cell = re.sub(r"\s*(?:[-–—−]|\bto\b)\s*", "-", text.strip().lstrip("'").lower())
    if rule := _RULE.fullmatch(cell):
        spelled = "all" if cell == "all" else f"middle:{rule[1] or 1}"
        return Choice(by_rule(spelled, count), rule=spelled)
    if _DATE.fullmatch(cell):
        raise InputError(
            f"the slices '{text}' are a date, which is what a spreadsheet makes of a range such as "
            "8-12. Format the column as text and enter the range again."
        )
    numbers: set[int] = set()
    for part in re.split(r"[;,\s]+", cell.rstrip(";,")):
        if not (span := _RANGE.fullmatch(part)):
            raise InputError(f"the slices '{text}' must be {_FORMS}.")
        first, last = int(span[1]), int(span[2] or span[1])
        if not 1 <= first <= last <= count:
            raise InputError(
                f"the slices '{text}' must run upwards within 1-{count}. "
                "tumorlab preview shows the slices with their numbers."
            )
        numbers.update(range(first, last + 1))
    return Choice(tuple(sorted(numbers)), knows_lesion=True)
