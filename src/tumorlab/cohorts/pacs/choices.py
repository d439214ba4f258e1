"""The series table: which series are imported and as what, suggested once and then the user's."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tumorlab.cohorts.kinds import Kind, guess_kinds
from tumorlab.cohorts.pacs.matching import Match
from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.cohorts.pacs.series import Series
from tumorlab.cohorts.tables import read_table
from tumorlab.cohorts.visits import session_of
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import read_json, write_csv, write_json
from tumorlab.reading.sequences import description_of, words_of

_EDITABLE = ("plane", "sequence", "contrast", "include", "slices")
_YES = ("yes", "y", "true", "1", "x")
_NO = ("no", "n", "false", "0", "")
_PLAIN_NAME = re.compile(r"\w[\w *+-]{0,59}")
_UNKNOWN = "unknown"
_UNNAMED = "unnamed"
_LESSER_PARTS = re.compile("-(fat|outphase|phase|real|imaginary|b0)")


@dataclass(frozen=True)
class Choice:
    match: Match
    kind: Kind
    include: bool = False
    slices: str = ""


def choose_series(
    matches: list[Match], table: Path, pseudonyms: Pseudonyms, as_given: Callable[[str], str]
) -> list[Choice]:
    """Read the table's edits, suggest choices for the series that it lacks, and write it again."""
    listed_file = table.with_name("listed.json")
    rows = _read_rows(table) if table.exists() else {}
    listed = set(read_json(listed_file)) if rows and listed_file.exists() else set()
    settled: list[Choice] = []
    new: list[Choice] = []
    for match, kind in zip(matches, _guess_kinds(matches, pseudonyms), strict=True):
        series = match.series
        if row := rows.get(series.key):
            kind = Kind(row["sequence"].lower(), row["plane"].lower(), _answer(row["contrast"]))
            settled.append(Choice(match, kind, _yes(row["include"]), row["slices"]))
        else:
            (settled if _was_left_out(series, rows, listed) else new).append(Choice(match, kind))
    choices = settled + _suggest(new, settled)
    choices.sort(key=lambda c: (c.match.patient, c.kind.sequence, c.kind.plane, _preference(c)))
    # Rows of series that are absent today stay, so that a slip in the spreadsheet loses no edit.
    current = {choice.match.series.key: _as_row(choice, as_given) for choice in choices}
    superseded = {key for choice in choices for key in choice.match.series.whole_keys}
    kept = [row for key, row in rows.items() if key not in current and key not in superseded]
    write_csv(table, pd.DataFrame([*current.values(), *kept]).fillna(""))
    write_json(listed_file, sorted({*current, *rows, *listed}))
    return choices


def _was_left_out(series: Series, rows: dict[str, dict[str, str]], listed: set[str]) -> bool:
    """Its row was deleted, or the table excludes the whole of which it is now a part."""
    known = series.whole_keys & {*rows, *listed}
    included = any(_yes(rows[key]["include"]) for key in known if key in rows)
    return series.key in listed or (bool(known) and not included)


def _guess_kinds(matches: list[Match], pseudonyms: Pseudonyms) -> list[Kind]:
    kinds = guess_kinds([replace(m.series.entry, patient=m.patient) for m in matches])
    named = []
    for match, kind in zip(matches, kinds, strict=True):
        scan, words = match.series.scan, [_UNNAMED]
        if scan.header.tags:
            words += filter(None, [pseudonyms.name("d", words_of(scan.header.tags))[:7], scan.part])
        named.append(kind._replace(sequence=kind.sequence or "-".join(words)))
    return named


def _suggest(new: list[Choice], settled: list[Choice]) -> list[Choice]:
    """One series a row, of the kinds already chosen. At first those are, of a PACS's series, the
    kind that most rows have, and all kinds of files that someone has sorted."""
    told = [choice for choice in new if choice.kind.contrast is not None]
    kinds = {choice.kind for choice in settled if choice.include}
    if not kinds:
        from_pacs = [choice for choice in told if choice.match.series.scan.header.tags]
        files = {choice.kind for choice in told if not choice.match.series.scan.header.tags}
        kinds = {kind for kind in files if kind.sequence != _UNNAMED}
        if from_pacs:
            kinds.add(_commonest_kind(from_pacs))
        kinds = kinds or files
    taken = {(choice.match.line, choice.kind) for choice in settled if choice.include}
    suggested = []
    for choice in sorted(new, key=_preference):
        scan, place = choice.match.series.scan, (choice.match.line, choice.kind)
        is_picture = scan.count == 1 and not scan.header.tags
        include = choice.kind in kinds and (is_picture or place not in taken)
        suggested.append(replace(choice, include=include))
        taken.add(place)
    return suggested


def _commonest_kind(choices: list[Choice]) -> Kind:
    lines = defaultdict(set)
    for choice in choices:
        lines[choice.kind].add(choice.match.line)

    def rank(kind: Kind) -> tuple[object, ...]:
        anatomical = kind.sequence.startswith(("t1", "t2", "flair", "stir"))
        lesser = bool(_LESSER_PARTS.search(kind.sequence))
        return -len(lines[kind]), not anatomical, kind.plane != "axial", lesser, kind

    return min(lines, key=rank)


def _preference(choice: Choice) -> tuple[object, ...]:
    """The first study, before treatment; then an original, a complete one, and the last repeat."""
    series = choice.match.series
    number = series.tags["SeriesNumber"]
    return (
        series.tags["StudyDate"],
        session_of(series.entry),
        series.tags["ImageType"].startswith("DERIVED"),
        -series.scan.count,
        -int(number) if number.isdecimal() else 0,
        series.key,
    )


def _as_row(choice: Choice, as_given: Callable[[str], str]) -> dict[str, object]:
    series = choice.match.series
    return {
        "series": series.key,
        "patient": choice.match.patient,
        "accession": series.accession,
        "date": series.tags["StudyDate"],
        "number": series.tags["SeriesNumber"],
        "description": description_of(series.tags) or Path(series.entry.path).name,
        "part": series.scan.part,
        "echo_time": series.tags["EchoTime"],
        "agent": series.tags["ContrastBolusAgent"],
        "slice_count": str(series.scan.count),
        "gaps": "; ".join(map(str, series.scan.gaps)),
        "plane": choice.kind.plane,
        "sequence": choice.kind.sequence,
        "contrast": {True: "yes", False: "no", None: _UNKNOWN}[choice.kind.contrast],
        "include": "yes" if choice.include else "no",
        "slices": choice.slices,
        "first_file": str(Path(as_given(str(series.scan.name))).absolute()),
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
            may_wait = column == "contrast" and not _yes(row["include"])
            if row[column].lower() not in (*_YES, *_NO, *([_UNKNOWN] if may_wait else [])):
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


def _answer(cell: str) -> bool | None:
    return None if cell.lower() == _UNKNOWN else _yes(cell)


def _yes(cell: str) -> bool:
    return cell.lower() in _YES
