"""A combined model on new files: each slice by its sequence's model, and a row for each patient."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import PurePosixPath

import pandas as pd

from tumorlab.cohorts.entries import Entry
from tumorlab.cohorts.examinations import owner_in_name
from tumorlab.cohorts.visits import home_of
from tumorlab.inference.combined import Combined
from tumorlab.predicting.patients import tagged_names
from tumorlab.predicting.request import Request
from tumorlab.predicting.slices import predict_slices
from tumorlab.reading import Scan

_FOLDERS_THAT_TELL = 3


def predict_combined(
    model: Combined, scans: Sequence[Scan], request: Request
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A patient is whom the tags name, or else a folder, less the folders of its sequences. Files
    whose names speak of different patients stay apart."""
    by_part, owners = defaultdict(list), {}
    for scan, patient in tagged_names(scans).items():
        words = [scan.name.stem, *(f.name for f in scan.name.parents[:_FOLDERS_THAT_TELL])]
        told = ("", [request.sequence]) if request.sequence else (scan.sequence, words)
        part = model.part_for(*told)
        by_part[part].append(scan)
        entry = Entry(scan, scan.name.as_posix(), "", part or "")
        home = [name for name in home_of(entry) if name != part]
        owners[scan.title] = patient, PurePosixPath(*home), "_".join(owner_in_name(entry))
    names_in = Counter(home for _, home, _ in set(owners.values()))
    cases = {
        title: patient or str(home / name if names_in[home] > 1 else home)
        for title, (patient, home, name) in owners.items()
    }
    unknown = [scan.title for scan in by_part.pop(None, [])]
    tables = [pd.DataFrame({"path": unknown, "scan": unknown, "note": model.unknown_sequence})]
    for name, own in by_part.items():
        assert name is not None
        slices, _ = predict_slices(model.parts[name], own, request)
        tables.append(slices.assign(sequence=name))
    slices = pd.concat(reversed(tables), ignore_index=True)
    slices["case"] = slices.scan.map(cases)
    rows = [
        {"case": case} | _verdict(model, own) for case, own in slices.groupby("case", sort=False)
    ]
    return slices, pd.DataFrame(rows)


def _verdict(model: Combined, slices: pd.DataFrame) -> dict:
    known = slices.reindex(columns=[*slices.columns.union(["sequence", "slice"])])
    known = known[known.sequence.notna()].fillna({"note": ""})
    verdict = model.verdict(
        {str(name): own.to_dict("records") for name, own in known.groupby("sequence")}
    )
    if known["slice"].notna().any():
        note = "The model was validated on chosen slices. Give those, as pictures or lone files."
        return verdict | {"predicted": None, "note": note}
    return verdict
