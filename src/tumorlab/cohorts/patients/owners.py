"""Which of a spreadsheet's patients each file belongs to, going by the names in its path."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from tumorlab.cohorts.entries import Entry, some
from tumorlab.cohorts.patients.candidates import is_id_header
from tumorlab.cohorts.patients.names import ONE_VISIT
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.tables import Sheet, as_ids, without_placeholders
from tumorlab.cohorts.visits import stem_of
from tumorlab.common.errors import InputError
from tumorlab.reading.identifiers import tidy_id

_FILE = -1


@dataclass(frozen=True)
class Owners:
    """For each entry the spreadsheet's ID, or "", and the name in its path that stands for one."""

    ids: list[str]
    names: list[str]

    @property
    def count(self) -> int:
        return len(set(self.ids) - {""})


def key_of(name: str) -> str:
    """BIDS puts `sub-` before an ID."""
    return tidy_id(name).casefold().removeprefix("sub-")


def loosely(name: str) -> str:
    """Equal for near misses, which are reported and never joined."""
    return "".join(filter(str.isalnum, key_of(name).removesuffix(".0"))).lstrip("0")


def ids_in(sheet: Sheet, column: str) -> list[str]:
    return [tidy_id(cell) for cell in as_ids(without_placeholders(sheet.cells[column]))]


def patient_column(sheet: Sheet, entries: Sequence[Entry], place: Place | None) -> str | None:
    """The column that the user or its header names, else the one that holds the scans' names."""
    if place and place.kind == "column":
        return sheet.column_headed(place.detail)
    tagged = {key_of(entry.scan.patient) for entry in entries} - {""}

    def matches(column: str) -> int:
        ids = set(ids_in(sheet, column)) - {""}
        return max(find_owners(entries, ids, place).count, len(tagged & set(map(key_of, ids))))

    if "patient" in sheet.cells and matches("patient"):
        return "patient"
    varied = [
        c for c in sheet.cells if c != "label" and 2 * sheet.cells[c].nunique() > len(sheet.cells)
    ]
    counts = {column: count for column in varied if (count := matches(column))}
    best = [column for column in counts if counts[column] == max(counts.values())]
    if len({tuple(ids_in(sheet, column)) for column in best}) > 1:
        best = [column for column in best if is_id_header(sheet.headers[column])] or best
    if not best:
        return "patient" if "patient" in sheet.cells else None
    ids = ids_in(sheet, best[0])
    # Ages and row numbers can equal the numbers of folders by chance.
    by_chance = all(map(str.isdecimal, filter(None, ids))) and not is_id_header(
        sheet.headers[best[0]]
    )
    if by_chance or any(ids_in(sheet, other) != ids for other in best):
        options = (f'--patient "column:{sheet.headers[column]}"' for column in best)
        raise InputError(f"It is not plain which column holds the IDs. Add {some(options)}.")
    return best[0]


def find_owners(entries: Sequence[Entry], ids: Collection[str], place: Place | None) -> Owners:
    known = {key_of(name): name for name in ids}
    if place and place.kind in ("folder", "name"):
        names = [place.id_of(entry) for entry in entries]
        return Owners([known.get(key_of(name), "") for name in names], names)
    levels = [_levels(entry.path) for entry in entries]
    owner_of = {item: _owner(*item, known) for each in levels for item in each.items()}
    level = _patient_level(owner_of)
    owners = []
    for each in levels:
        found = owner_of[level, each[level]] if level in each else ""
        # Elsewhere a bare number is more likely a class, a series or a slice.
        elsewhere = (owner_of[item] for item in each.items())
        owners.append(found or next((name for name in elsewhere if _is_telling(name)), ""))
    return Owners(owners, [each.get(level, each[_FILE]) for each in levels])


def _levels(path: str) -> dict[int, str]:
    folders = (re.sub(r"(?i)\.zip$", "", name) for name in PurePosixPath(path).parent.parts)
    return dict(enumerate(folders)) | {_FILE: stem_of(path)}


def _owner(level: int, name: str, known: dict[str, str]) -> str:
    return next((known[key] for key in map(key_of, _readings(level, name)) if key in known), "")


def _readings(level: int, name: str) -> Iterator[str]:
    """The name, then what is left without a visit or further words. `P1_2` is not `P1`."""
    yield name
    if visit := ONE_VISIT.fullmatch(name):
        yield visit[1]
    for cut in reversed(list(re.finditer(r"[-_ .]+", name))):
        start, rest = name[: cut.start()], name[cut.end() :]
        if rest[:1].isalpha() or (level == _FILE and re.fullmatch(r"\d{1,4}", rest)):
            yield start


def _patient_level(owner_of: dict[tuple[int, str], str]) -> int:
    """The folders with most patients. The files' names count only if no folders do."""
    owners, names = defaultdict(set), defaultdict(set)
    for (level, name), owner in owner_of.items():
        owners[level].update([owner] if owner else [])
        names[level].add(name)
    folders = [level for level in owners if level != _FILE]
    best = max(folders, key=lambda level: (len(owners[level]), -level), default=_FILE)
    if not owners[best] and not owners[_FILE]:
        return next((level for level in sorted(folders) if len(names[level]) > 1), _FILE)
    may_be_classes = owners[best] <= {"0", "1"}
    return _FILE if may_be_classes and len(owners[_FILE]) > len(owners[best]) else best


def _is_telling(name: str) -> bool:
    return len(name) > 4 or bool(re.search(r"\d", name) and not name.isdecimal())
