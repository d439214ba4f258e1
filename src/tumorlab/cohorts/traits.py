"""Which of a table's further columns may be logged: known traits, and those that the user names."""

import re
from collections.abc import Sequence

import pandas as pd

from tumorlab.cohorts.classes import tidy_label
from tumorlab.cohorts.hold_out import HoldOut
from tumorlab.cohorts.tables import Sheet, column_among
from tumorlab.common.errors import InputError
from tumorlab.settings.schema import DataSettings

COHORT_COLUMNS = ("path", "label", "patient", "accession", "sequence", "slices", "mask", "split")
# What DICOM files tell, with the header that each gets.
FROM_TAGS = {
    "age": "Age",
    "sex": "Sex",
    "manufacturer": "Manufacturer",
    "scanner": "Scanner",
    "field_strength": "Field strength",
}

_MOST_CHARACTERS = 40
_MOST_WORDS = 5

_KNOWN_TRAIT = re.compile(
    r"(tumou?r_|who_|lesion_)?(age|sex|site|grade|stage|side|laterality|histology|subtype|type"
    r"|diagnosis|size|diameter|volume|plane|contrast|manufacturer|scanner|field_strength"
    r"|year|idh1?|mgmt|1p_?19q|codeletion)(_(mm|cm|ml|t|years|months|group|status))?"
)
_IDENTIFYING_VALUE = re.compile(
    r"(?<![\d.,])\d{5,}"  # record numbers, 20240131, a spreadsheet's serial dates
    r"|\d+[-/.]\d+[-/.]\d+|(19|20)\d\d"
    r"|\d[-. ]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"|[@^\\\n]|\b(dr|prof|mrs?|ms)\b\.? [a-z]",
    re.IGNORECASE,
)
_SMALL_NUMBER = r"-?\d{1,3}([.,]\d+)?"


def allowed_columns(sheet: Sheet, named: Sequence[str] | None) -> list[str]:
    """A known trait is left out too if a value looks identifying, as in a slipped column."""
    asked = {h if h in sheet.headers else sheet.column_headed(h) for h in named or ()}
    if reserved := asked & set(COHORT_COLUMNS):
        header = sheet.headers[min(reserved)]
        raise InputError(f"--traits names '{header}', which is no trait. Leave it out.")
    return [
        name
        for name in sheet.cells.columns
        if name in asked or (_KNOWN_TRAIT.fullmatch(name) and _is_harmless(sheet.cells[name]))
    ]


def traits_to_read(sheet: Sheet, settings: DataSettings) -> list[str]:
    """With the covariates, of which some may be left to the scans' own tags."""
    covariates = []
    for header in settings.covariates or ():
        if column_among(sheet.headers, header) or not column_among(FROM_TAGS, header):
            covariates.append(_patients_fact(sheet, header, "--covariates"))
    return allowed_columns(sheet, [*(settings.traits or ()), *covariates])


def hold_out_column(sheet: Sheet, settings: DataSettings) -> str:
    if not settings.hold_out:
        return ""
    return _patients_fact(sheet, HoldOut.parse(settings.hold_out).column, "--hold-out")


def _patients_fact(sheet: Sheet, header: str, option: str) -> str:
    name = sheet.column_headed(header)
    if name in COHORT_COLUMNS or sheet.headers[name] == sheet.headers["label"]:
        raise InputError(
            f"{option} names '{sheet.headers[name]}', which holds the labels, the IDs or the "
            "files. Name a column such as age or site."
        )
    return name


def without_the_label(traits: pd.DataFrame, labels: pd.Series) -> pd.DataFrame:
    """A column that was chosen as the target is no trait."""
    return traits[[name for name in traits if not traits[name].map(tidy_label).equals(labels)]]


def sheet_remarks(sheet: Sheet, used: Sequence[str], unread: Sequence[str] = ()) -> list[str]:
    """What of a table was not read."""
    remarks = []
    if sheet.unread_sheets:
        names = ", ".join(f"'{name}'" for name in sheet.unread_sheets)
        remarks.append(f"Sheets that were not read, because they have other headers: {names}.")
    read = {sheet.headers.get(name) for name in {*COHORT_COLUMNS, *used} - set(unread)}
    if unused := [header for header in sheet.headers.values() if header not in read]:
        names = ", ".join(f"'{header}'" for header in unused)
        remarks.append(f"Columns that are not used or logged, unless --traits names them: {names}.")
    return remarks


def _is_harmless(values: pd.Series) -> bool:
    distinct = set(values) - {""}
    if values.name == "year":
        return bool(distinct) and all(re.fullmatch(r"\d{4}(\.0)?", value) for value in distinct)
    return bool(distinct) and not any(map(_looks_identifying, distinct))


def _looks_identifying(value: str) -> bool:
    if re.fullmatch(_SMALL_NUMBER, value):
        return False
    free_text = len(value) > _MOST_CHARACTERS or len(value.split()) > _MOST_WORDS
    return free_text or bool(_IDENTIFYING_VALUE.search(value))
