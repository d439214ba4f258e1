"""Joining an export's series to the spreadsheet's rows. A near miss is reported, never joined."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tumorlab.cohorts.entries import Inventory
from tumorlab.cohorts.pacs.series import Series
from tumorlab.cohorts.patients.owners import find_owners, ids_in, loosely, patient_column
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.tables import Sheet, without_placeholders
from tumorlab.common.errors import InputError, listing
from tumorlab.reading.identifiers import tidy_id
from tumorlab.reading.people import birth_of

_NAMES = {"patient": "patient", "accession": "accession number"}


@dataclass(frozen=True)
class Match:
    """A series with its row of the spreadsheet, which is at `line`."""

    series: Series
    line: int
    row: dict[str, str]

    @property
    def patient(self) -> str:
        return self.series.person or self.row["patient"] or f"accession {self.series.accession}"


@dataclass(frozen=True)
class Join:
    matches: list[Match]
    unmatched_rows: list[str]
    unmatched_studies: list[str]


def with_filed_patients(
    inventory: Inventory, sheet: Sheet, place: Place | None, source: Path
) -> pd.DataFrame:
    """The sheet's cells with the IDs as `patient`. Scans whose own tags find no row take the
    patient under whom they are filed."""
    entries = [*inventory.entries, *inventory.masks]
    by_accession = "accession" in sheet.cells and not place
    column = "patient" if by_accession else patient_column(sheet, entries, place)
    if column is None:
        raise InputError(
            f"{source} has no column 'patient' or 'accession', and none with the scans' IDs. Add "
            "one, or name it with --patient column:HEADER."
        )
    if column not in sheet.cells:
        return sheet.cells
    ids = ids_in(sheet, column)
    known, accessions = set(ids) - {""}, set(sheet.cells.get("accession", ())) - {""}
    owners = find_owners(entries, known, place)
    by_place = place is not None and place.kind in ("folder", "name")
    # Where tags find rows, a scan that is filed under another ID is somebody else's.
    tags_tell = any(entry.patient in known for entry in entries)
    filed = []
    for entry, owner, name in zip(entries, owners.ids, owners.names, strict=True):
        tags = entry.scan.header.tags
        found_by_tags = (entry.patient and tags_tell) or tags.get("AccessionNumber") in accessions
        if by_place or not found_by_tags:
            entry = replace(entry, patient=owner or entry.patient or ("" if tags else name))
        filed.append(entry)
    count = len(inventory.entries)
    inventory.entries, inventory.masks = filed[:count], filed[count:]
    return sheet.cells.assign(patient=ids)


def join(series: list[Series], sheet: pd.DataFrame, source: Path) -> Join:
    """A row with an accession number labels that study; any other, all its patient's studies."""
    export = _Index(series)
    matches: dict[str, Match] = {}
    unmatched_rows: list[str] = []
    conflicts: list[str] = []
    accounted: set[str] = set()
    signs = {"label"} if "+" in set(sheet.get("label", ())) else set()
    sheet = sheet.apply(without_placeholders).replace(dict.fromkeys(set(sheet) - signs, "-"), "")
    for line, cells in zip(sheet.index, sheet.to_dict("records"), strict=True):
        row = {"patient": "", "accession": ""} | {str(name): cell for name, cell in cells.items()}
        row["patient"] = tidy_id(row["patient"])
        members = export.series_of(row)
        unlabelled = row.get("label") == ""
        if unlabelled or not members:
            reason = "has no label" if unlabelled else export.why_unmatched(row)
            unmatched_rows.append(f"line {line}: {_who(row['patient'], row['accession'])} {reason}")
            accounted.update(member.key for member in members)
        elif conflict := export.conflict(row, members):
            conflicts.append(f"line {line}: {conflict}")
        else:
            for member in members:
                first = matches.setdefault(member.key, Match(member, line, row))
                if _meaning(first.row) != _meaning(row):
                    conflicts.append(
                        f"lines {first.line} and {line} differ, but both are about "
                        f"{_who(member.patient, member.accession)}; keep one, or give each its "
                        "accession number"
                    )
    if conflicts:
        raise InputError(f"{source} is ambiguous:{listing(list(dict.fromkeys(conflicts)))}")
    unmatched = [one for one in series if one.key not in matches and one.key not in accounted]
    studies = {(one.patient, one.accession) for one in unmatched}
    return Join(list(matches.values()), unmatched_rows, [_who(*study) for study in sorted(studies)])


class _Index:
    """The export's series by patient ID and by accession number, exactly and loosely spelt."""

    def __init__(self, series: Iterable[Series]) -> None:
        self._exact: dict[tuple[str, str], list[Series]] = defaultdict(list)
        self._loose: dict[tuple[str, str], set[str]] = defaultdict(set)
        for one in series:
            for column, value in (("patient", one.patient), ("accession", one.accession)):
                if value:
                    self._exact[column, value].append(one)
                    self._loose[column, loosely(value)].add(value)

    def series_of(self, row: dict[str, str]) -> list[Series]:
        of_patient = self._exact.get(("patient", row["patient"]), [])
        if not row["accession"]:
            return of_patient
        of_study = self._exact.get(("accession", row["accession"]), [])
        of_both = [one for one in of_patient if one.accession == row["accession"]]
        return of_both or of_study or [one for one in of_patient if not one.accession]

    def conflict(self, row: dict[str, str], members: list[Series]) -> str:
        owner, *others = sorted({one.patient for one in members})
        study = f"accession number {row['accession']}"
        if others:
            return f"{study} belongs to {len(others) + 1} patients; add the patient's ID to the row"
        if (
            len({birth_of(one.scan) for one in members} - {""}) > 1
            or len({one.person for one in members}) > 1
        ):
            return (
                f"the studies of patient {owner} have different birth dates, so they may be of "
                "different people; give each study a row with its accession number"
            )
        in_export = ("patient", row["patient"]) in self._exact
        if owner and in_export and loosely(owner) != loosely(row["patient"]):
            return f"{study} belongs to patient {owner}, not {row['patient']}; correct the row"
        return ""

    def why_unmatched(self, row: dict[str, str]) -> str:
        for column, name in _NAMES.items():
            spellings = self._loose.get((column, loosely(row[column])), set())
            if row[column] and spellings and row[column] not in spellings:
                near = min(spellings)
                zeros = near.lstrip("0") == row[column].lstrip("0")
                fix = "leading zeros lost? Format the column as text" if zeros else "correct it"
                return f"is not in the export, but {name} {near} is: {fix}"
        return "has no usable series in the export"


def _meaning(row: dict[str, str]) -> dict[str, str]:
    return {name: cell.lower() for name, cell in row.items() if name not in _NAMES}


def _who(patient: str, accession: str) -> str:
    if patient and accession:
        return f"patient {patient} (accession number {accession})"
    if patient or accession:
        return f"patient {patient}" if patient else f"accession number {accession}"
    return "a patient with no ID"
