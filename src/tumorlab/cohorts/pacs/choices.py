"""The series table: which series are imported and as what, suggested once and then the user's."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from tumorlab.cohorts.pacs.matching import Match
from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.cohorts.tables import read_table
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import read_json, write_csv, write_json
from tumorlab.reading.sequences import description_of, guess_sequence, has_contrast, words_of

_EDITABLE = ("plane", "sequence", "contrast", "include", "slices")
_YES = ("yes", "y", "true", "1", "x")
_NO = ("no", "n", "false", "0", "")
_PLAIN_NAME = re.compile(r"\w[\w *+-]{0,39}")
_UNNAMED = "unnamed-"


class Kind(NamedTuple):
    sequence: str
    plane: str
    contrast: bool


@dataclass(frozen=True)
class Choice:
    match: Match
    kind: Kind
    include: bool = False
    slices: str = ""


def choose_series(matches: list[Match], table: Path, pseudonyms: Pseudonyms) -> list[Choice]:
    """Read the table's edits, suggest choices for the series that it lacks, and write it again."""
    listed_file = table.with_name("listed.json")
    rows = _read_rows(table) if table.exists() else {}
    deleted = set(read_json(listed_file)) if rows and listed_file.exists() else set()
    settled: list[Choice] = []
    new: list[Choice] = []
    for match in matches:
        if row := rows.get(match.series.key):
            kind = Kind(row["sequence"].lower(), row["plane"].lower(), _yes(row["contrast"]))
            settled.append(Choice(match, kind, _yes(row["include"]), row["slices"]))
        else:
            guess = Choice(match, _guess_kind(match.series.tags, pseudonyms))
            (settled if match.series.key in deleted else new).append(guess)
    choices = settled + _suggest(new, settled)
    choices.sort(key=lambda choice: (choice.match.patient, choice.kind, _preference(choice)))
    # Rows of series that are absent today stay, so that a slip in the spreadsheet loses no edit.
    current = {choice.match.series.key: _as_row(choice) for choice in choices}
    kept = [row for key, row in rows.items() if key not in current]
    write_csv(table, pd.DataFrame([*current.values(), *kept]))
    write_json(listed_file, sorted({*current, *rows}))
    return choices


def sequence_names(choices: list[Choice]) -> dict[Kind, str]:
    """A name for each kind, so that no two planes or contrast states share a sequence."""
    kinds = {choice.kind for choice in choices}
    several_planes = len({kind.plane for kind in kinds}) > 1
    return {
        kind: kind.sequence
        + ("-contrast" if kind.contrast else "")
        + (f"-{kind.plane}" if several_planes and kind.plane else "")
        for kind in kinds
    }


def _guess_kind(tags: dict[str, str], pseudonyms: Pseudonyms) -> Kind:
    sequence = guess_sequence(tags) or _UNNAMED + pseudonyms.name("d", words_of(tags))[:7]
    return Kind(sequence, tags["plane"], has_contrast(tags))


def _suggest(new: list[Choice], settled: list[Choice]) -> list[Choice]:
    """One series a row: of the kinds already chosen, or else of the kind that most rows have."""
    if not new:
        return []
    kinds = {choice.kind for choice in settled if choice.include} or {_commonest_kind(new)}
    taken = {(choice.match.line, choice.kind) for choice in settled if choice.include}
    suggested = []
    for choice in sorted(new, key=_preference):
        place = (choice.match.line, choice.kind)
        suggested.append(replace(choice, include=choice.kind in kinds and place not in taken))
        taken.add(place)
    return suggested


def _commonest_kind(choices: list[Choice]) -> Kind:
    lines = defaultdict(set)
    for choice in choices:
        lines[choice.kind].add(choice.match.line)

    def rank(kind: Kind) -> tuple[object, ...]:
        anatomical = kind.sequence.startswith(("t1", "t2", "flair", "stir"))
        return -len(lines[kind]), not anatomical, kind.plane != "axial", kind

    return min(lines, key=rank)


def _preference(choice: Choice) -> tuple[object, ...]:
    """The first study, before treatment; then an original, a complete one, and the last repeat."""
    series = choice.match.series
    number = series.tags["SeriesNumber"]
    return (
        series.tags["StudyDate"],
        series.tags["ImageType"].startswith("DERIVED"),
        -series.scan.count,
        -int(number) if number.isdecimal() else 0,
        series.key,
    )


def _as_row(choice: Choice) -> dict[str, object]:
    series = choice.match.series
    return {
        "series": series.key,
        "patient": choice.match.patient,
        "accession": series.accession,
        "date": series.tags["StudyDate"],
        "description": description_of(series.tags),
        "slice_count": str(series.scan.count),
        "plane": choice.kind.plane,
        "sequence": choice.kind.sequence,
        "contrast": "yes" if choice.kind.contrast else "no",
        "include": "yes" if choice.include else "no",
        "slices": choice.slices,
        "first_file": str(series.scan.name.absolute()),
    }


def _read_rows(table: Path) -> dict[str, dict[str, str]]:
    edited = read_table(table, required=("series", *_EDITABLE)).cells
    rows: dict[str, dict[str, str]] = {}
    problems = []
    for line, cells in zip(edited.index, edited.to_dict("records"), strict=True):
        row = {str(name): cell for name, cell in cells.items()}
        if row["series"] in rows:
            problems.append(f"line {line}: series {row['series']} is listed twice; keep one row")
        rows[row["series"]] = row
        for column in ("include", "contrast"):
            if row[column].lower() not in _YES + _NO:
                problems.append(f"line {line}: {column} is '{row[column]}'; write yes or no")
        if _yes(row["include"]) and not _PLAIN_NAME.fullmatch(row["sequence"]):
            problems.append(f"line {line}: sequence is '{row['sequence']}'; write a name like t1")
        if row["plane"].lower() not in ("axial", "coronal", "sagittal", ""):
            problems.append(
                f"line {line}: plane is '{row['plane']}'; write axial, coronal or sagittal"
            )
    if problems:
        raise InputError(f"{table} cannot be used:{listing(problems)}")
    return rows


def _yes(cell: str) -> bool:
    return cell.lower() in _YES
