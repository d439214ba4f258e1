"""Labels, patients and slices from a table with a row per image, volume or series."""

import glob
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

import pandas as pd

from tumorlab.cohorts.classes import names_a_class, spelling_key
from tumorlab.cohorts.entries import (
    Entry,
    Inventory,
    place,
    relative,
    some,
    split_named,
)
from tumorlab.cohorts.found_masks import set_masks_apart
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.tables import Sheet, as_ids, without_placeholders
from tumorlab.cohorts.traits import COHORT_COLUMNS, hold_out_column, sheet_remarks, traits_to_read
from tumorlab.cohorts.typed_paths import Finder
from tumorlab.common.errors import InputError
from tumorlab.reading import Found, Scan, find_scans
from tumorlab.reading.finding import are_parts_of_one
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.settings.schema import DataSettings

_MOST_PROBLEMS = 1000
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


def list_table(
    root: Path, sheet: Sheet, patient: Place | None, settings: DataSettings
) -> Inventory:
    """Paths start at `root`."""
    table, traits = _with_every_column(sheet.cells), traits_to_read(sheet, settings)
    held_by = hold_out_column(sheet, settings)
    id_columns = _id_columns(sheet, patient, [*traits, held_by])
    id_cells = {
        header: as_ids(without_placeholders(sheet.cells[name])).to_dict()
        for header, name in id_columns.items()
    }
    used = patient.detail if patient else sheet.headers.get("patient", "")
    traits = [name for name in traits if name != id_columns.get(used)]
    inventory = Inventory(
        remarks=sheet_remarks(sheet, [*traits, held_by, id_columns.get(used, "")]),
        headers={name: sheet.headers[name] for name in ("label", *traits)},
        is_table=True,
        patient_column=used if used in id_columns else "",
        other_columns=[header for header in id_columns if header != used],
    )
    finder = Finder(root)
    found: dict[Path, tuple[Found, list[Scan], list[Scan]]] = {}
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        if len(inventory.problems) > _MOST_PROBLEMS:
            inventory.problems.insert(0, f"Reading stopped at line {line}, after this many.")
            break
        cells = {header: by_line[line] for header, by_line in id_cells.items()}
        try:
            target, part, slices = finder.image(row["path"], row["slices"])
            if target not in found:
                found[target] = _search(target, inventory, root, line)
            mask = finder.mask(row["mask"], settings.segment or ())
            if not (row["label"] or settings.target):
                raise InputError("has no label. Fill it in, or delete the row.")
            check_cells(row, cells.get(used, ""))
            chosen = bool(mask) or slices.lstrip("#")[:1].isdigit()
            named = _with_sequences(*found[target][:2], part, row["sequence"].lower(), chosen)
        except InputError as error:
            inventory.problems.append(f"{place(row['path'] or '(no path)', line)}: {error}")
            continue
        inventory.entries += [
            Entry(
                scan,
                path=relative(scan.name, root),
                label=row["label"],
                sequence=sequence,
                given_split=split_named(row["split"]) or "",
                slices=slices,
                mask=mask,
                traits={name: row[name] for name in traits},
                line=line,
                cells=cells,
                hold_out_cell=row.get(held_by, ""),
            )
            for scan, sequence in named
        ]
    masks = (scan for *_, beside in found.values() for scan in beside)
    inventory.masks = [Entry(scan, relative(scan.name, root), "") for scan in masks]
    inventory.entries = _with_free_folders(inventory.entries)
    return inventory


def named_paths(root: Path, sheet: Sheet) -> Iterator[Path]:
    """The files and folders that a table names, as far as they exist."""
    finder, table = Finder(root), _with_every_column(sheet.cells)
    missing = 0
    for cell in {*table["path"], *table["mask"]} - {""}:
        if found := finder.split(cell)[0]:
            yield found
            if found.suffix.lower() in (".mhd", ".nhdr"):  # their voxels lie beside them
                yield from found.parent.glob(f"{glob.escape(found.stem)}.*")
        elif (missing := missing + 1) > _MOST_PROBLEMS:
            return


def _search(
    target: Path, inventory: Inventory, root: Path, line: int
) -> tuple[Found, list[Scan], list[Scan]]:
    """With the images and, of a folder, the masks beside them."""
    found = find_scans([target])
    images, masks = set_masks_apart(found) if target.is_dir() else (found.scans, [])
    inventory.passed_over += found.passed_over
    inventory.problems += [
        f"{place(relative(file, root), line)}: {cause}" for file, cause in found.problems.items()
    ]
    return found, images, masks


def _with_sequences(
    found: Found, scans: list[Scan], part: str, sequence: str, chosen: bool
) -> list[tuple[Scan, str]]:
    """A row's scans. Its `sequence` cell may name each volume of a file, or pick one."""
    if not scans and not found.problems:
        raise InputError(f"holds no image{found.reasons}. Correct the path, or delete the row.")
    parts = [scan.part for scan in scans]
    if part and part not in parts:
        raise InputError(f"has no volume '{part}'. It has {some(filter(None, parts)) or 'one'}.")
    if part or (sequence and sequence in parts):
        return [(scan, sequence) for scan in scans if scan.part == (part or sequence)]
    if len(scans) > 1 and are_parts_of_one(scans):
        names = [name.strip() for name in re.split("[,;]", sequence)]
        if len(names) not in (1, len(scans)):
            raise InputError(f"has {len(scans)} volumes, but {len(names)} sequences are named.")
        suffixed = [f"{sequence}-{each}" if sequence else "" for each in parts]
        return list(zip(scans, suffixed if len(names) == 1 else names, strict=True))
    if len(scans) > 1 and (sequence or chosen):
        if any(scan.count > 1 for scan in scans):
            raise InputError(
                "holds several series or volumes, which may differ in sequence or plane. "
                "Name one, or sort them with tumorlab import."
            )
        if chosen:
            raise InputError(
                "holds separate images, to which slice numbers or a mask cannot apply. "
                "Give each image a row."
            )
    return [(scan, sequence) for scan in scans]


def _id_columns(sheet: Sheet, patient: Place | None, traits: Sequence[str]) -> dict[str, str]:
    """The name of each column that may be the patient, by the header that stands for it."""
    if patient:
        is_column = patient.kind == "column"
        return {patient.detail: sheet.column_headed(patient.detail)} if is_column else {}
    others = {*COHORT_COLUMNS, *traits} - {"patient", "accession"}
    return {header: name for name, header in sheet.headers.items() if name not in others}


def _with_free_folders(entries: list[Entry]) -> list[Entry]:
    """Folders that repeat the class, the sequence or the split say nothing about the patient."""
    labels = {spelling_key(label) for label in {entry.label for entry in entries}}

    @cache
    def is_free(name: str) -> bool:
        says_class = spelling_key(name) in labels or names_a_class(name)
        return not (says_class or split_named(name) or sequence_in_name(name) or name == "..")

    def free_depths(entry: Entry) -> tuple[int, ...]:
        folders = enumerate(PurePosixPath(entry.path).parent.parts)
        return tuple(d for d, name in folders if is_free(name) and name.lower() != entry.sequence)

    return [replace(entry, free_folders=free_depths(entry)) for entry in entries]


def _with_every_column(read: pd.DataFrame) -> pd.DataFrame:
    table = read.copy()
    for name in ("label", "sequence", "slices", "mask", "split"):
        cells = table.get(name, pd.Series("", index=table.index, dtype=str))
        table[name] = without_placeholders(cells)
    return table


def check_cells(row: dict, patient: str) -> None:
    if row["split"] and not split_named(row["split"]):
        raise InputError(f"the split '{row['split']}' must be train, validation, test or empty.")
    if _SCIENTIFIC.fullmatch(patient):
        raise InputError(
            f"a spreadsheet rounded the patient to {patient}. "
            "Format the column as text and enter the IDs again."
        )
