"""From a cohort with a row for each whole scan to one with a row for each case."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from tumorlab.cohorts.cohort import Cohort
from tumorlab.cohorts.entries import Entry, some
from tumorlab.cohorts.examinations import (
    Examination,
    case_paths,
    repeats_a_sequence,
    sort_into_cases,
)
from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import digest


def name_cases(entries: Sequence[Entry]) -> list[str]:
    """For each scan, the path of its case. Scans of one sequence alone are a case each."""
    cases, unclear = [], []
    for case in sort_into_cases(entries):
        if len({entry.sequence for entry in case}) == 1:
            cases += [[entry] for entry in case]
        elif repeats_a_sequence(case):
            unclear.append(some(entry.place for entry in case))
        else:
            cases.append(case)
    if unclear:
        raise InputError(
            "These scans of one patient repeat a sequence, and nothing says which belong together. "
            f"Put each visit or side into a folder of its own, or keep one:{listing(unclear)}"
        )
    paths = zip(cases, case_paths(cases), strict=True)
    of_entry = {id(entry): path for case, path in paths for entry in case}
    return [of_entry[id(entry)] for entry in entries]


def as_cases(scans: Cohort) -> Cohort:
    """Each case has its first scan's details, and `sequences`. A slice is a case already."""
    if not scans.is_whole:
        return scans
    table = scans.table
    cases = sorted(rows.tolist() for rows in table.groupby("case").indices.values())
    firsts = scans.subset([rows[0] for rows in cases])
    origins = tuple(
        Examination({n: s for row in rows for n, s in scans.examination(row).scans.items()})
        for rows in cases
    )
    joined = firsts.table.assign(
        path=firsts.table.case,
        sequence="",
        image=[_joint_hash(each.images) for each in origins],
        lesion=[_joint_hash([h for h in table.lesion[rows] if h]) for rows in cases],
    )
    sequences = pd.Series([", ".join(each.scans) for each in origins])
    details = firsts.details.assign(sequences=sequences)
    headers = {"sequences": "Sequences", **scans.headers}
    return replace(firsts, table=joined, details=details, origins=origins, headers=headers)


def _joint_hash(hashes: Sequence[str]) -> str:
    return digest(sorted(hashes)) if len(hashes) > 1 else "".join(hashes)
