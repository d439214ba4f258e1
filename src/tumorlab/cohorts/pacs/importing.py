"""The steps of an import, in order."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from tumorlab.cohorts.classes import tidy_label
from tumorlab.cohorts.pacs.choices import Choice, choose_series, sequence_names
from tumorlab.cohorts.pacs.matching import Join, join
from tumorlab.cohorts.pacs.private import PSEUDONYM_TABLE, PrivateFiles
from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.cohorts.pacs.series import find_series
from tumorlab.cohorts.pacs.slices import chosen_slices
from tumorlab.cohorts.pacs.summary import ImportSummary, counted
from tumorlab.cohorts.pacs.writing import Entry, write_cohort
from tumorlab.cohorts.tables import read_table
from tumorlab.cohorts.traits import allowed_columns
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import write_csv
from tumorlab.common.workspace import Workspace
from tumorlab.ownership import check_out, purposes

_USED_COLUMNS = ("patient", "accession", "label", "slices")


def import_export(
    export: Path,
    labels: Path,
    out: Path,
    workspace: Workspace,
    slices: str | None = None,
    traits: Sequence[str] = (),
) -> ImportSummary:
    """Write the cohort `out` from a folder of DICOM files and a table with a row per patient.

    Running it again reads the edits made to the series table, whose path the summary gives.
    `slices` applies to each series for which neither that table nor `labels` chooses any.
    """
    target = out.resolve()
    _check_places(export, labels, target, workspace)
    sheet = read_table(labels, required=[("patient", "accession"), "label"])
    carried = allowed_columns(sheet, traits)
    if "split" in sheet.cells:
        carried.append("split")
    files = PrivateFiles(target, workspace)
    pseudonyms = files.open_key()
    series, left_out = find_series(export, pseudonyms)
    if not series:
        raise InputError(
            f"{export} holds no usable DICOM series (left out: {counted(left_out) or 'nothing'}); "
            "name the unpacked folder that the PACS wrote"
        )
    files.check_key(pseudonyms, {one.key for one in series})
    joined = join(series, sheet.cells, labels)
    _check_some_match(joined, export, labels)

    private = files.folder()
    series_table, pseudonym_table = private / "series.csv", private / PSEUDONYM_TABLE
    choices = choose_series(joined.matches, series_table, pseudonyms)
    included = [choice for choice in choices if choice.include]
    if not included:
        raise InputError(f"{series_table} includes no series; set include to yes in some rows")
    ranges = chosen_slices(included, slices, series_table, labels)
    entries = _entries(included, ranges, carried, pseudonyms)
    write_cohort(entries, target)
    _write_pseudonym_table(pseudonym_table, included, entries, target)

    patients = {(entry.row["patient"], entry.row["label"]) for entry in entries}
    return ImportSummary(
        out=out,
        series_table=series_table,
        pseudonym_table=pseudonym_table,
        patients=Counter(label for _, label in patients),
        series=Counter(entry.row["sequence"] for entry in entries),
        series_not_included=_not_included(choices),
        left_out=left_out,
        unmatched_rows=joined.unmatched_rows,
        unmatched_studies=joined.unmatched_studies,
        rows_without_series=_rows_without_series(choices),
        columns_carried=carried,
        columns_left_out=[name for name in sheet.cells if name not in (*_USED_COLUMNS, *carried)],
        unread_sheets=sheet.unread_sheets,
        volumes_without_slices=sum(e.scan.count > 1 and not e.row["slices"] for e in entries),
    )


def _check_places(export: Path, labels: Path, out: Path, workspace: Workspace) -> None:
    if not export.is_dir():
        raise InputError(f"{export} is not a folder; name the unpacked folder that the PACS wrote")
    if out.is_relative_to(export.resolve()):
        raise InputError(f"{out} is inside the export, which is never changed; give another folder")
    check_out(out, purposes.COHORT)
    for private in (export, labels, workspace.local("imports")):
        if private.resolve().is_relative_to(out):
            raise InputError(f"{out} would hold {private}, with real IDs; give another folder")


def _check_some_match(joined: Join, export: Path, labels: Path) -> None:
    if not joined.matches:
        raise InputError(
            f"No row of {labels} matches a series of {export}; make its patient IDs or accession "
            f"numbers those of the export.\nIn the spreadsheet:{listing(joined.unmatched_rows)}"
            f"\nIn the export:{listing(joined.unmatched_studies)}"
        )


def _entries(
    included: list[Choice], ranges: list[str], carried: list[str], pseudonyms: Pseudonyms
) -> list[Entry]:
    names = sequence_names(included)
    entries = []
    for choice, slices in zip(included, ranges, strict=True):
        match = choice.match
        patient = pseudonyms.name("p", match.patient)
        row = {
            "path": f"images/{patient}/{match.series.key}.tif",
            "label": tidy_label(match.row["label"]),
            "patient": patient,
            "sequence": names[choice.kind],
            "slices": slices,
        }
        entries.append(Entry(match.series.scan, row | {name: match.row[name] for name in carried}))
    return entries


def _write_pseudonym_table(
    path: Path, included: list[Choice], entries: list[Entry], out: Path
) -> None:
    rows = [
        {
            "patient": choice.match.patient,
            "accession": choice.match.series.accession,
            "pseudonym": entry.row["patient"],
            "series": choice.match.series.key,
            "file": str(out / entry.row["path"]),
        }
        for choice, entry in zip(included, entries, strict=True)
    ]
    write_csv(path, pd.DataFrame(rows))


def _not_included(choices: list[Choice]) -> Counter[str]:
    names = sequence_names(choices)
    return Counter(names[choice.kind] for choice in choices if not choice.include)


def _rows_without_series(choices: list[Choice]) -> list[str]:
    patients = {choice.match.line: choice.match.patient for choice in choices}
    served = {choice.match.line for choice in choices if choice.include}
    return [f"line {line}: patient {patients[line]}" for line in sorted(patients.keys() - served)]
