"""The whole scans that get one answer: those of one patient at one visit."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import PurePosixPath
from posixpath import commonpath
from typing import Self

import numpy as np

from tumorlab.cohorts.entries import Entry
from tumorlab.cohorts.visits import home_of, only_sorts, own_words, session_of
from tumorlab.reading import Scan
from tumorlab.reading.masks import Mask, lay_mask
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reading.whole import Volume, read_volume

# Scanners number series 1, 2, 3 or 301, 401. Any other number may be a patient's.
_SERIES_WORD = re.compile(
    r"\d\d?|[1-9]\d?01|[23]d|tra|mr|series\d*|pre|post|ga?d|ce|fs|[tf]?se|gre|ffe"
)
_SLICE_WORD = re.compile(r"(slice|sl|im|img|image|frame|z)?\d*")
_PATIENT_WORD = re.compile(r"p|pt|pat|patient|case|sub|subject|id")


@dataclass(frozen=True, eq=False)
class WholeScan:
    """`image` is the hash of its voxels, and `patterns` are as `Volume` has them."""

    scan: Scan
    mask: Mask | None
    image: str
    patterns: frozenset[str]


@dataclass(frozen=True, eq=False)
class Examination:
    """A row's scans, by sequence."""

    scans: Mapping[str, WholeScan]

    @property
    def images(self) -> list[str]:
        return [each.image for each in self.scans.values()]

    def volumes(self) -> dict[str, Volume]:
        return {name: read_volume(each.scan) for name, each in self.scans.items()}

    def lesion(self, volumes: Mapping[str, Volume], sequence: str) -> Volume | None:
        """On this sequence's voxels if it has a mask, else on those of another."""
        for name in (sequence, *self.scans):
            own = self.scans[name]
            if own.mask:
                return volumes[name].marked(lay_mask(own.mask, own.scan, square=False).slices)
        return None

    def renamed(self, names: Mapping[str, str]) -> Self:
        """Without the scans that get no name."""
        return replace(self, scans={names[n]: s for n, s in self.scans.items() if n in names})

    def pixels(self) -> np.ndarray:
        return read_volume(next(iter(self.scans.values())).scan).portrait()

    def mask(self) -> None:
        return None


def sort_into_cases(entries: Sequence[Entry]) -> list[list[Entry]]:
    """By patient and visit. Where a sequence then comes twice, folders, traits and file names
    divide further. Scans that nothing divides stay together."""
    cases = _divided([list(entries)], _visit)
    for key in (_folders, _traits, _name_without_sequence):
        repeating = [case for case in cases if repeats_a_sequence(case)]
        cases = [case for case in cases if not repeats_a_sequence(case)] + _divided(repeating, key)
    order = {id(entry): place for place, entry in enumerate(entries)}
    return sorted(cases, key=lambda case: order[id(case[0])])


def repeats_a_sequence(case: Sequence[Entry]) -> bool:
    return len({entry.sequence for entry in case}) < len(case)


def case_paths(cases: Sequence[Sequence[Entry]]) -> list[str]:
    """The folder that holds a case's files and no other's, or else its first file."""
    folders = [_folder(case) for case in cases]
    sharing = Counter(folders)
    return [
        folder if folder not in ("", ".") and sharing[folder] == 1 else _first_file(case)
        for folder, case in zip(folders, cases, strict=True)
    ]


def owner_in_name(entry: Entry) -> tuple[str, ...]:
    """The words in a slice's file name that may be its patient, as in `smith_t1_slice3.png`."""
    words = own_words(entry)
    if any(_names_sequence(word, entry) for word in words):
        return tuple(w for w in _prefix(entry) if w.isdecimal() or not _SLICE_WORD.fullmatch(w))
    return tuple(
        word
        for before, word in zip(["", *words], words, strict=False)
        if _PATIENT_WORD.fullmatch(before) or not _SLICE_WORD.fullmatch(word)
    )


def _folder(case: Sequence[Entry]) -> str:
    first = case[0]
    is_one_file = sum(len(entry.scan.files) for entry in case) == 1
    # `flair.nii` alone says less than its folder, unless a table names it so.
    if is_one_file and (first.line or first.scan.header.tags or _name_without_sequence(first)):
        return ""
    return commonpath(PurePosixPath(entry.path).parent for entry in case)


def _first_file(case: Sequence[Entry]) -> str:
    entry = case[0]
    return f"{entry.path}#{entry.scan.part}" if entry.scan.part and len(case) == 1 else entry.path


def _divided(cases: Iterable[list[Entry]], key: Callable[[Entry], Hashable]) -> list[list[Entry]]:
    parts = defaultdict(list)
    for number, case in enumerate(cases):
        for entry in case:
            parts[number, key(entry)].append(entry)
    return list(parts.values())


def _visit(entry: Entry) -> Hashable:
    tags = entry.scan.header.tags
    owner: Hashable = entry.patient.casefold()
    if not owner:
        study = tags.get("StudyInstanceUID")
        owner = (study, tags["PatientBirthDate"]) if study else (_folders(entry), _prefix(entry))
    date = tags.get("StudyDate") or tags.get("StudyInstanceUID")
    return owner, date, session_of(entry), entry.label.casefold(), entry.given_split


def _folders(entry: Entry) -> Hashable:
    if entry.scan.header.tags:
        return None if entry.patient else PurePosixPath(entry.path).parent.parent
    return tuple(name for name in home_of(entry) if name.lower() != entry.sequence)


def _traits(entry: Entry) -> Hashable:
    """An imported cohort's visits differ in little but their year and the patient's age."""
    return entry.traits.get("year"), entry.traits.get("age")


def _prefix(entry: Entry) -> tuple[str, ...]:
    """What comes before the sequence in a file's name, and so may name a patient."""
    words = list(takewhile(lambda word: not _names_sequence(word, entry), own_words(entry)))
    return tuple(
        word
        for before, word in zip(["", *words], words, strict=False)
        if _PATIENT_WORD.fullmatch(before) or not (only_sorts(word) or _SERIES_WORD.fullmatch(word))
    )


def _name_without_sequence(entry: Entry) -> Hashable:
    if entry.scan.header.tags:
        return None
    return tuple(word for word in own_words(entry) if not _names_sequence(word, entry))


def _names_sequence(word: str, entry: Entry) -> bool:
    return word in entry.sequence.split("-") or bool(sequence_in_name(word))
