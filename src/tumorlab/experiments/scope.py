"""What a model may answer, from the images that it learned from."""

from collections import Counter

import pandas as pd

from tumorlab.inference.scope import Scope
from tumorlab.inputs.prepared import Prepared
from tumorlab.reading.appearance import BLANK, RARE_SHARE
from tumorlab.reading.sequences import sequence_in_name
from tumorlab.reporting.methods import PatientFacts

_NEARLY_ALL = 0.9


def scope_of(prepared: Prepared, sequence: str) -> Scope:
    cohort = prepared.cohort
    rows = cohort.table[cohort.table.sequence == sequence]
    details = cohort.details.loc[rows.index]
    signs = Counter(sign for image in rows.image for sign in prepared.signs[image])
    usual = {sign for sign, count in signs.items() if count > RARE_SHARE * len(rows)} - {BLANK}
    planes = details.get("plane", pd.Series([None]))
    patients = PatientFacts.of(rows)
    validated = rows.rule.nunique() == 1 and patients.any_known and not patients.mixed
    counts = details.slices_in_scan
    return Scope(
        sequence=_sequence(details.sequence, sequence),
        named_only=_named_only(prepared, details),
        planes=tuple(sorted(set(planes))) if planes.notna().all() else (),
        usual_signs=tuple(sorted(usual)),
        volume_rule=rows.rule.iloc[0] if validated and not prepared.settings.leaky else "",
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


def _named_only(prepared: Prepared, details: pd.DataFrame) -> bool:
    """Whoever keeps FLAIR apart means something else by t2."""
    names = set(map(sequence_in_name, prepared.cohort.table.sequence.unique()))
    return "flair" not in names and not (details.format == "DICOM").any()
