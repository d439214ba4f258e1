"""The usable series of an export, wherever their files lie."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.common.errors import InputError, listing
from tumorlab.reading.finding import Found, read_headers, stack_files
from tumorlab.reading.frames import Header
from tumorlab.reading.people import tagged_patients
from tumorlab.reading.scans import Scan
from tumorlab.reading.sequences import words_of

_SECONDARY_CAPTURE = re.compile(r"1\.2\.840\.10008\.5\.1\.4\.1\.1\.7(\.\d)?")
_LOCALISER = re.compile(r"locali[sz]|scout|survey|topogram|calib|\b(loc|3 ?pl(ane)?)\b")


@dataclass(frozen=True)
class Series:
    """`key` names the series without identifying it. `person` is its patient's ID, with the issuer
    where that tells two people apart."""

    key: str
    scan: Scan
    person: str

    @property
    def tags(self) -> dict[str, str]:
        return self.scan.header.tags

    @property
    def patient(self) -> str:
        return self.scan.patient

    @property
    def accession(self) -> str:
        return self.tags["AccessionNumber"]


def find_series(export: Path, pseudonyms: Pseudonyms) -> tuple[list[Series], Counter[str]]:
    """The series, and the number of files left out for each reason."""
    found = Found()
    left_out = found.passed_over
    stacks: dict[tuple[str, ...], dict[Path, Header]] = defaultdict(dict)
    seen = set()
    for path, header in read_headers([export], found):
        if reason := _reason_to_leave_out(header.tags):
            left_out[reason] += 1
            continue
        instance = header.tags["SOPInstanceUID"] or str(path.relative_to(export))
        if (identity := (instance, header.series, header.order)) in seen:
            left_out["images exported twice"] += 1
            continue
        seen.add(identity)
        in_series = header.series and header.count == 1
        alone = (instance, header.tags["PatientID"])
        stacks[header.series if in_series else alone][path] = header
    if found.problems:
        problems = [f"{path}: {problem}" for path, problem in found.problems.items()]
        raise InputError(f"These files of the export cannot be read:{listing(problems)}")
    scans = {}
    for name, headers in stacks.items():
        # Leaving out one slice would renumber the rest, and its neighbours are suspect too.
        if any(header.tags["BurnedInAnnotation"].upper() == "YES" for header in headers.values()):
            left_out["images in series marked as having burned-in text"] += len(headers)
        else:
            scans[pseudonyms.name("s", *name)] = stack_files(headers)
    persons = tagged_patients(list(scans.values()))
    return list(map(Series, scans, scans.values(), persons)), left_out


def _reason_to_leave_out(tags: dict[str, str]) -> str:
    if not tags:
        return "images that are not DICOM"
    if "LOCALIZER" in tags["ImageType"] or _LOCALISER.search(words_of(tags)):
        return "localisers"
    if _SECONDARY_CAPTURE.fullmatch(tags["SOPClassUID"]) or "SCREEN" in tags["ImageType"]:
        return "screen captures"
    if tags["Modality"] in ("SEG", "RTDOSE"):
        return "segmentations and dose maps"
    return ""
