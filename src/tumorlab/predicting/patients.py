"""From the slices of `predict` to a row for each patient, volume or lone file."""

from collections import defaultdict
from collections.abc import Sequence

import pandas as pd

from tumorlab.cohorts.classes import healthy_class
from tumorlab.cohorts.slices import by_rule
from tumorlab.evaluation.scored import mean_answer
from tumorlab.inference.cases import KEY_SLICES
from tumorlab.inference.scope import Scope
from tumorlab.reading import Scan
from tumorlab.reading.people import birth_of, tagged_patients


def patient_names(scans: Sequence[Scan]) -> dict[Scan, str]:
    """The patient that a file names, or else the file, series or volume itself."""
    return {scan: name or scan.title for scan, name in tagged_names(scans).items()}


def tagged_names(scans: Sequence[Scan]) -> dict[Scan, str]:
    """A wrong merge would hide a person's answer, so any other birth date is another patient."""
    births: dict[str, list[str]] = defaultdict(list)
    names = {}
    for scan, patient in zip(scans, tagged_patients(scans), strict=True):
        if patient and birth_of(scan) and birth_of(scan) not in births[patient]:
            births[patient].append(birth_of(scan))
        place = births[patient].index(birth_of(scan)) if birth_of(scan) in births[patient] else 0
        names[scan] = f"{patient} ({place + 1})" if place else patient
    return names


def pick_scans(scans: Sequence[Scan], scope: Scope) -> list[Scan]:
    """Of a DICOM patient or study that has the model's own sequence and plane, only that."""
    names, studies = patient_names(scans), defaultdict(list)
    for scan in scans:
        tags = scan.header.tags
        study = tags.get("StudyInstanceUID", ""), tags.get("AccessionNumber", "")
        studies[names[scan] if scan.patient or not any(study) else study].append(scan)
    picked = set()
    for members in studies.values():
        fitting = [
            scan
            for scan in members
            if not scope.objection_to_scan(
                scan.sequence, scan.header.plane if scan.header.tags else ""
            )
        ]
        named_so = [scan for scan in fitting if scan.sequence == scope.sequence != ""]
        picked.update(named_so or fitting or members)
    return [scan for scan in scans if scan in picked]


def patient_table(slices: pd.DataFrame, scope: Scope, classes: Sequence[str]) -> pd.DataFrame:
    """`slices` are the rows of predictions.csv, with their `case`."""
    columns = [f"p_{name}" for name in classes]
    healthy, rows = healthy_class(classes), []
    for case, own in slices.groupby("case", sort=False):
        note = _objection(own, scope)
        used = own if note else _validated_slices(own, scope)
        mean, answer = mean_answer(used[columns].to_numpy(), used.threshold.to_numpy())
        rows.append(
            {"case": case, "slices": len(used), "predicted": None if note else classes[answer]}
            | dict(zip(columns, mean, strict=True))
            | {"key_slices": _key_slices(own, columns, healthy), "note": note or None}
        )
    return pd.DataFrame(rows)


def _objection(own: pd.DataFrame, scope: Scope) -> str:
    """Why no rule that the run validated gives this case a class."""
    if own.predicted.isna().all():
        return str(own.note.iloc[0])
    if len(own) == 1:
        return ""
    if own.scan.nunique() > 1 and scope.volume_rule:
        return f"This patient has {own.scan.nunique()} scans that may fit. Predict one at a time."
    if objection := scope.objection_to_volume(len(own)):
        return objection
    if _validated_slices(own, scope).predicted.isna().mean() > 0.5:
        return str(own.note.dropna().iloc[0])
    return ""


def _validated_slices(own: pd.DataFrame, scope: Scope) -> pd.DataFrame:
    if len(own) == 1:
        return own
    return own[own["slice"].isin(by_rule(scope.volume_rule, len(own)))]


def _key_slices(own: pd.DataFrame, columns: list[str], healthy: int | None) -> str:
    """The most suspicious first: by number within one scan, else by file."""
    if len(own) == 1:
        return ""
    if own.predicted.notna().any():
        own = own[own.predicted.notna()]  # without the slices of air
    suspicion = own[columns].max(axis="columns") if healthy is None else -own[columns[healthy]]
    key = own.loc[suspicion.nlargest(KEY_SLICES).index]
    names = key["slice"] if own.scan.nunique() == 1 and key["slice"].notna().all() else key.path
    return "; ".join(map(str, names))
