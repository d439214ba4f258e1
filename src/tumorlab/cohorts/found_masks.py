"""Masks that lie among the scans, and the scans to which each belongs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import numpy as np

from tumorlab.cohorts.entries import Entry, Inventory, some
from tumorlab.cohorts.visits import MASK_FOLDER, home_of, own_words, session_of, stem_of, visit_of
from tumorlab.common.errors import InputError
from tumorlab.reading import Found, Scan
from tumorlab.reading.masks import Mask
from tumorlab.reading.sequences import sequence_in_name

_NAMED_SO = re.compile(r"(?i)(.*[\W_])?(mask|seg|segmentation)(\.\w+)+")
_MASK_WORD = re.compile(
    r"(?i)(?<![a-z])((tumou?r|lesion)?(mask|seg(m|mentation)?|label(map)?)s?|roi|voi|gtv|lesion"
    r"|tumou?r|gt|truth|outline|annotation)(?![a-z])"
)
_OF_ANATOMY = re.compile(
    r"(?i)(?<![a-z])((brain|bet|head|skull|tissue|wm|gm|csf)[\W_]?(mask|seg)|(d|prob|a)seg)(?![a-z])"
)
_MOST_LABELS = 16
_NO_MASKS = "none"
_BELONGS_NOWHERE = (
    "is a mask, but of no one scan or visit. Put it into the folder of its visit, or name it in a "
    "labels.csv under 'mask'. --segment none uses no masks."
)


def set_masks_apart(found: Found) -> tuple[list[Scan], list[Scan]]:
    """The images and the masks. Where a name only suggests a mask, its values decide."""
    beside_sequences = {scan.name.parent for scan in found.scans if scan.sequence}
    images, masks = [], list(found.outlines)
    for scan in found.scans:
        name = scan.name.name
        suggested = _MASK_WORD.search(name) or MASK_FOLDER.fullmatch(scan.name.parent.name)
        suspect = suggested or (scan.name.parent in beside_sequences and not scan.sequence)
        if scan.header.tags:
            images.append(scan)
        elif scan.count > 1 and _OF_ANATOMY.search(name):
            found.passed_over["masks of the brain or its tissues"] += 1
        elif _NAMED_SO.fullmatch(name) or scan.header.segments or (suspect and _holds_labels(scan)):
            masks.append(scan)
        else:
            images.append(scan)
    return images, list({scan.name: scan for scan in masks}.values())


def _holds_labels(scan: Scan) -> bool:
    if scan.count == 1 and not MASK_FOLDER.fullmatch(scan.name.parent.name):
        return False
    values: set[float] = set()
    try:
        for frame in scan.frames():
            values.update(np.unique(frame.values)[: _MOST_LABELS + 1])
            if len(values) > _MOST_LABELS:
                return False
    except InputError:
        return False  # named later, with all other problems
    return 0 in values


def attach_masks(inventory: Inventory, segments: Sequence[str]) -> None:
    """Give each entry the found mask of its visit, preferring one that was drawn on it."""
    if not inventory.masks:
        return
    if _NO_MASKS in segments:
        inventory.passed_over["masks"] += len(inventory.masks)
        return
    index = _Index(inventory.entries)
    offers: dict[int, list[tuple[bool, Entry]]] = defaultdict(list)
    for mask in inventory.masks:
        try:
            for entry, is_own in index.served_by(mask):
                offers[id(entry)].append((is_own, mask))
        except InputError as error:
            inventory.problems.append(f"{mask.path}: {error}")
    entries = []
    for entry in inventory.entries:
        masks = _best(offers[id(entry)], segments) if entry.mask is None else []
        if len(masks) > 1:
            inventory.problems.append(
                f"{entry.place}: has the masks {some(mask.path for mask in masks)}. Keep one, or "
                "give a word of its name as --segment."
            )
        elif masks:
            found = Mask(masks[0].scan.name, tuple(segments))
            entry = replace(entry, mask=found, mask_gives_way=True)
        entries.append(entry)
    inventory.entries = entries


def _best(offers: list[tuple[bool, Entry]], segments: Sequence[str]) -> list[Entry]:
    wanted = {each.casefold() for each in segments}
    offers = [offer for offer in offers if wanted & set(own_words(offer[1]))] or offers
    if own := [mask for is_own, mask in offers if is_own]:
        return own
    masks = [mask for _, mask in offers]
    drawn_on = [
        mask.scan.header.tags.get("DrawnOnSeries") or sequence_in_name(" ".join(own_words(mask)))
        for mask in masks
    ]
    if general := [mask for mask, other in zip(masks, drawn_on, strict=True) if not other]:
        return general
    # Other sequences have one each. They mark the same lesion, so any will do.
    return masks[:1] if len(set(drawn_on)) == len(masks) else masks


def _bare_stem(path: str) -> str:
    return "-".join(re.findall(r"[^\W_]+", _MASK_WORD.sub("", stem_of(path)).lower()))


class _Index:
    def __init__(self, entries: Sequence[Entry]) -> None:
        self._by_stem: dict[tuple[object, str], list[Entry]] = defaultdict(list)
        self._by_patient: dict[str, list[Entry]] = defaultdict(list)
        self._by_tag: dict[str, list[Entry]] = defaultdict(list)
        self._below: dict[tuple[str, ...], list[Entry]] = defaultdict(list)
        for entry in entries:
            for place in (PurePosixPath(entry.path).parent, home_of(entry), entry.patient, None):
                self._by_stem[place, _bare_stem(entry.path)].append(entry)
            self._by_patient[entry.patient.casefold()].append(entry)
            self._by_tag[entry.scan.patient].append(entry)
            self._by_tag[entry.scan.header.tags.get("SeriesInstanceUID", "")].append(entry)
            home = home_of(entry)
            for depth in range(len(home) + 1):
                self._below[home[:depth]].append(entry)

    def served_by(self, mask: Entry) -> list[tuple[Entry, bool]]:
        """The scans of the mask's visit, and for each whether the mask was drawn on it."""
        own, others = self._by_tags(mask) if mask.scan.header.is_outline else ([], [])
        if not (own or others):
            own = self._twins(mask)
        if own and not others:
            visit = visit_of(own[0])
            same_patient = self._by_patient[own[0].patient.casefold()] if own[0].patient else []
            others = [entry for entry in same_patient if visit_of(entry) == visit]
        elif not own:
            others = self._one_visit(mask, others or self._by_place(mask))
        if not (mask.scan.header.is_outline or mask.scan.count > 1):
            others = [] if own or len(others) > 1 else others  # a picture marks one picture
        if not (own or others):
            raise InputError(_BELONGS_NOWHERE)
        drawn_on = set(map(id, own))
        served = {id(entry): entry for entry in (*own, *others)}
        return [(entry, key in drawn_on) for key, entry in served.items()]

    def _by_tags(self, mask: Entry) -> tuple[list[Entry], list[Entry]]:
        from tumorlab.reading.outlines import belongs

        series = mask.scan.header.tags["DrawnOnSeries"].split()
        own = [
            e for uid in series for e in self._by_tag[uid] if e.scan.patient == mask.scan.patient
        ]
        patient = self._by_tag[mask.scan.patient] if mask.scan.patient else []
        return own, [entry for entry in patient if belongs(mask.scan, entry.scan)]

    def _twins(self, mask: Entry) -> list[Entry]:
        """`a.png` for `a_mask.png` and for `masks/a.png`."""
        folder, stem = PurePosixPath(mask.path).parent, _bare_stem(mask.path)
        places: list[object] = [folder, home_of(mask)]
        if MASK_FOLDER.fullmatch(folder.name):
            places.append(mask.patient or None)
        twins = next(filter(None, (self._by_stem.get((at, stem)) for at in places)), [])
        is_one_file = stem and twins and twins[0].path == twins[-1].path
        return twins if is_one_file and mask.patient in ("", twins[0].patient) else []

    def _by_place(self, mask: Entry) -> list[Entry]:
        patient = mask.patient or self._named_in(mask.path)
        if not patient:
            below = self._below[home_of(mask)]
            return below if len({entry.patient for entry in below}) == 1 else []
        own, home = self._by_patient[patient.casefold()], home_of(mask)
        return [entry for entry in own if home_of(entry)[: len(home)] == home] or own

    def _named_in(self, path: str) -> str:
        """The patient with whose ID a name in the path starts."""
        for name in reversed((*Path(path).parent.parts, stem_of(path))):
            ends = [len(name), *(match.start() for match in re.finditer(r"[\W_]", name))]
            for end in sorted(ends, reverse=True):
                if end and self._by_patient.get(name[:end].casefold()):
                    return name[:end]
        return ""

    @staticmethod
    def _one_visit(mask: Entry, entries: list[Entry]) -> list[Entry]:
        if entries and (session := set(session_of(replace(mask, patient=entries[0].patient)))):
            entries = [entry for entry in entries if session <= set(session_of(entry))] or (
                [entry for entry in entries if not session_of(entry)]
            )
        unnamed = {entry.path for entry in entries if not (entry.patient or entry.scan.patient)}
        if len({visit_of(entry) for entry in entries}) > 1 or len(unnamed) > 1:
            raise InputError(_BELONGS_NOWHERE)
        return entries
