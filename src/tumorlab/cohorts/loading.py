"""Putting a cohort together, or saying in one message all that prevents it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from tumorlab.cohorts.classes import settle_classes, spelling_key
from tumorlab.cohorts.cohort import Cohort
from tumorlab.cohorts.decoding import Decoded, decode
from tumorlab.cohorts.entries import Inventory, is_clutter, some
from tumorlab.cohorts.folders import Hints, list_folder, patients_with_several_volumes
from tumorlab.cohorts.labels import find_table, list_table, named_paths
from tumorlab.cohorts.patients.joining import join_patients
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.patients.search import find_patients
from tumorlab.cohorts.slices import check_rule
from tumorlab.common.errors import InputError, listing
from tumorlab.reading.people import tagged_patients
from tumorlab.settings.schema import DataSettings

T = TypeVar("T")

LESION_NOTE = (
    "Slices were chosen with knowledge of the lesion, so the figures do not show how well "
    "lesions are found in whole scans."
)
_FEWEST_STUDIES = 6
_SCANNER_COLUMNS = ("manufacturer", "scanner", "field_strength")


def load_cohort(
    source: Path,
    settings: DataSettings,
    measure: Callable[[np.ndarray], T],
    classes: tuple[str, ...] | None = None,
) -> tuple[Cohort, list[T]]:
    """The cohort in a folder or label table, and `measure(pixels)` for each of its rows.

    A model's `classes` fix the order and the positive class; the cohort may then lack some.
    """
    check_rule(settings.slices)
    place = Place.parse(settings.patient) if settings.patient else None
    inventory = _take_inventory(source, settings, classes, place)
    _keep_sequences(source, inventory, settings.sequences)
    patient_source = _name_patients(inventory, place)
    rows = decode(inventory, settings.slices, measure)
    if problems := inventory.problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise InputError(f"{source} has {count}:{listing(problems)}")
    if not rows:
        raise InputError(f"{source} holds no images. Give a folder of them, or a label table.")
    ordered, class_of = settle_classes((row.label for row in rows), settings.positive, classes)
    table = _table(rows, class_of)
    if classes is None:
        _check_every_sequence_has_every_class(source, table, ordered)
    details, traits = _details_and_traits(rows)
    notes = tuple(_notes(rows, table, class_of))
    origins = tuple(row.origin for row in rows)
    passed_over, remarks = inventory.passed_over, tuple(inventory.remarks)
    cohort = Cohort(
        table, details, traits, ordered, passed_over, notes, origins, patient_source, remarks
    )
    return cohort, [row.measured for row in rows]


def source_files(source: Path) -> list[Path]:
    """Every file whose bytes decide the cohort, found without opening any image."""
    table = _table_of(source)
    named = [source] if table is None else [table, *named_paths(table)]
    return sorted({file for path in named for file in _files(path)})


def _files(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for child in path.iterdir():
            if not is_clutter(child):
                yield from _files(child, (*above, real))


def _table_of(source: Path) -> Path | None:
    if not source.exists():
        raise InputError(
            f"{source} does not exist. Give --data a folder, a label table, "
            "or one of the names demo, navoneel and cheng."
        )
    return find_table(source)


def _take_inventory(
    source: Path, settings: DataSettings, classes: tuple[str, ...] | None, place: Place | None
) -> Inventory:
    try:
        table = _table_of(source)
        if table is None:
            if settings.traits or (place and place.kind == "column"):
                raise InputError(
                    f"{source} has no label table for --traits or --patient to name a column of."
                )
            known = [*(classes or ()), *([settings.positive] if settings.positive else [])]
            return list_folder(source, Hints(known, settings.sequences or (), place))
        inventory = list_table(table, place, settings.traits)
        if source.is_dir() and not inventory.problems:
            _count_unlisted(inventory, table)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Make it readable.") from error
    return inventory


def _count_unlisted(inventory: Inventory, table: Path) -> None:
    if unlisted := set(_files(table.parent)) - set(source_files(table)):
        inventory.passed_over["not listed in the table"] += len(unlisted)


def _keep_sequences(source: Path, inventory: Inventory, wanted: tuple[str, ...] | None) -> None:
    present = {entry.sequence for entry in inventory.entries}
    if not wanted:
        if len(present) > 1:
            inventory.problems += [
                f"{entry.place}: has no sequence, though others do. Fill it in."
                for entry in inventory.entries
                if not entry.sequence and entry.line
            ]
        return
    names = {name.lower() for name in wanted}
    if present and (absent := names - present):
        has = f"the sequences {some(present - {''})}" if any(present) else "no sequences"
        raise InputError(f"data.sequences asks for {some(absent)}, but {source} has {has}.")
    kept = [entry for entry in inventory.entries if entry.sequence in names]
    if others := sum(len(e.scan.files) for e in inventory.entries if e.sequence not in names):
        inventory.passed_over["another sequence"] += others
    inventory.entries = kept


def _name_patients(inventory: Inventory, place: Place | None) -> str:
    """Give each entry its patient, and return where they were found."""
    if not inventory.entries or inventory.problems:
        return ""
    found = find_patients(inventory, place)
    named = zip(inventory.entries, found.ids, strict=True)
    inventory.entries = [replace(entry, patient=name) for entry, name in named]
    inventory.remarks += found.remarks
    if not inventory.is_table:
        inventory.problems += patients_with_several_volumes(inventory.entries)
    sources = [found.source] if found.source else []
    if any(entry.scan.patient for entry in inventory.entries):
        sources.append("the IDs inside the files")
    return " and ".join(sources)


def _scans(rows: list[Decoded]) -> list[str]:
    """A study's UID, unless an anonymiser gave the same few to everybody."""
    studies = [row.entry.scan.header.tags.get("StudyInstanceUID", "") for row in rows]
    telling = len(set(studies)) >= _FEWEST_STUDIES
    return [
        study if study and telling else row.entry.path
        for study, row in zip(studies, rows, strict=True)
    ]


def _table(rows: list[Decoded], class_of: dict[str, str]) -> pd.DataFrame:
    given = [row.entry.patient for row in rows]
    return pd.DataFrame(
        {
            "path": [row.path for row in rows],
            "label": [class_of[row.label] for row in rows],
            "patient": join_patients(given, tagged_patients([row.entry.scan for row in rows])),
            "sequence": [row.entry.sequence for row in rows],
            "given_split": [row.entry.given_split for row in rows],
            "image": [row.image for row in rows],
            "lesion": [row.lesion for row in rows],
            "case": range(len(rows)),
            "scan": _scans(rows),
            "rule": [row.rule for row in rows],
        }
    )


def _check_every_sequence_has_every_class(
    source: Path, table: pd.DataFrame, classes: tuple[str, ...]
) -> None:
    for sequence, labels in table.groupby("sequence")["label"]:
        if lacking := set(classes) - set(labels):
            raise InputError(
                f"{source}: the sequence {sequence} has no images of the class {some(lacking)}. "
                "Add some, or choose the other sequences with data.sequences."
            )


def _details_and_traits(rows: list[Decoded]) -> tuple[pd.DataFrame, pd.DataFrame]:
    details = pd.DataFrame([row.details | _scanner(row.entry.traits) for row in rows])
    traits = pd.DataFrame([row.entry.traits for row in rows], index=details.index, dtype=str)
    traits = traits.replace(r"^(-?\d+),(\d{1,2})$", r"\1.\2", regex=True)
    return details, traits.drop(columns=list(_SCANNER_COLUMNS), errors="ignore")


def _scanner(extras: dict[str, str]) -> dict[str, str | float]:
    scanner: dict[str, str | float] = {
        name: extras[name] for name in _SCANNER_COLUMNS if extras.get(name)
    }
    if "field_strength" in scanner:
        tesla = extras["field_strength"].upper().rstrip(" T").replace(",", ".")
        scanner["field_strength"] = float(pd.to_numeric(tesla, errors="coerce"))
    return scanner


def _notes(rows: list[Decoded], table: pd.DataFrame, class_of: dict[str, str]) -> Iterator[str]:
    if any(row.knows_lesion for row in rows):
        yield LESION_NOTE
    named = [
        (row.entry.patient, joined) for row, joined in zip(rows, table["patient"], strict=True)
    ]
    if joined := {
        name.casefold() for name, kept in named if name and name.casefold() != kept.casefold()
    }:
        yield f"Patients joined to another because their files carry the same ID: {len(joined)}."
    renamed = {
        f"'{label.lower()}' as '{name}'"
        for label, name in class_of.items()
        if spelling_key(label) != spelling_key(name)
    }
    if renamed:
        yield f"Labels were matched to the model's classes: {some(renamed)}."
