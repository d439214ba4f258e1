"""From a folder or a table to the scans that make a cohort, before any is decoded."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from tumorlab.cohorts.entries import Inventory, is_clutter, some
from tumorlab.cohorts.folders import Hints, list_folder
from tumorlab.cohorts.found_masks import attach_masks
from tumorlab.cohorts.hold_out import HoldOut, keep_one_side
from tumorlab.cohorts.labels import list_table, named_paths
from tumorlab.cohorts.patient_table import list_patients
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.patients.search import find_patients
from tumorlab.cohorts.sorting import (
    has_several_volumes,
    leave_out_unlabelled,
    name_sequences,
    note_incomplete,
    repeated_volumes,
)
from tumorlab.cohorts.targets import read_labelled, table_of
from tumorlab.common.errors import InputError
from tumorlab.settings.schema import DataSettings


def take_inventory(
    source: Path, settings: DataSettings, classes: tuple[str, ...] | None, *, external: bool = False
) -> Inventory:
    """A model's `classes` settle a layout that would be ambiguous. `external` gives the held-out
    scans in place of the others."""
    place = Place.parse(settings.patient) if settings.patient else None
    inventory = _list(source, settings, classes, place)
    _sort_scans(source, inventory, settings, place, all_classes=classes is None, external=external)
    return inventory


def source_files(source: Path, settings: DataSettings) -> list[Path]:
    """Every file whose bytes decide the cohort, found without opening any image."""
    table, root = table_of(source, settings)
    named = [root]
    if table:
        sheet = read_labelled(table, settings.target, Place("none"))
        named = [table, *(named_paths(root, sheet) if "path" in sheet.cells else [root])]
    return sorted({file for path in named for file in _files(path)})


def _files(path: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    if path.is_file():
        yield path
    elif path.is_dir() and (real := path.resolve()) not in above:
        for child in path.iterdir():
            if not is_clutter(child):
                yield from _files(child, (*above, real))


def _list(
    source: Path, settings: DataSettings, classes: tuple[str, ...] | None, place: Place | None
) -> Inventory:
    try:
        table, root = table_of(source, settings)
        if table is None:
            if settings.traits or settings.hold_out or (place and place.kind == "column"):
                raise InputError(
                    f"{source} has no label table for --traits, --hold-out or --patient to name a "
                    "column of."
                )
            known = [*(classes or ()), *([settings.positive] if settings.positive else [])]
            return list_folder(source, Hints(known, settings.sequences or (), place))
        sheet = read_labelled(table, settings.target, place)
        if "path" not in sheet.cells:
            return list_patients(root, sheet, table, place, settings)
        inventory = list_table(root, sheet, place, settings)
        if source.is_dir() and not inventory.problems:
            listed = {file for path in (table, *named_paths(root, sheet)) for file in _files(path)}
            if unlisted := set(_files(root)) - listed:
                inventory.passed_over["not listed in the table"] += len(unlisted)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Make it readable.") from error
    return inventory


def _sort_scans(
    source: Path,
    inventory: Inventory,
    settings: DataSettings,
    place: Place | None,
    *,
    all_classes: bool,
    external: bool,
) -> None:
    """Give each entry its patient, its mask and its sequence, and drop those not to be used."""
    by_patient = bool(inventory.patient_source)
    if not by_patient:
        _name_patients(inventory, place)
    if not inventory.problems:
        attach_masks(inventory, settings.segment or ())
    if settings.hold_out and inventory.entries:
        keep_one_side(inventory, HoldOut.parse(settings.hold_out), external=external)
    wanted = [name.lower() for name in settings.sequences or ()]
    if by_patient or has_several_volumes(inventory.entries):
        name_sequences(inventory, wanted, all_classes=all_classes)
    if external:
        wanted = [name for name in wanted if any(e.sequence == name for e in inventory.entries)]
    _keep_sequences(source, inventory, wanted)
    note_incomplete(inventory)
    if by_patient or settings.target:
        leave_out_unlabelled(inventory, settings.target or "label")
    inventory.problems += repeated_volumes(inventory.entries)


def _keep_sequences(source: Path, inventory: Inventory, wanted: list[str]) -> None:
    present = {entry.sequence for entry in inventory.entries}
    if not wanted:
        if len(present) > 1:
            inventory.problems += [
                f"{entry.place}: has no sequence, though others do. Fill it in."
                for entry in inventory.entries
                if not entry.sequence and entry.line
            ]
        return
    if present and (absent := set(wanted) - present):
        has = f"the sequences {some(present - {''}, 20)}" if any(present) else "no sequences"
        raise InputError(f"data.sequences asks for {some(absent)}, but {source} has {has}.")
    others = [entry for entry in inventory.entries if entry.sequence not in wanted]
    inventory.leave_out(others, "another sequence")


def _name_patients(inventory: Inventory, place: Place | None) -> None:
    if not inventory.entries or inventory.problems:
        return
    found = find_patients(inventory, place)
    named = zip(inventory.entries, found.ids, strict=True)
    inventory.entries = [replace(entry, patient=name) for entry, name in named]
    inventory.remarks += found.remarks
    sources = [found.source] if found.source else []
    if any(entry.scan.patient for entry in inventory.entries):
        sources.append("the IDs inside the files")
    inventory.patient_source = " and ".join(sources)
