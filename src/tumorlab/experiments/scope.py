"""What a model may answer, from the images that it learned from."""

from collections import Counter
from dataclasses import replace

import pandas as pd

from tumorlab.cohorts import Cohort
from tumorlab.inference.scope import Scope
from tumorlab.inputs.pool import Pool
from tumorlab.inputs.prepared import Prepared
from tumorlab.reading.appearance import BLANK, RARE_SHARE
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reporting.method_facts import PatientFacts

_NEARLY_ALL = 0.9


def scope_of(prepared: Prepared, pool: Pool, sequence: str) -> Scope:
    if not pool.layout:
        rows = prepared.cohort.table[prepared.cohort.table.sequence == sequence]
        validated = _rule_was_validated(rows) and not prepared.settings.leaky
        scope = _of_sequence(prepared, prepared.cohort, rows.index, sequence)
        return replace(scope, volume_rule=rows.rule.iloc[0] if validated else "")
    scans = prepared.audit.cohort
    used = scans.table[scans.table.image.isin(prepared.cohort.images_of(pool.table.row))]
    parts = tuple(
        _of_sequence(prepared, scans, used.index[used.sequence == name], name)
        for name in pool.layout.sequences
    )
    counts = pool.table.slices
    return Scope(slice_counts=(int(counts.min()), int(counts.max())), parts=parts)


def _rule_was_validated(rows: pd.DataFrame) -> bool:
    patients = PatientFacts.of(rows)
    return rows.rule.nunique() == 1 and patients.count > 0 and not patients.mixed


def _of_sequence(prepared: Prepared, cohort: Cohort, index: pd.Index, sequence: str) -> Scope:
    rows, details = cohort.table.loc[index], cohort.details.loc[index]
    signs = Counter(sign for image in rows.image for sign in prepared.signs[image])
    usual = {sign for sign, count in signs.items() if count > RARE_SHARE * len(rows)} - {BLANK}
    planes = details.get("plane", pd.Series([None]))
    counts = details.slices_in_scan
    return Scope(
        sequence=_sequence(details.sequence, sequence),
        named_only=_named_only(cohort, details),
        planes=tuple(sorted(set(planes))) if planes.notna().all() else (),
        usual_signs=tuple(sorted(usual)),
        slice_counts=(int(counts.min()), int(counts.max())),
    )


def _sequence(told: pd.Series, name: str) -> str:
    """What the files say comes before the user's name for them. A mixture has no sequence."""
    shares = told[told != ""].value_counts() / len(told)
    if shares.sum() < 1 - _NEARLY_ALL:
        return sequence_in_name(name)
    if shares.iloc[0] >= _NEARLY_ALL:
        return str(shares.index[0])
    return sequence_in_name(name) if len(shares) == 1 else ""


def _named_only(cohort: Cohort, details: pd.DataFrame) -> bool:
    """Whoever keeps FLAIR apart means something else by t2."""
    names = set(map(sequence_in_name, cohort.table.sequence.unique()))
    return "flair" not in names and not (details.format == "DICOM").any()
