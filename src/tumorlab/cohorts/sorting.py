"""Sorting each patient's scans into sequences, where no folder or column has done so."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace

from tumorlab.cohorts.entries import MOST_NAMED, Entry, Inventory, some
from tumorlab.cohorts.kinds import guess_kinds, sequence_names
from tumorlab.cohorts.visits import session_of, visit_of
from tumorlab.common.words import counted

_MOST_VOLUMES = 8
_RARE_SHARE = 1 / 3
_NOT_ANATOMY = re.compile(r"(^|/)(derivatives|sourcedata)/(.*/)?sub-|sub-.*/(func|fmap|perf)/")


def leave_out_other_data(inventory: Inventory) -> None:
    """What BIDS and its like keep beside a patient's anatomy."""
    derived = [entry for entry in inventory.entries if _NOT_ANATOMY.search(entry.path)]
    if len(derived) < len(inventory.entries):
        inventory.leave_out(derived, "derived or functional images")
    volumes = Counter(entry.path for entry in inventory.entries if entry.scan.header.part)
    long = [entry for entry in inventory.entries if volumes[entry.path] > _MOST_VOLUMES]
    inventory.leave_out(long, f"files of more than {_MOST_VOLUMES} volumes")


def has_several_volumes(entries: Sequence[Entry]) -> bool:
    """Whether any visit has, under one label, volumes that nothing yet tells apart."""
    return bool(repeated_volumes(entries))


def name_sequences(inventory: Inventory, wanted: Sequence[str], *, all_classes: bool) -> None:
    """A sequence that few patients have, or with `all_classes` one class, stays only if wanted."""
    unnamed = [entry for entry in inventory.entries if not entry.sequence]
    kinds = guess_kinds(unnamed)
    told = [kind for kind in kinds if kind.sequence and kind.contrast is not None]
    owners, labels = defaultdict(set), defaultdict(set)
    for entry, kind in zip(unnamed, kinds, strict=True):
        owners[kind].add(entry.patient or entry.path)
        labels[kind].add(entry.label.casefold())
    if 2 * len(set().union(*(owners[kind] for kind in told))) <= len(set().union(*owners.values())):
        return  # most names tell nothing
    most, every_label = max(map(len, owners.values())), set().union(*labels.values()) - {""}
    common = {kind for kind in told if len(owners[kind]) >= _RARE_SHARE * most}
    if all_classes:
        common = {kind for kind in common if every_label <= labels[kind]} or common
    names = sequence_names(set(told)) | sequence_names(common)
    named = {id(e): names.get(kind, "") for e, kind in zip(unnamed, kinds, strict=True)}
    untold = [entry for entry in unnamed if not named[id(entry)]]
    if untold:
        inventory.remarks.append(
            "Left out, because their sequence or contrast cannot be told: "
            f"{some((entry.place for entry in untold), MOST_NAMED)}. `tumorlab import` lets you "
            "name them."
        )
        inventory.leave_out(untold, "an unknown sequence or contrast")
    if not wanted and (rare := {names[kind] for kind in set(told) - common}):
        inventory.remarks.append(
            f"Left out, because few patients or not all classes have them: {some(rare, 20)}. "
            "--set sequences=A,B chooses the sequences."
        )
        inventory.leave_out([e for e in unnamed if named[id(e)] in rare], "a rare sequence")
    inventory.entries = [
        replace(entry, sequence=named.get(id(entry), entry.sequence)) for entry in inventory.entries
    ]


def repeated_volumes(entries: Sequence[Entry]) -> list[str]:
    volumes = defaultdict(list)
    for entry in entries:
        if entry.scan.count > 1:
            volumes[_slot(entry)].append(entry.place)
    return [
        f"{some(paths)}: one patient's series or volumes may differ in sequence or plane. Choose "
        "among them with tumorlab import, or give each a row in a labels.csv."
        for paths in volumes.values()
        if len(paths) > 1
    ]


def incomplete_patients(scans: Iterable[tuple[str, str]]) -> list[str]:
    """Given each scan's patient and sequence: `P7 (flair)` for each who lacks one."""
    has = defaultdict(set)
    for patient, sequence in scans:
        has[patient].add(sequence)
    every = set().union(*has.values())
    return [
        f"{name} ({', '.join(sorted(every - own))})" for name, own in has.items() if every - own
    ]


def note_incomplete(inventory: Inventory) -> None:
    volumes = [entry for entry in inventory.entries if entry.patient and entry.scan.count > 1]
    if lacking := incomplete_patients((entry.patient, entry.sequence) for entry in volumes):
        inventory.remarks.append(
            f"{counted(len(lacking), 'patient')} without every sequence, used for the others. "
            f"Missing: {some(lacking, MOST_NAMED)}."
        )


def leave_out_unlabelled(inventory: Inventory, target: str) -> None:
    unlabelled = [entry for entry in inventory.entries if not entry.label]
    if names := {entry.patient or entry.place for entry in unlabelled}:
        who = (
            counted(len(names), "patient")
            if all(e.patient for e in unlabelled)
            else f"{len(names)} rows"
        )
        inventory.remarks.append(f"{who} with no '{target}': {some(names, MOST_NAMED)}.")
        inventory.notes.append(f"Left out: {who} with no label.")
        inventory.leave_out(unlabelled, "no label")


def _slot(entry: Entry) -> tuple[object, ...]:
    """A table's row, or else a visit, holds one volume of each sequence. Where no sequence is
    known, another folder or date is no proof of another visit."""
    scan = entry.scan
    owner: object = entry.path
    if entry.patient:
        owner = visit_of(entry) if entry.sequence else (entry.patient, session_of(entry))
    elif scan.header.tags and scan.part:
        owner = scan.name.parent, scan.header.tags["SeriesInstanceUID"]
    return entry.line or owner, entry.label, entry.sequence, entry.given_split
