"""Finding scans in files and folders from their headers, and accounting for every other file."""

import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tumorlab.common.errors import InputError, listing
from tumorlab.reading.formats import explaining_failure, format_of
from tumorlab.reading.frames import Header, NotAnImage, Unreadable
from tumorlab.reading.scans import Scan

_SYSTEM_NAMES = {"__macosx", "thumbs.db", "desktop.ini", "icon\r", "lockfile", "@eadir"}
_SYSTEM_FILES = "hidden and system files"


@dataclass(frozen=True)
class Found:
    """`passed_over` counts files by reason; `problems` give a cause and a fix for each file."""

    scans: list[Scan] = field(default_factory=list)
    passed_over: Counter[str] = field(default_factory=Counter)
    problems: dict[Path, str] = field(default_factory=dict)


def find_scans(paths: Iterable[Path]) -> Found:
    """Search files and folders, decoding no pixels. A series in one folder becomes one scan."""
    found = Found()
    stacks: dict[object, dict[Path, Header]] = defaultdict(dict)
    for path, header in read_headers(paths, found):
        in_series = header.series and header.count == 1
        stacks[(path.parent, header.series) if in_series else path][path] = header
    found.scans.extend(sorted(map(stack_files, stacks.values()), key=lambda scan: scan.name))
    return found


def find_one_scan(path: Path) -> Scan:
    found = find_scans([path])
    if found.problems:
        problems = [f"{file}: {problem}" for file, problem in found.problems.items()]
        raise InputError(f"Cannot read:{listing(problems)}")
    if not found.scans:
        raise InputError(f"{path} holds no image; name an image file or the folder of one series")
    if len(found.scans) > 1:
        raise InputError(
            f"{path} holds {len(found.scans)} images or series; name one file, such as "
            f"{found.scans[0].name}, or a folder with one series"
        )
    return found.scans[0]


def read_masks(path: Path) -> list[np.ndarray]:
    """A bool (height, width) array per slice, turned and ordered as an image's slices are."""
    return find_one_scan(path).read_masks()


def stack_files(headers: dict[Path, Header]) -> Scan:
    files = tuple(sorted(headers, key=lambda path: (headers[path].order, path)))
    count = sum(header.count for header in headers.values())
    return Scan(files[0], files, count, headers[files[0]])


def read_headers(paths: Iterable[Path], found: Found) -> Iterator[tuple[Path, Header]]:
    """Each image file once, with its header. Every other file is accounted for in `found`."""
    for path in dict.fromkeys(file for given in paths for file in _files(given, found)):
        try:
            with explaining_failure():
                header = _header(path)
        except NotAnImage as reason:
            found.passed_over[str(reason)] += 1
        except Unreadable as problem:
            found.problems[path] = str(problem)
        else:
            yield path, header


def _header(path: Path) -> Header:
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
