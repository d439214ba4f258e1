"""What a folder or a table says about its scans, before any of them is decoded."""

import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from tumorlab.reading import Found, Scan
from tumorlab.reading.masks import Mask

MOST_NAMED = 50

_SPLITS = {
    "train": "train",
    "training": "train",
    "val": "validation",
    "valid": "validation",
    "validation": "validation",
    "test": "test",
    "testing": "test",
}


@dataclass(frozen=True)
class Entry:
    scan: Scan
    path: str  # of `scan.name`, as the user knows it
    label: str  # "" when the file carries its own
    sequence: str = ""
    given_split: str = ""
    slices: str = ""
    mask: Mask | None = None
    mask_gives_way: bool = False  # to a rule for choosing slices
    traits: dict[str, str] = field(default_factory=dict)
    line: int | None = None
    cells: dict[str, str] = field(default_factory=dict)  # those that may be the patient, by header
    free_folders: tuple[int, ...] = ()  # the depths in `path` of folders with no other meaning
    patient: str = ""
    hold_out_cell: str = ""

    @property
    def place(self) -> str:
        return place(f"{self.path}#{self.scan.part}" if self.scan.part else self.path, self.line)


@dataclass
class Inventory:
    """`remarks` are for the user alone, as they may name patients, and `notes` go with every
    result. `masks` were found among the files. Columns go by their headers."""

    entries: list[Entry] = field(default_factory=list)
    masks: list[Entry] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    is_table: bool = False
    patient_source: str = ""  # if the entries have their patients already
    patient_column: str = ""
    other_columns: list[str] = field(default_factory=list)
    headers: dict[str, str] = field(default_factory=dict)  # of the traits and the label, as typed

    @classmethod
    def of(cls, found: Found, root: Path) -> Self:
        problems = [f"{relative(path, root)}: {cause}" for path, cause in found.problems.items()]
        return cls(passed_over=found.passed_over, problems=problems)

    def leave_out(self, entries: Iterable[Entry], reason: str) -> None:
        gone = {id(entry): entry for entry in entries}
        if files := {file for entry in gone.values() for file in entry.scan.files}:
            self.passed_over[reason] += len(files)
        self.entries = [entry for entry in self.entries if id(entry) not in gone]


def place(path: str, line: int | None) -> str:
    return path if line is None else f"line {line}, {path}"


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()


def split_named(name: str) -> str | None:
    return _SPLITS.get(re.sub(r"[\s_-]*(set|data)$", "", name.lower()))


def is_clutter(path: Path) -> bool:
    """What operating systems and archivers leave in folders."""
    return path.name.startswith(".") or path.name == "__MACOSX"


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.is_dir() and not is_clutter(path))


def some(names: Iterable[str], limit: int = 6) -> str:
    """A few names for a message."""
    distinct = sorted(set(names))
    rest = f" and {len(distinct) - limit} more" if len(distinct) > limit else ""
    return ", ".join(distinct[:limit]) + rest
