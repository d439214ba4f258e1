"""Labels, patients, sequences and splits from the names of folders."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path

from tumorlab.cohorts.classes import names_a_class, spelling_key
from tumorlab.cohorts.entries import Entry, Inventory, relative, some, split_named, subfolders
from tumorlab.cohorts.found_masks import set_masks_apart
from tumorlab.cohorts.patients.names import names_no_patient, reads_like_id
from tumorlab.cohorts.patients.places import Place
from tumorlab.common.errors import InputError
from tumorlab.reading import Scan, find_scans

_LAYOUTS = (
    "Arrange the images as class/, class/patient/ or sequence/class/patient/, "
    "or give a spreadsheet with a row per patient as --labels TABLE --target COLUMN, "
    "or describe them in a labels.csv with the columns path, label and patient."
)
_SEQUENCE = re.compile(
    r"(.*[\W_])?(ce)?(t[12](wi?|c|ce|gd|fs|post|pre|star)?|flair|dwi|adc|swi|stir|pd|mprage)"
    r"([\W_].*)?"
)
_MAX_UNKNOWN_CLASSES = 12
_NOT_CLASSES = {"doc", "docs", "documents", "notes", "readme", "metadata"}

Branch = tuple[str, ...]


@dataclass(frozen=True)
class Hints:
    """Names that settings or a model give, which settle layouts that would be ambiguous."""

    classes: Collection[str] = ()
    sequences: Collection[str] = ()
    patient: Place | None = None

    def is_class(self, name: str) -> bool:
        return names_a_class(name) or spelling_key(name) in map(spelling_key, self.classes)

    def is_sequence(self, name: str) -> bool:
        if name.lower() in map(str.lower, self.sequences):
            return True
        words = [word for word in re.split(r"[\W_]", name) if len(word) > 3]
        is_class = any(map(self.is_class, (name, *words)))  # tumor_t1
        return bool(_SEQUENCE.fullmatch(name.lower())) and not is_class


@dataclass(frozen=True)
class Levels:
    """The depth at which each kind of folder lies."""

    top: int = 0
    label: int | None = None
    sequence: int | None = None
    split: int | None = None


def list_folder(root: Path, hints: Hints) -> Inventory:
    found = find_scans([root])
    inventory = Inventory.of(found, root)
    scans, masks = set_masks_apart(found)
    if not scans:
        return inventory
    inventory.masks = [Entry(scan, relative(scan.name, root), "") for scan in masks]
    files = [scan.name for scan in scans]
    branches = {path.parent.relative_to(root).parts for path in files}
    if all(path.suffix.lower() == ".mat" for path in files) and not _has_class(branches, hints):
        levels = Levels(top=max(map(len, branches)), split=_level_of(branches, split_named))
    else:
        top = _first_telling_level(root, branches, hints)
        levels = _find_levels(root, branches, top, hints)
        others = [*found.problems, *(scan.name for scan in masks)]
        holding = branches | {path.parent.relative_to(root).parts for path in others}
        inventory.problems += _misplaced(root, files, levels) + _empty_classes(
            root, holding, levels
        )
    inventory.entries = [_entry(root, scan, levels) for scan in scans]
    return inventory


def _entry(root: Path, scan: Scan, levels: Levels) -> Entry:
    path = scan.name.relative_to(root)
    branch = dict(enumerate(path.parent.parts))
    taken = (levels.label, levels.sequence, levels.split)
    label, sequence, split = ("" if depth is None else branch.get(depth, "") for depth in taken)
    free = tuple(depth for depth in branch if depth >= levels.top and depth not in taken)
    given_split = split_named(split) or ""
    return Entry(scan, path.as_posix(), label, sequence.lower(), given_split, free_folders=free)


def _first_telling_level(root: Path, branches: set[Branch], hints: Hints) -> int:
    """Look through wrappers, such as the folder that unpacking an archive adds."""
    folder, depth = root, 0
    while len(inside := _candidates(folder)) == 1:
        folder = inside[0]
        below = {name for branch in branches for name in branch[depth + 1 :]}
        wraps_classes = any(hints.is_class(name) or split_named(name) for name in below)
        is_only_class = hints.is_class(folder.name) and not wraps_classes
        if is_only_class or hints.is_sequence(folder.name) or not below:
            break
        depth += 1
    return depth


def _candidates(folder: Path) -> list[Path]:
    return [path for path in subfolders(folder) if path.name.lower() not in _NOT_CLASSES]


def _find_levels(root: Path, branches: set[Branch], top: int, hints: Hints) -> Levels:
    deepest = max(map(len, branches))
    split = _level_of(branches, split_named, top)
    sequence = _level_of(branches, hints.is_sequence, top)
    free = [depth for depth in range(top, deepest) if depth not in (split, sequence)]
    if len(free) > 1 and _holds_patients(branches, free[0], free[1], hints):
        return Levels(top, free[1], sequence, split)
    if not free:
        raise InputError(f"{root} has no folder for each class. {_LAYOUTS}")
    label, patient = free[0], (free[1] if len(free) > 1 else None)
    if cause := _ambiguity(branches, label, patient, hints):
        raise InputError(f"The layout of {root} is ambiguous: {cause}. {_LAYOUTS}")
    return Levels(top, label, sequence, split)


def _holds_patients(branches: set[Branch], outer: int, inner: int, hints: Hints) -> bool:
    """Whether the layout is `patient/class/`."""
    if hints.patient and hints.patient.kind == "folder":
        return all(len(branch) - outer == int(hints.patient.detail) for branch in branches)
    named_so = all(map(reads_like_id, _names(branches, outer)))
    told = hints.patient is not None and hints.patient.kind == "name"
    return (named_so or told) and any(map(hints.is_class, _names(branches, inner)))


def _names(branches: set[Branch], depth: int | None) -> set[str]:
    return {branch[depth] for branch in branches if depth is not None and depth < len(branch)}


def _level_of(branches: set[Branch], fits: Callable[[str], object], top: int = 0) -> int | None:
    depths = range(top, max(map(len, branches)))
    return next((depth for depth in depths if all(map(fits, _names(branches, depth)))), None)


def _has_class(branches: set[Branch], hints: Hints) -> bool:
    return all(any(map(hints.is_class, branch)) for branch in branches)


def _ambiguity(branches: set[Branch], label: int, patient: int | None, hints: Hints) -> str:
    labels, patients = _names(branches, label), _names(branches, patient)
    if splits := [name for name in labels | patients if split_named(name)]:
        return f"the split {some(splits)} lies beside folders that are not splits"
    if sequences := list(filter(hints.is_sequence, labels)):
        return (
            f"the sequence {some(sequences)} lies beside {some(labels - set(sequences))}; "
            "if those are sequences too, name all with data.sequences"
        )
    if inner_classes := list(filter(hints.is_class, patients)):
        outer = [
            branch[label] for branch in branches if set(branch[label + 1 :]) & {*inner_classes}
        ]
        return (
            f"{some(inner_classes)} would be patients of the class {some(outer)}, but read like "
            "classes; if the outer folders are patients, add --patient folder:N (1 is the file's "
            "own), and if they are sequences, name them with data.sequences"
        )
    if (
        len(labels) > _MAX_UNKNOWN_CLASSES
        and not any(map(hints.is_class, labels))
        and not hints.patient
    ):
        return f"{some(labels)} would be {len(labels)} classes, but are more likely patients"
    if patient is None:
        return ""
    inside = defaultdict(set)
    for branch in branches:
        if patient < len(branch):
            inside[branch[label]].add(branch[patient].lower())
    alike = len(inside) > 1 and len(set(map(frozenset, inside.values()))) == 1
    if alike and not any(map(hints.is_class, labels)) and not all(map(names_no_patient, patients)):
        return (
            f"each of {some(labels)} holds {some(patients)}, so either level could be the classes; "
            "name a class with --positive, or the sequences with data.sequences"
        )
    in_every_class = set.intersection(*inside.values()) if len(inside) > 1 else set()
    if sequences := list(filter(hints.is_sequence, in_every_class)):
        return f"{some(sequences)} reads like a sequence, but lies where patients do"
    return _mixed_sequences(branches, patient, hints)


def _mixed_sequences(branches: set[Branch], patient: int, hints: Hints) -> str:
    for depth in range(patient + 1, max(map(len, branches))):
        names = _names(branches, depth)
        if 0 < sum(map(hints.is_sequence, names)) < len(names):
            return (
                f"patients hold sequences among other folders ({some(names)}); try tumorlab import"
            )
    return ""


def _misplaced(root: Path, files: list[Path], levels: Levels) -> list[str]:
    needed = max(depth or 0 for depth in (levels.label, levels.sequence, levels.split)) + 1
    problems = []
    for path in (path.relative_to(root) for path in files):
        if len(path.parent.parts) < needed:
            cause = "lies outside the folders that label the others. Move it into one, or away."
            problems.append(f"{path.as_posix()}: {cause}")
    return problems


def _empty_classes(root: Path, holding: set[Branch], levels: Levels) -> list[str]:
    depth = levels.label or 0
    filled = {branch[: depth + 1] for branch in holding if len(branch) > depth}
    return [
        f"{relative(folder, root)}: this class has no images. Add some, or remove the folder."
        for parent in sorted({branch[:depth] for branch in filled})
        for folder in _candidates(root.joinpath(*parent))
        if (*parent, folder.name) not in filled
    ]
