"""The usable series of an export, wherever their files lie, each with its patient."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from tumorlab.cohorts.entries import Entry, Inventory, is_clutter, relative
from tumorlab.cohorts.found_masks import set_masks_apart
from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.cohorts.sorting import leave_out_other_data
from tumorlab.common.errors import InputError, listing
from tumorlab.reading.archives import Unpacked, is_archive
from tumorlab.reading.finding import Found, read_images
from tumorlab.reading.formats import ARCHIVES
from tumorlab.reading.people import tagged_patients
from tumorlab.reading.scans import Scan
from tumorlab.reading.stacking import SAME_SERIES, Image, stack_images

_SECONDARY_CAPTURE = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.7(\.\d)?")
_PICTURE = re.compile(r"(?i)\.(jpe?g|png|gif|bmp|svg|webp|psd|hei[cf])$")


@dataclass(frozen=True)
class Series:
    """`key` names the series without identifying it, and `whole_keys` name what it was split from
    or joined of. `person` is its patient's ID, with the issuer where that tells two people apart.
    """

    key: str
    whole_keys: frozenset[str]
    entry: Entry
    person: str

    @property
    def scan(self) -> Scan:
        return self.entry.scan

    @property
    def tags(self) -> dict[str, str]:
        return defaultdict(str, self.scan.header.tags)

    @property
    def patient(self) -> str:
        return self.entry.patient

    @property
    def accession(self) -> str:
        return self.scan.header.tags.get("AccessionNumber", "")


class Export:
    """`inventory` has its scans and masks, with their paths as the user knows them."""

    def __init__(self, path: Path, unpacked: Unpacked) -> None:
        self._root, self._unpacked = path if path.is_dir() else path.parent, unpacked
        archives = sorted(filter(is_archive, path.rglob("*") if path.is_dir() else [path]))
        archives = [
            each for each in archives if not any(map(is_clutter, each.relative_to(path).parents))
        ]
        found = Found()
        self._images = read_images([path, *map(unpacked.add, archives)], found)
        found.passed_over.subtract({ARCHIVES: len(archives)})
        self.inventory = Inventory(passed_over=found.passed_over)
        has_dicom = any(image.tags for image in self._images)
        damaged = [
            path for path in found.problems if not (has_dicom and _PICTURE.search(path.name))
        ]
        if damaged:
            problems = [f"{path}: {found.problems[path]}" for path in damaged]
            raise InputError(f"These files of the export cannot be read:{listing(problems)}")
        found.passed_over["images that are not DICOM"] += len(found.problems)
        found.scans.extend(self._scans(found.passed_over, has_dicom))
        images, masks = set_masks_apart(found)
        self.inventory.entries = [self._entry(scan) for scan in images]
        self.inventory.masks = [self._entry(scan) for scan in masks]
        leave_out_other_data(self.inventory)

    def series(self, pseudonyms: Pseudonyms) -> list[Series]:
        entries = self.inventory.entries
        persons = tagged_patients([entry.scan for entry in entries])
        name = cache(partial(pseudonyms.name, "s"))
        wholes = {
            (image.path, frame): name(*self._whole(image))
            for image in self._images
            for frame in image.header.frames
        }
        keys = [frozenset(wholes[place] for place in entry.scan.places) for entry in entries]
        sharing = Counter(key for own in keys for key in own)
        series = []
        for entry, own, person in zip(entries, keys, persons, strict=True):
            key, tags = min(own), entry.scan.header.tags
            if len(own) > 1 or sharing[key] > 1:
                key = name(key, entry.scan.part, *(tags.get(tag, "") for tag in SAME_SERIES))
            filed = entry.patient != entry.scan.patient
            series.append(Series(key, own, entry, entry.patient if filed else person))
        return series

    def _whole(self, image: Image) -> tuple[str, ...]:
        """What a series table knows a series by, unless that is split or joined. It is stored."""
        tags, header = image.tags, image.header
        if not tags:
            return (self._path(image.path),)
        if tags["SeriesInstanceUID"] and not header.shares_file:
            return tags["SeriesInstanceUID"], tags["PatientID"], header.plane, tags["EchoNumbers"]
        return tags["SOPInstanceUID"] or self._path(image.path), tags["PatientID"]

    def _scans(self, left_out: Counter[str], has_dicom: bool) -> Iterator[Scan]:
        usable = []
        for image in self._images:
            if reason := _reason_to_leave_out(image, has_dicom):
                left_out[reason] += 1
            else:
                usable.append(image)
        for scan in map(Scan.of, stack_images(usable, left_out, across_folders=True)):
            # Leaving out one slice would renumber the rest, and its neighbours are suspect too.
            if scan.header.tags.get("BurnedInAnnotation", "").upper() == "YES":
                left_out["images in series marked as having burned-in text"] += len(scan.files)
            else:
                yield scan

    def _entry(self, scan: Scan) -> Entry:
        return Entry(scan, self._path(scan.name), "", patient=scan.patient)

    def _path(self, file: Path) -> str:
        return relative(Path(self._unpacked.as_given(str(file))), self._root)


def _reason_to_leave_out(image: Image, has_dicom: bool) -> str:
    tags = image.tags
    if not tags:
        is_picture = len(image.header.frames) == 1 and not image.header.plane
        return "images that are not DICOM" if has_dicom and is_picture else ""
    if _SECONDARY_CAPTURE.fullmatch(tags["SOPClassUID"]) or "SCREEN" in tags["ImageType"]:
        return "screen captures"
    return "dose maps" if tags["Modality"] == "RTDOSE" else ""
