"""`demo`: the drawn whole scans, laid out as a user's own would be."""

import shutil
from pathlib import Path

import pandas as pd

from tumorlab.common.files import write_csv
from tumorlab.common.workspace import Workspace
from tumorlab.datasets.sources import SYNTHETIC_NOTE, locate
from tumorlab.ownership import check_out, publishing, purposes

_HEADERS = {
    "patient": "Patient ID",
    "label": "Diagnosis",
    "age": "Age",
    "sex": "Sex",
    "site": "Site",
}


def write_practice(out: Path, workspace: Workspace) -> None:
    """The last patient, who has a tumour, becomes the new one."""
    check_out(out, purposes.DEMO)
    drawn = locate("demo-scans", "train", workspace)
    table = pd.read_csv(drawn / "labels.csv")
    *known, new = table.patient
    with publishing(out, purposes.DEMO) as draft:
        for patient in known:
            shutil.copytree(drawn / patient, draft / "scans" / patient)
        shutil.copytree(drawn / new, draft / "new-patient", ignore=shutil.ignore_patterns("mask.*"))
        shutil.copy(drawn / SYNTHETIC_NOTE, draft)
        write_csv(draft / "patients.csv", table[:-1].rename(columns=_HEADERS))
