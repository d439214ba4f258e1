"""The patients that `--hold-out` keeps from training, for an external test."""

import re
from dataclasses import dataclass
from datetime import datetime
from itertools import product
from typing import Self

import pandas as pd
from dateutil import parser

from tumorlab.cohorts.entries import Inventory, some
from tumorlab.cohorts.patients.joining import join_patients
from tumorlab.common.errors import InputError
from tumorlab.common.words import counted
from tumorlab.reading.people import tagged_patients
from tumorlab.reading.values import as_levels, as_numbers, known

_DATE = r"\d+[-/.]\d+[-/.]\d+.*|(19|20)\d\d(-[01]\d|[01]\d[0-3]\d)|.*[a-z]{3}.*\d\d"
_DAY_AND_MONTH = r"^(\d\d?)([-/.])(\d\d?)[-/.]"
_SERIAL_DATE = r"[2-5]\d{4}(\.\d+)?"  # a spreadsheet's count of days
# What a date that names only its year or month is completed by.
_EARLIEST, _LATEST = datetime(2000, 1, 1), datetime(2000, 12, 31)


@dataclass(frozen=True)
class HoldOut:
    """Each of `values` is a cell's text, or a range `FROM..TO` that may lack one end."""

    column: str
    values: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        column, _, given = text.partition("=")
        values = tuple(value.strip() for value in given.split(","))
        if not column.strip() or {"", ".."} & set(values):
            raise InputError(
                f"Cannot read --hold-out '{text}'. Write a column and its values, such as site=B,C "
                "or year=2021.."
            )
        return cls(column.strip(), values)

    def selects(self, cells: pd.Series) -> pd.Series:
        selected, levels = pd.Series(False, cells.index), as_levels(self.column.lower(), cells)
        for value in self.values:
            if ".." in value:
                own = self._within(known(cells), *map(str.strip, value.lower().split("..", 1)))
            else:
                own = levels == as_levels(self.column.lower(), pd.Series([*cells, value])).iloc[-1]
            if not own.any():
                raise InputError(
                    f"--hold-out: no scan has '{value}' in the column '{self.column}'. It holds: "
                    f"{some(set(cells) - {''}, 12) or 'nothing'}."
                )
            selected |= own.reindex(cells.index, fill_value=False)
        return selected

    def _within(self, cells: pd.Series, start: str, end: str) -> pd.Series:
        is_serial = cells.str.fullmatch(_SERIAL_DATE)
        if is_serial.any() and re.match(r"(19|20)\d\d(\D|$)", start or end):
            days = pd.to_datetime(cells[is_serial].astype(float), unit="D", origin="1899-12-30")
            cells = cells.mask(is_serial, days.dt.strftime("%Y-%m-%d"))
        if not pd.Series([*cells, start, end]).str.fullmatch(_DATE).any():
            low, high = as_numbers(pd.Series([start, end]), self.column)
            numbers = as_numbers(cells, self.column)
            return ~((numbers < low) | (numbers > high))
        first = self._date(start, True, _EARLIEST) if start else datetime.min
        last = self._date(end, True, _LATEST) if end else datetime.max
        if any(re.match(_DAY_AND_MONTH, each) for each in (start, end)):
            raise InputError("--hold-out: write a date with its year first, as in 2021-06-30..")
        readings = {
            tuple(first <= self._date(cell, day_first, completion) <= last for cell in cells)
            for day_first, completion in product(_orders(cells), (_EARLIEST, _LATEST))
        }
        if len(readings) > 1:
            raise InputError(
                f"--hold-out: the dates in '{self.column}' lack a day, or do not show whether day "
                "or month comes first, and that decides who is held out. Write them as 2021-06-30."
            )
        return pd.Series(readings.pop(), cells.index, bool)

    def _date(self, text: str, day_first: bool, completion: datetime) -> datetime:
        day_first &= bool(re.match(_DAY_AND_MONTH, text))
        try:
            date = parser.parse(text, dayfirst=day_first, default=completion, ignoretz=True)
        except ValueError, OverflowError:
            raise InputError(
                f"--hold-out: '{text}' in '{self.column}' is no date. Write it as 2021-06-30."
            ) from None
        return datetime(date.year, date.month, date.day)


def _orders(cells: pd.Series) -> list[bool]:
    """Whether the day comes first: both, unless the dates show it."""
    first, mark, second = (column for _, column in cells.str.extract(_DAY_AND_MONTH).items())
    day_first = (first.astype(float) > 12).any() or (mark == ".").any()
    month_first = (second.astype(float) > 12).any()
    return [True, False] if day_first == month_first else [bool(day_first)]


def keep_one_side(inventory: Inventory, rule: HoldOut, *, external: bool) -> None:
    """Before anything is learned from the scans, even which sequences the cohort has."""
    entries = inventory.entries
    cells = pd.Series([entry.hold_out_cell for entry in entries], dtype=str)
    held = rule.selects(cells)
    given, tagged = [e.patient for e in entries], tagged_patients([e.scan for e in entries])
    patients = pd.Series(join_patients(given, tagged)).str.casefold()
    also_held = ~held & patients.isin(set(patients[held]) - {""})
    if (held | also_held).all():
        raise InputError(f"--hold-out leaves nobody to train on. Check '{rule.column}'.")
    if external:
        inventory.entries = [entries[row] for row in held.index[held]]
        inventory.passed_over.clear()
        inventory.notes, inventory.remarks = [], []
        return
    inventory.leave_out((entries[row] for row in held.index[held]), "held out")
    if also_held.any():
        others = (entries[row] for row in held.index[also_held])
        inventory.leave_out(others, "other scans of held-out patients")
        count = counted(patients[also_held].nunique(), "held-out patient")
        inventory.notes.append(f"Left out: the other scans of {count}, which could leak.")
    if unknown := (~held & ~also_held).drop(known(cells).index).sum():
        inventory.notes.append(
            f"Not held out: {counted(unknown, 'scan')} with no value in '{rule.column}'."
        )
