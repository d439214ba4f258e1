"""Putting a cohort together, or saying in one message all that prevents it."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tumorlab.cohorts.cases import name_cases
from tumorlab.cohorts.classes import settle_classes, spelling_key, tidy_label
from tumorlab.cohorts.cohort import Cohort
from tumorlab.cohorts.decoding import Decoded, decode
from tumorlab.cohorts.entries import some
from tumorlab.cohorts.inventory import take_inventory
from tumorlab.cohorts.patients.joining import join_patients
from tumorlab.cohorts.slices import WHOLE, are_whole, check_rule
from tumorlab.cohorts.tables import column_among
from tumorlab.cohorts.traits import FROM_TAGS, without_the_label
from tumorlab.common.errors import InputError, listing
from tumorlab.reading.people import tagged_patients
from tumorlab.settings.schema import DataSettings

LESION_NOTE = (
    "Slices were chosen with knowledge of the lesion, so the figures do not show how well "
    "lesions are found in whole scans."
)
_FEWEST_STUDIES = 6
_SCANNER_COLUMNS = ("manufacturer", "scanner", "field_strength")


def load_cohort[T](
    source: Path,
    settings: DataSettings,
    measure: Callable[[np.ndarray], T],
    classes: tuple[str, ...] | None = None,
    *,
    whole_scans: bool = False,
    external: bool = False,
) -> tuple[Cohort, list[T]]:
    """The cohort in a folder or label table, and `measure(pixels)` for each of its rows.

    A model's `classes` fix the order and the positive class; the cohort may then lack some.
    `whole_scans` is whether the models can read those: a mask then chooses slices only if asked.
    `external` gives the held-out patients in place of the others.
    """
    check_rule(settings.slices)
    inventory = take_inventory(source, settings, classes, external=external)
    is_whole = whole_scans and are_whole(inventory.entries, settings.slices)
    if whole_scans:
        inventory.entries = [replace(each, mask_gives_way=True) for each in inventory.entries]
    rows = decode(inventory, WHOLE if is_whole else settings.slices, measure)
    if problems := inventory.problems:
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise InputError(f"{source} has {count}:{listing(problems)}")
    if external and not rows:
        raise InputError("None of the held-out patients has a label and a scan that can be used.")
    if not rows:
        raise InputError(
            f"{source} holds no images. Give a folder of them, or a label table."
            + listing(
                [*inventory.remarks, *(f"Passed over: {why}" for why in inventory.passed_over)]
            )
        )
    ordered, class_of = settle_classes((row.label for row in rows), settings.positive, classes)
    table = _table(rows, class_of)
    if is_whole:
        known = zip(rows, table.patient, table.label, strict=True)
        table["case"] = name_cases([replace(r.entry, patient=p, label=c) for r, p, c in known])
    elif classes is None:
        _check_every_sequence_has_every_class(source, table, ordered)
    covariates = [column_among(inventory.headers, name) for name in settings.covariates or ()]
    details, traits = _details_and_traits(rows, covariates)
    cohort = Cohort(
        table,
        details,
        traits,
        ordered,
        inventory.passed_over,
        (*inventory.notes, *_notes(rows, table, class_of)),
        tuple(row.origin for row in rows),
        inventory.patient_source,
        tuple(inventory.remarks),
        FROM_TAGS | inventory.headers,
    )
    return cohort, [row.measured for row in rows]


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


def _details_and_traits(
    rows: list[Decoded], covariates: list[str | None]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    details = pd.DataFrame([row.details | _scanner(row.entry.traits) for row in rows])
    traits = pd.DataFrame([row.entry.traits for row in rows], index=details.index, dtype=str)
    traits = traits.replace(r"^(-?\d+),(\d{1,2})$", r"\1.\2", regex=True)
    others = without_the_label(traits, pd.Series([tidy_label(row.label) for row in rows]))
    traits = traits[[name for name in traits if name in others or name in covariates]]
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
