"""The kind of each scan, and a name for each kind under which nothing unlike is pooled."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from tumorlab.cohorts.entries import Entry
from tumorlab.cohorts.visits import own_words, visit_of
from tumorlab.reading.contrast import contrast_of
from tumorlab.reading.sequences import (
    guess_sequence,
    is_fat_suppressed,
    sequence_in_name,
    sequence_in_path,
)


class Kind(NamedTuple):
    """`sequence` is empty, and `contrast` None, where nothing tells. No field names a patient."""

    sequence: str
    plane: str
    contrast: bool | None


def guess_kinds(entries: Sequence[Entry]) -> list[Kind]:
    spellings = _Spellings([entry for entry in entries if not entry.scan.header.tags])
    kinds = [_from_tags(e) if e.scan.header.tags else spellings.kind_of(e) for e in entries]
    visits = defaultdict(list)
    for index, entry in enumerate(entries):
        if entry.scan.header.tags:
            visits[visit_of(entry)].append(index)
    for members in visits.values():
        scans = [(entries[index], kinds[index]) for index in members]
        for index, (entry, kind) in zip(members, scans, strict=True):
            if _may_be_either(entry, kind, scans):
                kinds[index] = kind._replace(contrast=None)
    return kinds


def sequence_names(kinds: Collection[Kind]) -> dict[Kind, str]:
    """No two planes or contrast states share a name."""
    several_planes = len({kind.plane for kind in kinds} - {""}) > 1
    names = {}
    for kind in kinds:
        words = [kind.sequence]
        if kind.contrast is None:
            words.append("contrast-unknown")
        elif kind.contrast and "contrast" not in sequence_in_name(kind.sequence):
            words.append("contrast")
        if several_planes and kind.plane:
            words.append(kind.plane)
        names[kind] = "-".join(words)
    return names


def _from_tags(entry: Entry) -> Kind:
    scan = entry.scan
    sequence = guess_sequence(scan.header.tags)
    part = scan.part.removeprefix(scan.header.plane).strip("-")
    if sequence and part not in ("", sequence, "before", "after"):
        sequence = f"{sequence}-{part}"
    given = contrast_of(scan.header.tags).given
    # Contrast hardly shows on other sequences, so a doubt about it does not matter there.
    return Kind(sequence, scan.header.plane, given if sequence.startswith("t1") else bool(given))


def _may_be_either(entry: Entry, kind: Kind, visit: list[tuple[Entry, Kind]]) -> bool:
    """A T1 that says nothing of contrast may be the one after it: it has a twin, or comes late."""
    tags = entry.scan.header.tags
    if not kind.sequence.startswith("t1") or contrast_of(tags).stated:
        return False
    for other, its_kind in visit:
        its_tags = other.scan.header.tags
        if other is entry or its_tags["ImageType"].startswith("DERIVED"):
            continue
        if (
            its_kind == kind
            and other.scan.count > 1
            and not tags["ImageType"].startswith("DERIVED")
        ):
            return True
        numbers = its_tags["SeriesNumber"], tags["SeriesNumber"]
        comes_later = all(map(str.isdecimal, numbers)) and int(numbers[0]) < int(numbers[1])
        if comes_later and not kind.contrast and contrast_of(its_tags) == (True, True):
            return True
    return False


class _Spellings:
    """The user's own word for each sequence, such as `t1ce`. A word that is not known counts only
    if many patients share it, for it might be a name."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        words: dict[str, Counter[str]] = defaultdict(Counter)
        patients = defaultdict(set)
        for entry in entries:
            own = "-".join(own_words(entry))
            if known := self._known(entry):
                words[known][own if own.isalnum() and sequence_in_name(own) else known] += 1
            elif entry.scan.count > 1:
                patients[own].add(entry.patient)
        self._usual = {known: min(own, key=lambda w: (-own[w], w)) for known, own in words.items()}
        everyone = {entry.patient for entry in entries}
        least = max(2, len(everyone) / 3)
        self._shared = {own for own, named in patients.items() if len(named) >= least}
        self._several = len(words) + len(self._shared) > 1

    def kind_of(self, entry: Entry) -> Kind:
        known, own = self._known(entry), "-".join(own_words(entry))
        name = self._usual.get(known) or (own if self._several and own in self._shared else "")
        sequence = "-".join(filter(None, [name, entry.scan.part]))
        return Kind(sequence, entry.scan.header.plane, "contrast" in known)

    @staticmethod
    def _known(entry: Entry) -> str:
        words = " ".join(own_words(entry))
        known = sequence_in_name(words) if entry.scan.count > 1 else ""
        # Folders above the cohort's own say nothing about one of its scans.
        known = known or sequence_in_path(Path("/", entry.path), entry.scan.count > 1)
        known = known.replace(" ", "-")
        return f"{known}-fs" if known and is_fat_suppressed(words) else known
