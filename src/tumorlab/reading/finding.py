"""Finding scans in files and folders from their headers, and accounting for every other file."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from tumorlab.common.errors import InputError, listing
from tumorlab.reading.formats import explaining_failure, format_of
from tumorlab.reading.frames import Header, NotAnImage, Unreadable, Unrecognised
from tumorlab.reading.scans import Scan
from tumorlab.reading.stacking import Image, Stack, stack_images

_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "lockfile", "@eadir"}
_SYSTEM_FILES = "hidden and system files"
_PROGRAMS = (".exe", ".dll", ".jar", ".dylib", ".inf")
_DISC_PAGES = "ihe_pdi"


@dataclass(frozen=True)
class Found:
    """`outlines` are DICOM SEG and RTSTRUCT files. `passed_over` counts other files by reason;
    `problems` give a cause and a fix for each file."""

    scans: list[Scan] = field(default_factory=list)
    outlines: list[Scan] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    problems: dict[Path, str] = field(default_factory=dict)

    @property
    def reasons(self) -> str:
        """Why there is no scan, to follow a sentence that says so."""
        reasons = [*self.passed_over, *(["outlines"] if self.outlines else [])]
        return f" (only {', '.join(reasons)})" if reasons else ""


def find_scans(paths: Iterable[Path]) -> Found:
    """Search files and folders, decoding no pixels. A series in one folder is stacked."""
    found = Found()
    stacks = stack_images(read_images(paths, found), found.passed_over)
    found.scans.extend(sorted(map(Scan.of, stacks), key=lambda scan: scan.name))
    return found


def find_volumes(path: Path) -> list[Scan]:
    """The image, or the volumes, of one file or one series."""
    found = find_scans([path])
    if found.problems:
        problems = [f"{file}: {problem}" for file, problem in found.problems.items()]
        raise InputError(f"Cannot read:{listing(problems)}")
    if not (scans := found.scans or found.outlines):
        raise InputError(
            f"{path} holds no image{found.reasons}; name an image file or the folder of one series"
        )
    if not are_parts_of_one(scans):
        raise InputError(
            f"{path} holds {len(scans)} images or series; name one file, such as "
            f"{scans[0].name}, or a folder with one series"
        )
    return scans


def are_parts_of_one(scans: list[Scan]) -> bool:
    series = {s.header.tags.get("SeriesNumber", s.name) for s in scans}
    return len(series) == 1 and len({scan.part for scan in scans}) == len(scans)


def read_images(paths: Iterable[Path], found: Found) -> list[Image]:
    """Each image file once, with its headers. Every other file is accounted for in `found`."""
    files = list(dict.fromkeys(file for given in paths for file in _files(given, found)))
    images, unrecognised = [], []
    for path in files:
        try:
            with explaining_failure():
                images += [Image(path, header) for header in _headers(path)]
        except NotAnImage as reason:
            found.passed_over[str(reason)] += 1
        except Unreadable as problem:
            found.problems[path] = str(problem)
            if isinstance(problem, Unrecognised):
                unrecognised.append(path)
    found.outlines.extend(Scan.of(Stack([each])) for each in images if each.header.is_outline)
    images = [image for image in images if not image.header.is_outline]
    of_a_viewer = _viewer_test(files, {i.path.parent for i in images if i.tags}, set(unrecognised))
    viewers = set(filter(of_a_viewer, {*found.problems, *(i.path for i in images if not i.tags)}))
    for path in viewers:
        found.problems.pop(path, None)
        found.passed_over["files of a viewer"] += 1
    return [image for image in images if image.path not in viewers]


def _viewer_test(
    files: list[Path], dicom_folders: set[Path], unrecognised: set[Path]
) -> Callable[[Path], bool]:
    """A patient's disc brings a program, with icons and with files that only sound like images."""
    homes = {path.parent for path in files if path.suffix.lower() in _PROGRAMS}
    homes |= {path.parent for path in files if path.parent.name.lower() == _DISC_PAGES}
    above_scans = {above for folder in dicom_folders for above in (folder, *folder.parents)}

    def of_a_viewer(path: Path) -> bool:
        if not (homes and dicom_folders and (own := homes.intersection(path.parents))):
            return False
        apart_from_scans = path.parent not in dicom_folders or path.suffix.lower() == ".svg"
        return bool(own - above_scans) or (path in unrecognised and apart_from_scans)

    return of_a_viewer


def _headers(path: Path) -> list[Header]:
    if path.name.upper() == "DICOMDIR":
        raise NotAnImage("DICOMDIR indexes")
    if path.name.lower() in _SYSTEM_NAMES or path.name.startswith(("._", ".DS_Store")):
        raise NotAnImage(_SYSTEM_FILES)
    if not path.is_file() and path.exists():
        raise NotAnImage(_SYSTEM_FILES)
    with path.open("rb") as stream:
        return format_of(stream, path.name).inspect(stream)


def _files(path: Path, found: Found, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Links are followed, except to a folder `above`, which would never end."""
    try:
        with explaining_failure():
            entries = sorted(path.iterdir()) if path.is_dir() else None
    except Unreadable as problem:
        found.problems[path] = str(problem)
        return
    if entries is None:
        yield path
    elif (real := path.resolve()) not in above:
        for entry in entries:
            if not (entry.name.startswith(".") or entry.name.lower() in _SYSTEM_NAMES):
                yield from _files(entry, found, above | {real})
            elif hidden := sum(len(names) for *_, names in os.walk(entry)) + entry.is_file():
                found.passed_over[_SYSTEM_FILES] += hidden
