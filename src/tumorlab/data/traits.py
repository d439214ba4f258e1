"""Which of a table's extra columns describe patients without identifying them."""

import re

import pandas as pd

COHORT_COLUMNS = ("path", "label", "patient", "accession", "sequence", "slices", "mask", "split")

_MAX_CATEGORIES = 12
_MAX_CHARACTERS = 40
_MAX_WORDS = 5

_IDENTIFYING_HEADER = re.compile(
    r"name|birth|born|geb|naiss|date(?![a-z])|datum|address|street|phone|mail|postcode|insur"
    r"|comment|remark|descri|report|histor(?!.*(family|smok))|finding|accession|initials"
    r"|physician|doctor|radiologist|surgeon|operator|reader|referr"
    r"|(^|_)(ids?|uids?|mrn|ssn|nhs|dob|dod|no|nr|num|number|code|key|zip|city|town|tel|time|by"
    r"|notes?|text|path|file|folder|url|nom|prenom|first|last|subject|case|group)(_|$)"
    r"|^patient(_\d+)?$"
)
_TRAIT_HEADER = re.compile(
    r"(tumou?r_|who_|lesion_)?(age|sex|site|grade|stage|side|laterality|histology|subtype|type"
    r"|diagnosis|size|volume|plane|contrast|manufacturer|scanner|field_strength)"
    r"(_(mm|cm|ml|t|years|months|group))?"
)
_IDENTIFYING_VALUE = re.compile(
    r"(?<![\d.,])\d{5,}"  # record numbers, 20240131, a spreadsheet's serial dates
    r"|\d+[-/.]\d+[-/.]\d+|(19|20)\d\d"
    r"|\d[-. ]*(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
    r"|[@^\\\n]|\b(dr|prof|mrs?|ms)\b\.? [a-z]",
    re.IGNORECASE,
)
_SMALL_NUMBER = r"-?\d{1,3}([.,]\d+)?"
_PERSON = re.compile(r"[^\W\d_]+\.?,? +[^\W\d_]+")


def shareable_columns(table: pd.DataFrame) -> list[str]:
    """The extra columns of a `read_table` result that may reach reports and imported cohorts.

    A column stays when neither its header nor any value looks identifying, and it is a known
    trait (age, sex, site, grade...), a small measurement, or a few categories that patients share.
    """
    extras = [name for name in table.columns if name not in COHORT_COLUMNS]
    return [name for name in extras if _is_shareable(name, _per_patient(table, name))]


def _per_patient(table: pd.DataFrame, name: str) -> pd.Series:
    """A name repeated on each of a patient's slices must not pass for a shared category."""
    if "patient" in table:
        table = table[(table["patient"] == "") | ~table.duplicated(["patient", name])]
    return table[name][table[name] != ""]


def _is_shareable(header: str, values: pd.Series) -> bool:
    known = _TRAIT_HEADER.fullmatch(header)
    if values.empty or (not known and _IDENTIFYING_HEADER.search(header)):
        return False
    counts = values.value_counts()
    if any(map(_looks_identifying, counts.index)):
        return False
    if known:
        return True
    if values.str.fullmatch(_SMALL_NUMBER).all():
        numbering = values.str.isdigit().all() and counts.max() == 1
        return not numbering
    if any(_PERSON.match(value) and not value.islower() for value in counts.index):
        return False
    return bool(len(counts) <= _MAX_CATEGORIES and counts.min() >= 2)


def _looks_identifying(value: str) -> bool:
    if re.fullmatch(_SMALL_NUMBER, value):
        return False
    free_text = len(value) > _MAX_CHARACTERS or len(value.split()) > _MAX_WORDS
    return free_text or bool(_IDENTIFYING_VALUE.search(value))
