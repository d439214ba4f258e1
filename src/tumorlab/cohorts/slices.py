"""Which slices of a volume or series carry its label."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tumorlab.cohorts.entries import Entry, some
from tumorlab.common.errors import InputError
from tumorlab.reading import Scan

WHOLE = "whole"

_RULE = re.compile(r"all|middle(?:\s*:\s*([1-9]\d*))?")
_RANGE = re.compile(r"(\d+)(?:-(\d+)|\.0)?")
_DATE = re.compile(
    r"\d+[-/.]\d+[-/.]\d+.*|\d+/\d+|\d{5}"
    r"|(\d+\W*)?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*(\W*\d+)*"
)
_FORMS = "ranges such as 8-12 or 3;5, or a rule: mask, all, middle or middle:N"


@dataclass(frozen=True)
class Choice:
    numbers: tuple[int, ...]  # from 1
    knows_lesion: bool = False
    rule: str = ""  # all or middle:N, if one that needs no knowledge of the lesion chose them


def check_rule(rule: str | None) -> None:
    fallback = _split_rule(rule)[1]
    if rule is not None and (not rule.strip() or (fallback and not _RULE.fullmatch(fallback))):
        raise InputError(
            f"--slices (data.slices) is '{rule}', but must be mask, all, middle or middle:N. "
            "Ranges differ by patient, so they go in a label table's 'slices' column."
        )


def are_whole(entries: Sequence[Entry], rule: str | None) -> bool:
    """Whether there are volumes, and nobody chose slices of any."""
    volumes = [entry for entry in entries if entry.scan.count > 1]
    return bool(volumes) and not rule and not any(entry.slices for entry in volumes)


def choose_slices(entry: Entry, masks: list[np.ndarray], rule: str | None) -> Choice:
    """By the table's `slices` cell, else by the mask, else by the rule in the settings. A mask
    may give way to a rule."""
    count = entry.scan.count
    if count == 1:
        return Choice((1,))
    asks_for_mask, fallback = _split_rule(entry.slices or rule)
    if entry.slices and not asks_for_mask:
        return _parse(entry.slices, entry.scan)
    marked = tuple(number for number, mask in enumerate(masks, 1) if mask.any())
    if marked and (asks_for_mask or not (fallback and entry.mask_gives_way)):
        return Choice(marked, knows_lesion=True)
    if fallback:
        return _parse(fallback, entry.scan)
    if asks_for_mask:
        raise InputError(
            f"has {'an empty' if masks else 'no'} mask to choose its slices by. Add one, or say "
            "what to take of such scans, as in --slices mask,middle:5."
        )
    raise InputError(
        f"has {count} slices{' and an empty mask' if masks else ''}, and its label may not hold "
        "for all. Choose with --slices RULE (all, middle, middle:N), or give a mask or ranges "
        "(8-12) in a label table; tumorlab preview shows the slices with their numbers. The "
        "papers' models and your own need chosen slices; `tumorlab train` takes whole scans if no "
        "scan has any chosen."
    )


def _split_rule(rule: str | None) -> tuple[bool, str]:
    """Whether it asks for the mask, and the rest: `mask,middle:5` serves scans with none too."""
    text = (rule or "").strip().lower()
    first, _, rest = text.partition(",")
    return (True, rest.strip()) if first.strip() == "mask" else (False, text)


def by_rule(rule: str, count: int) -> tuple[int, ...]:
    """The slices, of so many, that `all` or `middle:N` takes."""
    wanted = count if rule == "all" else min(int(rule.removeprefix("middle:")), count)
    first = (count - wanted) // 2 + 1
    return tuple(range(first, first + wanted))


def _parse(text: str, scan: Scan) -> Choice:
    typed, count = text.strip().lstrip("'").lower(), scan.count
    cell = re.sub(r"\s*(?:[-–—−]|\bto\b)\s*", "-", typed.removeprefix("#"))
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
    if scan.gaps and max(numbers) > scan.gaps[0].after and not typed.startswith("#"):
        raise InputError(
            f"slices are missing ({some(map(str, scan.gaps))}), so the numbers '{text}' may count "
            "them or not. Export the series whole, or write the numbers that tumorlab preview "
            "shows after a #, as in #8-12."
        )
    return Choice(tuple(sorted(numbers)), knows_lesion=True)
