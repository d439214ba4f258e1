"""One pass over the pixels, which keeps what was measured and none of the pixels."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from tumorlab.cohorts.entries import MOST_NAMED, Entry, Inventory, some
from tumorlab.cohorts.examinations import Examination, WholeScan
from tumorlab.cohorts.origins import Origin, Selection
from tumorlab.cohorts.slices import WHOLE, choose_slices
from tumorlab.common.errors import InputError
from tumorlab.reading import Slice, pixel_hash, read_parallel
from tumorlab.reading.geometry import spacing_of
from tumorlab.reading.masks import Laid, lay_mask
from tumorlab.reading.whole import read_volume

Measure = Callable[[np.ndarray], Any]

_NO_LABEL = "has no label. Move it into a class's folder, or list it in a labels.csv."


@dataclass(frozen=True)
class Decoded:
    entry: Entry
    origin: Origin | Examination
    number: int
    path: str
    label: str
    image: str
    lesion: str
    knows_lesion: bool
    rule: str
    guessed_segment: str
    details: dict[str, str | float]
    measured: Any


def decode(inventory: Inventory, rule: str | None, measure: Measure) -> list[Decoded]:
    """Every chosen slice or, by the rule `WHOLE`, every scan. Each comes once, in an order that
    depends on neither row order nor letter case.

    What cannot be read joins `inventory.problems`.
    """

    def attempt(entry: Entry) -> list[Decoded] | str:
        try:
            return [_whole(entry, measure)] if rule == WHOLE else _decode(entry, rule, measure)
        except InputError as error:
            return f"{entry.place}: {str(error).removeprefix(f'{entry.scan.name}: ')}"

    rows: list[Decoded] = []
    for result in read_parallel(attempt, inventory.entries):
        if isinstance(result, str):
            inventory.problems.append(result)
        else:
            rows += result
    inventory.remarks += _remarks(rows, rule)
    return sorted(_listed_once(rows, inventory), key=_order)


def _decode(entry: Entry, rule: str | None, measure: Measure) -> list[Decoded]:
    laid = lay_mask(entry.mask, entry.scan) if entry.mask else Laid([])
    choice = choose_slices(entry, laid.slices, rule)
    selection = Selection(entry.scan, choice.numbers, entry.mask)
    slices = selection.read(laid.slices)
    told: dict[str, str | float] = {
        "sequence": entry.scan.sequence,
        "slices_in_scan": entry.scan.count,
    }
    if not (entry.label or slices[0].label):
        raise InputError(_NO_LABEL)
    return [
        Decoded(
            entry,
            Origin(selection, position),
            number,
            path=_slice_path(entry, number),
            label=entry.label or piece.label,
            image=pixel_hash(piece.pixels),
            lesion=pixel_hash(piece.mask) if piece.mask is not None and piece.mask.any() else "",
            knows_lesion=choice.knows_lesion,
            rule=choice.rule,
            guessed_segment=laid.guessed,
            details=_details(piece) | told,
            measured=measure(piece.pixels),
        )
        for position, (number, piece) in enumerate(zip(choice.numbers, slices, strict=True))
    ]


def _whole(entry: Entry, measure: Measure) -> Decoded:
    scan = entry.scan
    if scan.count == 1:
        raise InputError(
            "is a single slice among whole scans. Remove it, or choose slices of the others with "
            "--slices."
        )
    if not entry.label:
        raise InputError(_NO_LABEL)
    volume = read_volume(scan)
    laid = lay_mask(entry.mask, scan, square=False) if entry.mask else Laid([])
    lesion = volume.marked(laid.slices) if any(each.any() for each in laid.slices) else None
    pixel, _, step = spacing_of(volume.lattice.affine) if volume.located else [np.nan] * 3
    details = volume.details | {
        "width": volume.values.shape[2],
        "height": volume.values.shape[1],
        "coloured": False,
        "bytes_per_pixel": sum(file.stat().st_size for file in scan.files) / volume.values.size,
        "sequence": scan.sequence,
        "slices_in_scan": scan.count,
        "pixel_spacing": round(pixel, 2),
        "slice_spacing": round(step, 1),
        "coverage": round(step * volume.lattice.shape[0], 0),
    }
    whole = WholeScan(scan, entry.mask if lesion else None, volume.image, volume.patterns)
    return Decoded(
        entry,
        Examination({entry.sequence: whole}),
        number=0,
        path=_slice_path(entry, None),
        label=entry.label,
        image=volume.image,
        lesion=lesion.image if lesion else "",
        knows_lesion=False,
        rule=WHOLE,
        guessed_segment=laid.guessed,
        details=details,
        measured=measure(volume.portrait()),
    )


def _remarks(rows: list[Decoded], rule: str | None) -> Iterator[str]:
    entries = {row.entry.place: row.entry for row in rows}
    gaps = [f"{at} ({some(map(str, e.scan.gaps), 2)})" for at, e in entries.items() if e.scan.gaps]
    if gaps:
        yield f"Slices are missing from {len(gaps)} series: {some(gaps, MOST_NAMED)}."
    if guessed := {row.guessed_segment for row in rows} - {""}:
        yield f"Of several segments, {some(guessed)} was taken as the lesion. --segment chooses."
    by_mask = {row.entry.place for row in rows if row.knows_lesion and not row.entry.slices}
    if by_mask and rule and "mask" not in rule.lower():
        yield f"The table's masks chose the slices of {len(by_mask)} scans, and --slices the rest."


def _slice_path(entry: Entry, number: int | None) -> str:
    return str(PurePosixPath(entry.path).with_name(Path(entry.scan.slice_path(number)).name))


def _details(piece: Slice) -> dict[str, str | float]:
    height, width = piece.pixels.shape[:2]
    return {"width": width, "height": height, "coloured": piece.pixels.ndim == 3, **piece.details}


def _listed_once(rows: list[Decoded], inventory: Inventory) -> list[Decoded]:
    firsts: dict[str, Decoded] = {}
    for row in rows:
        first = firsts.setdefault(os.path.normcase(row.path), row)
        if first is row:
            continue
        if _claims(first.entry) == _claims(row.entry):
            inventory.passed_over["listed twice in the table"] += 1
        else:
            inventory.problems.append(
                f"lines {first.entry.line} and {row.entry.line}, {row.path}: listed twice, with "
                "another label, patient, sequence or split. Delete the wrong row."
            )
    return list(firsts.values())


def _claims(entry: Entry) -> tuple[str, ...]:
    return entry.label.casefold(), entry.patient.casefold(), entry.sequence, entry.given_split


def _order(row: Decoded) -> tuple[Any, ...]:
    parts = re.split(r"(\d+)", row.entry.path.casefold())
    natural = [int(part) if place % 2 else part for place, part in enumerate(parts)]
    return row.entry.sequence, natural, row.number, row.image, row.path
