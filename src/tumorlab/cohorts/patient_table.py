"""A folder per patient, beside a spreadsheet with a row for each."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from tumorlab.cohorts.classes import spelling_key
from tumorlab.cohorts.entries import MOST_NAMED, Entry, Inventory, relative, some, split_named
from tumorlab.cohorts.found_masks import set_masks_apart
from tumorlab.cohorts.labels import check_cells
from tumorlab.cohorts.patients.owners import find_owners, ids_in, key_of, loosely, patient_column
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.sorting import leave_out_other_data
from tumorlab.cohorts.tables import Sheet, without_placeholders
from tumorlab.cohorts.traits import hold_out_column, sheet_remarks, traits_to_read
from tumorlab.common.errors import InputError, listing
from tumorlab.common.words import counted
from tumorlab.reading import find_scans
from tumorlab.settings.schema import DataSettings

Row = dict[str, str]


def list_patients(
    root: Path, sheet: Sheet, table: Path, place: Place | None, settings: DataSettings
) -> Inventory:
    found = find_scans([root])
    inventory = Inventory.of(found, root)
    images, masks = set_masks_apart(found)
    inventory.entries = [Entry(scan, relative(scan.name, root), "") for scan in images]
    leave_out_other_data(inventory)
    if not inventory.entries:
        return inventory
    entries = [*inventory.entries, *(Entry(scan, relative(scan.name, root), "") for scan in masks)]
    column = patient_column(sheet, entries, place)
    if column is None:
        raise InputError(
            f"{table} has no column 'path', and none with the names of the folders in {root}. Add "
            "one headed 'patient', or name it with --patient column:HEADER."
        )
    traits = [name for name in traits_to_read(sheet, settings) if name != column]
    held_by = hold_out_column(sheet, settings)
    used = list(dict.fromkeys([*traits, held_by]))
    rows = _rows(sheet, column, used, inventory)
    owners, names = _owners(entries, rows, place, inventory)
    joined = [
        _joined(entry, rows[owner], traits, held_by) if owner else entry
        for entry, owner in zip(entries, owners, strict=True)
    ]
    count = len(inventory.entries)
    inventory.entries = joined[:count]
    inventory.masks = [mask for mask in joined[count:] if mask.patient]
    strays = {name for name, owner in zip(names[:count], owners, strict=False) if not owner}
    _account(inventory, rows, strays, table)
    inventory.remarks += sheet_remarks(sheet, [*used, column], unread=("mask", "sequence"))
    inventory.headers = {name: sheet.headers[name] for name in ("label", *traits)}
    inventory.patient_source = f"the column '{sheet.headers[column]}'"
    inventory.problems += _ranges_across_grids(inventory.entries)
    return inventory


def _rows(sheet: Sheet, column: str, traits: list[str], inventory: Inventory) -> dict[str, Row]:
    cells = sheet.cells.reindex(columns=[*traits, "label", "slices", "split"], fill_value="")
    for name in ("label", "slices", "split"):
        cells[name] = without_placeholders(cells[name])
    firsts: dict[str, Row] = {}
    records = zip(cells.index, ids_in(sheet, column), cells.to_dict("records"), strict=True)
    for line, patient, record in records:
        row = {str(name): cell for name, cell in record.items()}
        row |= {"patient": patient, "line": str(line)}
        try:
            check_cells(row, patient)
        except InputError as error:
            inventory.problems.append(f"line {line}: {error}")
        if not patient:
            row["patient"] = f"(line {line}, no ID)"
        first = firsts.setdefault(key_of(row["patient"]), row)
        if any(
            spelling_key(first[n]) != spelling_key(row[n]) for n in ("label", "slices", "split")
        ):
            inventory.problems.append(
                f"lines {first['line']} and {line} differ, but both are about {patient}. Keep one, "
                "or give each scan a row with its 'path'."
            )
    return {row["patient"]: row for row in firsts.values()}


def _owners(
    entries: list[Entry], rows: dict[str, Row], place: Place | None, inventory: Inventory
) -> tuple[list[str], list[str]]:
    """By the path, else by the ID inside the file."""
    found, known = find_owners(entries, rows, place), {key_of(name): name for name in rows}
    owners = []
    for entry, by_path in zip(entries, found.ids, strict=True):
        by_tag = known.get(key_of(entry.scan.patient), "")
        if by_path and by_tag and by_path != by_tag and not place:
            inventory.problems.append(
                f"{entry.path}: is filed under {by_path}, but carries the ID of {by_tag}. Move it, "
                "or trust the folders with --patient folder:N."
            )
        owners.append(by_path or by_tag)
    named = zip(entries, found.names, strict=True)
    return owners, [name if found.count else entry.scan.patient or name for entry, name in named]


def _joined(entry: Entry, row: Row, traits: list[str], held_by: str) -> Entry:
    return replace(
        entry,
        patient=row["patient"],
        label=row["label"],
        slices=row["slices"],
        given_split=split_named(row["split"]) or "",
        traits={name: row[name] for name in traits},
        hold_out_cell=row[held_by],
    )


def _account(inventory: Inventory, rows: dict[str, Row], strays: set[str], table: Path) -> None:
    """Leave out the scans that have no row, and name everyone who is not in both places."""
    matched = {entry.patient for entry in inventory.entries} - {""}
    near = {loosely(name): name for name in strays}
    absent = [
        f"{name} (but there is {near[loosely(name)]}: were zeros or signs lost?)"
        if loosely(name) in near
        else name
        for name in rows
        if name not in matched
    ]
    if not matched:
        raise InputError(
            f"No row of {table} matches a patient's folder or files. Spell the IDs alike.\n"
            f"In the table:{listing(absent[:5])}\nAmong the scans:{listing(sorted(strays)[:5])}"
        )
    inventory.leave_out([e for e in inventory.entries if not e.patient], "no row in the table")
    for names, what in (
        (absent, "in the table without a scan"),
        (strays, "with no row in the table"),
    ):
        if names:
            inventory.remarks.append(
                f"{counted(len(names), 'patient')} {what}: {some(names, MOST_NAMED)}."
            )
            inventory.notes.append(f"Left out: {counted(len(names), 'patient')} {what}.")


def _ranges_across_grids(entries: list[Entry]) -> list[str]:
    grids = defaultdict(set)
    for entry in entries:
        if entry.slices.lstrip("#")[:1].isdigit():
            grids[entry.patient, entry.slices].add(entry.scan.stacking)
    return [
        f"{patient}: the slices '{slices}' cannot hold for scans whose slices lie in different "
        "places. Give a mask, or a row with its 'path' to each scan."
        for (patient, slices), own in grids.items()
        if len(own) > 1
    ]
