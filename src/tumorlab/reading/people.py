"""Telling apart people whose files carry the same patient ID."""

from collections import defaultdict
from collections.abc import Sequence

from tumorlab.reading.scans import Scan


def tagged_patients(scans: Sequence[Scan]) -> list[str]:
    """Each scan's own ID, with its issuer added where two hospitals gave it to different people.

    Both issuer and birth date must differ: some anonymisers shift the date anew for each study.
    """
    births: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for scan in scans:
        if issuer_of(scan) and birth_of(scan):
            births[scan.patient][issuer_of(scan)].add(birth_of(scan))
    shared = {patient for patient, dates in births.items() if patient and _all_differ(dates)}
    return [
        f"{scan.patient} ({issuer_of(scan)})" if scan.patient in shared else scan.patient
        for scan in scans
    ]


def issuer_of(scan: Scan) -> str:
    return scan.header.tags.get("IssuerOfPatientID", "")


def birth_of(scan: Scan) -> str:
    return scan.header.tags.get("PatientBirthDate", "")


def _all_differ(births_by_issuer: dict[str, set[str]]) -> bool:
    dates = [date for of_one in births_by_issuer.values() for date in of_one]
    return len(births_by_issuer) > 1 and len(dates) == len(set(dates))
