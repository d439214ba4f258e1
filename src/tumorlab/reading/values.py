"""What a spreadsheet says of a patient, as a number or a category, however it is spelled."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd

from tumorlab.common.errors import InputError, listing

NO_VALUE = (
    r"\[?(unknown|unk|missing|pending|n\.?d\.?|n\.a\.?|not (available|applicable|done|tested"
    r"|reported|known|evaluated)|#(value|ref|div/0)!)\]?"
)
PLACEHOLDER = r"#?n/?a|nan|null|\?"
# Categories even where they are coded by numbers.
_CATEGORIES = re.compile(
    r"(.*_)?(sex|site|side|laterality|histology|subtype|type|diagnosis|manufacturer|scanner)"
)
_NUMBER_AND_UNIT = r"^([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d+)?) ?([^\W\d_]*[23]?|%|kg/m2)\.?$"
# Beside another mark for the decimals, a thousands separator is not in doubt.
_GROUPED_DIGITS = re.compile(r"-?\d{1,3}([., '])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+")
_UNITS = dict.fromkeys(("y", "yr", "yrs", "year", "years", "j", "jahre"), "years")
_SEXES = dict.fromkeys(("m", "man", "männlich"), "male") | dict.fromkeys(
    ("f", "w", "woman", "weiblich"), "female"
)
_ANSWERS = {"y": "yes", "true": "yes", "n": "no", "false": "no"}


@dataclass(frozen=True)
class Covariate:
    """A column that a clinical model reads. `unit` is the one that its cells named, if any."""

    name: str
    header: str
    is_number: bool
    unit: str

    @classmethod
    def of(cls, name: str, header: str, cells: pd.Series) -> Self:
        is_number = is_quantity(name, cells)
        return cls(name, header, is_number, _unit_of(cells) if is_number else "")

    def read(self, cells: pd.Series) -> pd.Series:
        """Numbers or categories, and NaN where a value is missing."""
        if not self.is_number:
            return as_levels(self.name, cells)
        own = {"", self.unit or ("years" if self.name == "age" else "")}
        if (unit := _unit_of(cells)) not in own | set(
            re.split(r"[\s_()\[\]]", self.header.lower())
        ):
            raise InputError(
                f"'{self.header}' is given in {unit}, which the training table did not use. Give "
                "plain numbers, in that table's unit."
            )
        return as_numbers(cells, self.header)


def read_values(covariates: Sequence[Covariate], cells: Mapping[str, Any]) -> dict[str, Any]:
    """Of one patient, for the covariates that `cells` names."""
    given = (each for each in covariates if each.name in cells)
    return {each.name: each.read(pd.Series([cells[each.name]])).iloc[0] for each in given}


def known(cells: pd.Series) -> pd.Series:
    """In lower case, without the cells that say nothing."""
    text = cells.astype("string").fillna("")
    text = text.map({cell: _tidy(cell) for cell in text.unique()}).astype(str)
    says_nothing = text.str.fullmatch(f"{NO_VALUE}|{PLACEHOLDER}|\\.?")
    if "+" not in set(text):
        says_nothing |= text.str.fullmatch("[-–]+")
    return text[~says_nothing]


def is_quantity(name: str, cells: pd.Series) -> bool:
    numbers = known(cells).str.extract(_NUMBER_AND_UNIT)
    has_one_unit = numbers[1].replace(_UNITS).replace("", None).value_counts().iloc[1:].sum() < 2
    return bool(numbers[0].notna().mean() > 0.5 and has_one_unit) and not _CATEGORIES.fullmatch(
        name
    )


def plain_numbers(cells: pd.Series) -> pd.Series:
    """NaN where a value is missing, or could be misread."""
    parts = known(cells).str.extract(_NUMBER_AND_UNIT)
    digits, units = parts[0].fillna(""), parts[1].fillna("").replace(_UNITS)
    unclear = (digits == "") | ~units.isin(["", _unit_of(cells)])
    thousands = digits.str.fullmatch(r"[1-9]\d{0,2},\d{3}")
    if not thousands.all() and not digits[~thousands].str.contains("[.,]").any():
        unclear |= thousands
    return digits[~unclear].str.replace(",", ".").astype(float).reindex(cells.index)


def as_numbers(cells: pd.Series, header: str) -> pd.Series:
    """NaN where a value is missing. One that could be misread is refused."""
    text, numbers = known(cells), plain_numbers(cells)
    if len(unclear := text[~np.isfinite(numbers[text.index])]):
        raise InputError(
            f"'{header}' is a number, but these values are not plainly one. Write each in the "
            "same unit, without signs such as > and without a thousands separator, or leave it "
            f"empty:{listing(sorted(set(unclear)))}"
        )
    return numbers


def as_levels(name: str, cells: pd.Series) -> pd.Series:
    """NaN where a value is missing."""
    levels = known(cells).str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
    if name == "sex":
        levels = levels.replace(_SEXES)
    elif set(levels) <= {*_ANSWERS, "yes", "no"}:
        levels = levels.replace(_ANSWERS)
    return levels.reindex(cells.index)


def _unit_of(cells: pd.Series) -> str:
    units = known(cells).str.extract(_NUMBER_AND_UNIT)[1].dropna().replace(_UNITS)
    return units[units != ""].mode().get(0, "")


def _tidy(cell: str) -> str:
    cell = " ".join(unicodedata.normalize("NFKC", cell).replace("−", "-").lower().split())
    grouped = _GROUPED_DIGITS.fullmatch(cell)
    return cell.replace(grouped[1], "") if grouped else cell
