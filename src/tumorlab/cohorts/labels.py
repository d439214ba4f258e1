"""Labels, patients and slices from a table with a row per image, volume or series."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path, PurePosixPath

import pandas as pd

from tumorlab.cohorts.classes import names_a_class, spelling_key
from tumorlab.cohorts.entries import (
    Entry,
    Inventory,
    is_clutter,
    place,
    relative,
    split_named,
    subfolders,
)
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.tables import Sheet, as_ids, read_table, without_placeholders
from tumorlab.cohorts.traits import COHORT_COLUMNS, allowed_columns, sheet_remarks
from tumorlab.common.errors import InputError
from tumorlab.reading import Found, find_scans
from tumorlab.reading.sequences import sequence_in_name

_TABLE_NAMES = ("labels.csv", "labels.xlsx")
_REQUIRED = ("path", "label")
_MOST_PROBLEMS = 1000
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?E\+\d+", re.IGNORECASE)


def find_table(source: Path) -> Path | None:
    """`source` if it is a file, else the labels.csv or labels.xlsx in it or in its one wrapper."""
    if not source.is_dir():
        return source
    tables = sorted(path for path in source.iterdir() if path.name.lower() in _TABLE_NAMES)
    if len(tables) > 1:
        raise InputError(
            f"{source} holds both {tables[0].name} and {tables[1].name}. "
            "Give the path of the one to use."
        )
    if tables:
        return tables[0]
    inside = subfolders(source)
    return find_table(inside[0]) if len(inside) == 1 else None


def list_table(path: Path, patient: Place | None, named_traits: Sequence[str] | None) -> Inventory:
    sheet = read_table(path, _REQUIRED, finds_patient=patient is None)
    table, traits = _with_every_column(sheet.cells), allowed_columns(sheet, named_traits)
    id_columns = _id_columns(sheet, patient, traits)
    id_cells = {
        header: as_ids(without_placeholders(sheet.cells[name])).to_dict()
        for header, name in id_columns.items()
    }
    used = patient.detail if patient else sheet.headers.get("patient", "")
    traits = [name for name in traits if name != id_columns.get(used)]
    inventory = Inventory(
        remarks=sheet_remarks(sheet, [*traits, id_columns.get(used, "")]),
        is_table=True,
        patient_column=used if used in id_columns else "",
        other_columns=[header for header in id_columns if header != used],
    )
    finder = _Finder(path.parent)
    found: dict[Path, Found] = {}
    for line, row in zip(table.index, table.to_dict("records"), strict=True):
        if len(inventory.problems) > _MOST_PROBLEMS:
            inventory.problems.insert(0, f"Reading stopped at line {line}, after this many.")
            break
        cells = {header: by_line[line] for header, by_line in id_cells.items()}
        try:
            target, slices = finder.image(row["path"], row["slices"])
            if target not in found:
                found[target] = find_scans([target])
                inventory.passed_over += found[target].passed_over
                inventory.problems += [
                    f"{place(relative(file, path.parent), line)}: {cause}"
                    for file, cause in found[target].problems.items()
                ]
            mask = finder.mask(row["mask"])
            _check_cells(row, cells.get(used, ""))
            _check_scans(found[target], chosen=bool(mask) or slices[:1].isdigit())
        except InputError as error:
            inventory.problems.append(f"{place(row['path'] or '(no path)', line)}: {error}")
            continue
        inventory.entries += [
            Entry(
                scan,
                path=relative(scan.name, path.parent),
                label=row["label"],
                sequence=row["sequence"].lower(),
                given_split=split_named(row["split"]) or "",
                slices=slices,
                mask=mask,
                traits={name: row[name] for name in traits},
                line=line,
                cells=cells,
            )
            for scan in found[target].scans
        ]
    inventory.entries = _with_free_folders(inventory.entries)
    return inventory


def named_paths(path: Path) -> Iterator[Path]:
    """The files and folders that a table names, as far as they exist."""
    finder = _Finder(path.parent)
    table = _with_every_column(read_table(path, _REQUIRED, finds_patient=False).cells)
    missing = 0
    for cell in {*table["path"], *table["mask"]} - {""}:
        if found := finder.find(cell) or finder.find(cell.rpartition("#")[0]):
            yield found
        elif (missing := missing + 1) > _MOST_PROBLEMS:
            return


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


def _check_cells(row: dict, patient: str) -> None:
    if not row["label"]:
        raise InputError("has no label. Fill it in, or delete the row.")
    if row["split"] and not split_named(row["split"]):
        raise InputError(f"the split '{row['split']}' must be train, validation, test or empty.")
    if _SCIENTIFIC.fullmatch(patient):
        raise InputError(
            f"a spreadsheet rounded the patient to {patient}. "
            "Format the column as text and enter the IDs again."
        )


def _check_scans(found: Found, chosen: bool) -> None:
    if not found.scans and not found.problems:
        raise InputError("holds no image. Correct the path, or delete the row.")
    if len(found.scans) > 1 and any(scan.count > 1 for scan in found.scans):
        raise InputError(
            "holds several series or volumes, which may differ in sequence or plane. "
            "Name one, or sort them with tumorlab import."
        )
    if len(found.scans) > 1 and chosen:
        raise InputError(
            "holds separate images, to which slice numbers or a mask cannot apply. "
            "Give each image a row."
        )


class _Finder:
    """Finds paths that were typed on a system with backslashes and without letter case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._contents: dict[Path, dict[str, list[Path]]] = {}

    def image(self, cell: str, slices: str) -> tuple[Path, str]:
        """The path and its slices; `vol.nii#12`, as results name a slice, is accepted too."""
        if found := self.find(cell):
            return found, slices
        volume, _, number = cell.rpartition("#")
        if number.isdigit() and (found := self.find(volume)):
            return found, number
        raise InputError("not found. Paths start at the table's folder; correct or delete the row.")

    def mask(self, cell: str) -> Path | None:
        found = self.find(cell)
        if cell and not found:
            raise InputError(f"its mask {cell} is not found. Correct the path, or empty the cell.")
        return found

    def find(self, cell: str) -> Path | None:
        if not cell:
            return None
        typed = Path(cell.replace("\\", "/"))
        try:
            if (self._folder / typed).exists():
                return self._folder / typed
            found = self._folder
            for part in typed.parts:
                matches = [found / part] if (found / part).exists() else self._alike(found, part)
                if len(matches) != 1:
                    return None
                found = matches[0]
        except OSError:
            return None
        return found

    def _alike(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._contents:
            contents = self._contents[folder] = {}
            for path in folder.iterdir():
                if not is_clutter(path):
                    contents.setdefault(_folded(path.name), []).append(path)
        return self._contents[folder].get(_folded(name), [])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
