"""Where the patient's ID is: where the user says, where it is plain, or else a question."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tumorlab.cohorts.entries import Entry, Inventory
from tumorlab.cohorts.patients.candidates import (
    Candidate,
    column_candidates,
    is_id_header,
    name_candidates,
)
from tumorlab.cohorts.patients.names import (
    LETTERED_ID,
    WORDED_ID,
    names_no_patient,
    reads_like_id,
    without_visits,
)
from tumorlab.cohorts.patients.places import Place
from tumorlab.common.errors import InputError, listing
from tumorlab.reading.identifiers import tidy_id

_FEWEST_LETTERED = 4
_FEWEST_FOLDERS = 6
_MOST_OFFERED = 6
_WORDED_NAME = Place("name", f"(?i:{WORDED_ID.pattern})[^/]*$")
_LETTERED_NAME = Place("name", f"(?<![^/]){LETTERED_ID.pattern.removeprefix('^')}[^/]*$")


@dataclass(frozen=True)
class Patients:
    """`ids` has one for each entry, "" where none is known. `source` names nobody."""

    ids: list[str]
    source: str = ""
    remarks: list[str] = field(default_factory=list)


def find_patients(inventory: Inventory, place: Place | None) -> Patients:
    entries = inventory.entries
    found = _as_told(entries, place) if place else _search(inventory)
    if found is None:
        return Patients([""] * len(entries), remarks=[] if place else _unused_ids(inventory))
    if place and place.kind == "name":
        return Patients(found.ids, found.place.described)
    numbered = found.place.kind != "column"
    patient_of = without_visits(set(found.ids) - {""}, numbered=numbered)
    ids = [patient_of.get(name, "") for name in found.ids]
    visits = defaultdict(list)
    for name in sorted(patient_of):
        visits[patient_of[name]].append(name)
    remarks = [
        f"Names that differ only in the visit are one patient, such as {' and '.join(names)}. "
        "--patient name:REGEX takes IDs exactly as they are."
        for names in visits.values()
        if len(names) > 1
    ]
    return Patients(ids, found.place.described, remarks[:1])


def _as_told(entries: Sequence[Entry], place: Place) -> Candidate | None:
    if place.kind == "none":
        return None
    found = _at(place, entries)
    lacking = [entry.place for entry, name in zip(entries, found.ids, strict=True) if not name]
    # An empty cell says that the patient is unknown, but a path that does not fit is a mistake.
    if lacking and (place.kind != "column" or len(lacking) == len(entries)):
        raise InputError(f"--patient {place} finds no ID for these images:{listing(lacking)}")
    return found


def _search(inventory: Inventory) -> Candidate | None:
    entries = inventory.entries
    if inventory.patient_column:
        column = _at(Place("column", inventory.patient_column), entries)
        if any(column.ids):
            return column
    tagged = [entry.scan.patient for entry in entries]
    levels = _folder_levels(entries)
    columns = [] if all(tagged) else column_candidates(entries, inventory.other_columns)
    found = _plain(entries, levels) or _only_level(inventory, levels, tagged)
    if found:
        rivals = [each for each in columns if is_id_header(each.place.detail)]
        if rivals := [each for each in rivals if not _keeps_whole(found.ids, each.ids)]:
            raise _question([*rivals, found])
        return found if all(found.ids) or all(tagged) else _with_loose_files(found, entries)
    shared = [level for level in levels if _joins_images(entries, level.ids, tagged)]
    names = [] if all(tagged) else name_candidates(entries)
    # A patient's slices mostly share their class, and a batch or a slice's number does not.
    in_paths = sorted([*shared, *names], key=lambda each: _mostly_mixed(entries, each.ids))
    if candidates := [*columns, *in_paths]:
        raise _question(candidates)
    return None


def _with_loose_files(folders: Candidate, entries: Sequence[Entry]) -> Candidate:
    """Where only some patients have a folder, the others may be in the files' names."""
    loose = [entry for entry, name in zip(entries, folders.ids, strict=True) if not name]
    first, name = next(pair for pair in zip(entries, folders.ids, strict=True) if pair[1])
    depth = [tidy_id(part) for part in first.path.split("/")].index(name)

    def beside_folders(names: Candidate) -> Candidate:
        return _at(Place("name", f"{_at_depth(depth)}|{names.place.detail}"), entries)

    if plain := _plain(loose, []):
        return beside_folders(plain)
    if candidates := name_candidates(loose):
        raise _question([beside_folders(each) for each in candidates])
    return folders


def _at_depth(depth: int) -> str:
    return f"^{'[^/]+/' * depth}([^/]+)/"


def _at(place: Place, entries: Sequence[Entry]) -> Candidate:
    return Candidate(place, [place.id_of(entry) for entry in entries])


def _folder_levels(entries: Sequence[Entry]) -> list[Candidate]:
    """From the top, the levels of folders that have no other meaning and could name patients."""
    levels = []
    for depth in sorted({depth for entry in entries for depth in entry.free_folders}):
        ids, heights = [], []
        for entry in entries:
            folders = PurePosixPath(entry.path).parent.parts
            is_free = depth in entry.free_folders
            ids.append(Place("folder", str(len(folders) - depth)).id_of(entry) if is_free else "")
            heights += [len(folders) - depth] if is_free else []
        names = set(ids) - {""}
        if not all(map(names_no_patient, names)) or _numbers_patients(entries, ids, depth):
            place = Place("name", _at_depth(depth))
            if len(set(heights)) == 1:
                place = Place("folder", str(heights[0]))
            levels.append(Candidate(place, ids))
    return [level for level in levels if len(set(level.ids)) > 1 or _all_like_ids(level.ids)]


def _numbers_patients(entries: Sequence[Entry], ids: Sequence[str], depth: int) -> bool:
    """Many folders such as `study7` or `2011`, with no other level beside them."""
    alone = all(set(entry.free_folders) <= {depth} for entry in entries)
    numbered = all(
        name.lower().startswith(("st", "scan", "mr", "19", "20")) for name in ids if name
    )
    return alone and numbered and len(set(ids)) >= _FEWEST_FOLDERS


def _all_like_ids(ids: Sequence[str]) -> bool:
    return all(map(reads_like_id, set(ids) - {""}))


def _plain(entries: Sequence[Entry], levels: Sequence[Candidate]) -> Candidate | None:
    """The names that say that they are patients."""
    folder = next((level for level in levels if _all_like_ids(level.ids)), None)
    worded, lettered = _at(_WORDED_NAME, entries), _at(_LETTERED_NAME, entries)
    named = None
    if all(worded.ids):
        named = worded
    elif all(lettered.ids) and len(set(lettered.ids)) >= _FEWEST_LETTERED:
        # Inside a folder, `p1.png` is as likely a picture's number.
        stems = [PurePosixPath(entry.path).stem for entry in entries]
        named = None if levels and lettered.ids == stems else lettered
    if folder and (named is None or _keeps_whole(folder.ids, named.ids)):
        return folder
    if named is None or all(_keeps_whole(named.ids, level.ids) for level in levels):
        return named
    if named is worded and folder is None and _is_patient_word(worded.ids):
        return named
    raise _question([named, *levels])


def _is_patient_word(ids: Sequence[str]) -> bool:
    """A patient can have several cases."""
    return not any(name.lower().startswith("case") for name in ids)


def _only_level(
    inventory: Inventory, levels: Sequence[Candidate], tagged: Sequence[str]
) -> Candidate | None:
    """The level that agrees with the files' own IDs, or the `patient/` of `class/patient/`."""
    for level in levels if all(tagged) else ():
        if _keeps_whole(level.ids, tagged) and _keeps_whole(tagged, level.ids):
            return level
    if not levels or inventory.is_table:
        return None
    first, *deeper = levels
    if not all(_divides_nothing(first.ids, level.ids) for level in deeper):
        return None
    few = len(set(first.ids)) < _FEWEST_FOLDERS
    return None if few and not all(tagged) and name_candidates(inventory.entries) else first


def _keeps_whole(ids: Sequence[str], others: Sequence[str]) -> bool:
    """Whether images with one of the `others` always have one of the `ids`."""
    pairs = {(other, name) for name, other in zip(ids, others, strict=True) if other}
    return len(pairs) == len({other for other, _ in pairs})


def _divides_nothing(outer: Sequence[str], inner: Sequence[str]) -> bool:
    return _keeps_whole(inner, outer) and _keeps_whole(outer, inner)


def _joins_images(entries: Sequence[Entry], ids: Sequence[str], tagged: Sequence[str]) -> bool:
    """Whether the IDs join images that their own tags do not."""
    images = [own or entry.path for entry, own in zip(entries, tagged, strict=True)]
    patient_of = without_visits(set(ids) - {""}, numbered=True)
    return not _keeps_whole(images, [patient_of.get(name, "") for name in ids])


def _mostly_mixed(entries: Sequence[Entry], ids: Sequence[str]) -> bool:
    labels = defaultdict(set)
    for entry, name in zip(entries, ids, strict=True):
        labels[name].add(entry.label)
    return 2 * sum(len(each) > 1 for each in labels.values()) > len(labels)


def _unused_ids(inventory: Inventory) -> list[str]:
    if all(entry.scan.patient for entry in inventory.entries):
        return []
    return [
        f"The column '{header}' joins no images, so it was not taken for the patient. If it is "
        f'one, add --patient "column:{header}".'
        for header in inventory.other_columns
        if is_id_header(header)
    ]


def _question(candidates: Sequence[Candidate]) -> InputError:
    options = [
        f'--patient "{each.place}"   {each.described()}' for each in candidates[:_MOST_OFFERED]
    ]
    return InputError(
        "It is not plain which images belong to one patient, and a patient in both training and "
        "test would inflate every figure. Add the option that is right:"
        + listing([*options, "--patient none   if none of these is the patient"])
    )
