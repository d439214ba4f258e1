"""From DICOM images to volumes: one image at each position, all in one plane."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tumorlab.reading.frames import Header
from tumorlab.reading.geometry import normal_of, spacing_of
from tumorlab.reading.sequences import IMAGE_TYPES, guess_sequence, is_localiser

SAME_SERIES = (
    *("PatientID", "IssuerOfPatientID", "PatientBirthDate", "AccessionNumber"),
    *("SeriesNumber", "SeriesDescription"),
)
# Images that differ in these are never one volume.
_KINDS = (("ContrastBolusAgentAdministered", "contrast"), ("EchoNumbers", "echo"))
# These can also change from slice to slice, so they count only where positions repeat.
_VARIANTS = (
    ("EchoTime", "echo"),
    ("DiffusionBValue", "b"),
    ("ImageType", "type"),
    ("InversionTime", "inversion"),
    ("FlipAngle", "flip"),
    ("TemporalPositionIdentifier", "time"),
)
_SAME_DIRECTION = 0.02  # about one degree
_SAME_POSITION = 0.1  # of a slice's thickness
_FEWEST_IN_STACK = 3
_MOST_SIDEWAYS_MM = 1


class Image(NamedTuple):
    path: Path
    header: Header

    @property
    def tags(self) -> dict[str, str]:
        return self.header.tags

    @property
    def affine(self) -> np.ndarray:
        assert self.header.affines is not None
        return self.header.affines[0]


@dataclass(frozen=True)
class Stack:
    """Images in anatomical order. `part` tells it from other stacks of its series or file."""

    images: list[Image]
    part: str = ""
    located: bool = True


def stack_images(
    images: Iterable[Image], passed_over: Counter[str], *, across_folders: bool = False
) -> Iterator[Stack]:
    """Every volume and lone image. What belongs to none is counted in `passed_over`."""
    classic, seen = [], set()
    for image in images:
        tags, header = image.tags, image.header
        folder = None if across_folders else image.path.parent
        if tags and is_localiser(tags):
            passed_over["localisers"] += 1
        elif not tags or len(header.frames) > 1:
            yield Stack([image], header.part)
        elif tags["SOPInstanceUID"] and (folder, _identity(image)) in seen:
            passed_over["images exported twice"] += 1
        else:
            seen.add((folder, _identity(image)))
            classic.append(image)

    def alike(image: Image) -> Hashable:
        return None if across_folders else image.path.parent, *map(image.tags.get, SAME_SERIES)

    for candidates in _grouped(classic, alike):
        for series in _series(candidates):
            yield from _named_by_sequence(list(_volumes(series, passed_over)))


def _identity(image: Image) -> Hashable:
    """Some anonymisers give all images one UID, so that alone proves nothing."""
    place = None if image.header.affines is None else image.affine.tobytes()
    return tuple(image.tags.values()), image.header.frames[0], place


def _grouped(images: Iterable[Image], key: Callable[[Image], Hashable]) -> list[list[Image]]:
    groups = defaultdict(list)
    for image in images:
        groups[key(image)].append(image)
    return list(groups.values())


def _series(images: list[Image]) -> Iterator[list[Image]]:
    """By UID, except that files with one each are joined where they plainly form a stack."""
    loose = []
    for series in _grouped(images, lambda image: image.tags["SeriesInstanceUID"] or image.path):
        if len(series) == 1 and series[0].header.affines is not None:
            loose += series
        else:
            yield series
    for same_day in _grouped(loose, lambda image: image.tags["StudyDate"]):
        for parallel in _by_direction(same_day):
            yield from [parallel] if _is_one_stack(parallel) else ([image] for image in parallel)


def _is_one_stack(images: list[Image]) -> bool:
    """Slices of different people do not lie above one another, nor are they numbered through."""
    numbers = [image.tags["InstanceNumber"] for image in images if image.tags["InstanceNumber"]]
    first = images[0].affine
    offsets = np.array([image.affine[:3, 3] - first[:3, 3] for image in images])
    sideways = offsets @ (first[:3, :2] / spacing_of(first)[:2])
    studies = {image.tags["StudyInstanceUID"] for image in images}
    fewest = 2 if len(studies) == 1 and any(studies) else _FEWEST_IN_STACK
    return (
        len(_positions(images)) >= fewest
        and len(set(numbers)) == len(numbers)
        and np.abs(sideways).max() < _MOST_SIDEWAYS_MM
    )


def _volumes(series: list[Image], passed_over: Counter[str]) -> Iterator[Stack]:
    placed = [image for image in series if image.header.affines is not None]
    unplaced = [image for image in series if image.header.affines is None]
    slabs = [*_by_direction(placed), *_grouped(unplaced, lambda image: image.header.plane)]
    if max(map(len, slabs)) >= _FEWEST_IN_STACK and (lone := sum(len(s) == 1 for s in slabs)):
        passed_over["localisers"] += lone
        slabs = [slab for slab in slabs if len(slab) > 1]
    planes = [slab[0].header.plane for slab in slabs]
    for number, slab in enumerate(slabs, 1):
        words = []
        if len(slabs) > 1:
            plane = planes[number - 1]
            words = [plane if plane and planes.count(plane) == 1 else f"slab{number}"]
        yield from _split(slab, words, _is_located(slab))


def _is_located(slab: list[Image]) -> bool:
    """Some anonymisers set every position to zero."""
    if slab[0].header.affines is None:
        return False
    at_one_place = len(slab) > 1 and len({image.affine.tobytes() for image in slab}) == 1
    return not at_one_place or abs(_depths(slab[:1])[0]) > _SAME_POSITION


def _split(images: list[Image], words: list[str], located: bool) -> Iterator[Stack]:
    positions = _positions(images) if located else [[image] for image in _in_order(images)]
    parts = next(_ways_to_split(images, positions), None)
    if parts is None:
        yield Stack([image for (image,) in positions], "-".join(words), located)
    for word, own in (parts or {}).items():
        yield from _split(own, [*words, word], located)


def _ways_to_split(
    images: list[Image], positions: list[list[Image]]
) -> Iterator[dict[str, list[Image]]]:
    repeats = max(map(len, positions))
    for keyword, name in (*_KINDS, *(_VARIANTS if repeats > 1 else ())):
        values = sorted({image.tags[keyword] for image in images}, key=_by_number)
        tells = any(len({image.tags[keyword] for image in there}) > 1 for there in positions)
        if len(values) > 1 and ((keyword, name) in _KINDS or (tells and len(values) <= repeats)):
            yield {
                word: [image for image in images if image.tags[keyword] == value]
                for word, value in zip(_words(name, values), values, strict=True)
            }
    if repeats > 1:
        ordered = [_in_order(there) for there in positions]
        yield {
            f"repeat{turn + 1}": [there[turn] for there in ordered if turn < len(there)]
            for turn in range(repeats)
        }


def _words(name: str, values: list[str]) -> list[str]:
    """From a fixed vocabulary, because they reach a cohort."""
    numbered = [f"{name}{number}" for number in range(1, len(values) + 1)]
    words = numbered
    if name == "b":
        words = [f"b{value}" if value else "derived" for value in values]
    elif name == "contrast":
        words = ["after" if value == "YES" else "before" for value in values]
    elif name == "type":
        codes = [set(value.split("\\")) for value in values]
        shared = set.intersection(*codes)
        known = [[word for code, word in IMAGE_TYPES.items() if code in c - shared] for c in codes]
        words = [own[0] if own else other for own, other in zip(known, numbered, strict=True)]
    return words if len(set(words)) == len(words) else numbered


def _named_by_sequence(stacks: list[Stack]) -> list[Stack]:
    """Echoes that are different sequences go by those names."""
    sequences = [guess_sequence(stack.images[0].tags) for stack in stacks]
    if len(stacks) == 1 or not all(sequences) or len(set(sequences)) < len(stacks):
        return stacks
    named = zip(stacks, sequences, strict=True)
    return [Stack(stack.images, name, stack.located) for stack, name in named]


def _by_direction(images: list[Image]) -> list[list[Image]]:
    """Images of one size, spacing and tilt."""
    slabs: list[list[Image]] = []
    for image in images:
        for slab in slabs:
            axes = slab[0].affine[:3, :2]
            close = np.abs(image.affine[:3, :2] - axes).max() < _SAME_DIRECTION * np.abs(axes).max()
            if close and slab[0].header.shape == image.header.shape:
                slab.append(image)
                break
        else:
            slabs.append([image])
    return slabs


def _depths(images: list[Image]) -> np.ndarray:
    normal = normal_of(*images[0].affine[:3, :2].T)
    return np.array([image.affine[:3, 3] for image in images]) @ normal


def _positions(images: list[Image]) -> list[list[Image]]:
    """The images at each position, in anatomical order."""
    depths, positions = _depths(images), []
    tolerance, last = _SAME_POSITION * spacing_of(images[0].affine)[2], -np.inf
    for index in np.argsort(depths, kind="stable"):
        if depths[index] - last > tolerance:
            positions.append([images[index]])
            last = depths[index]
        else:
            positions[-1].append(images[index])
    return positions


def _in_order(images: list[Image]) -> list[Image]:
    return sorted(
        images, key=lambda i: (_by_number(i.tags["InstanceNumber"]), i.path, i.header.frames[0])
    )


def _by_number(text: str) -> tuple[float, str]:
    return float(text) if re.fullmatch(r"-?\d+(\.\d*)?", text) else 0.0, text
