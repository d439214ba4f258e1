"""A cohort's characteristics by class, and results within each level of them."""

from typing import Any

import numpy as np
import pandas as pd

from tumorlab.evaluation.scored import Scored
from tumorlab.evaluation.summary import proportion

_MOST_LEVELS = 12
_UNKNOWN = "unknown"


def levels_of(traits: pd.DataFrame) -> pd.DataFrame:
    """Each usable column as a few named levels. Numbers are cut in two at their median."""
    levels = {}
    for name, column in traits.items():
        text = column.astype("string").fillna("").str.strip().str.lower()
        known = text[text != ""]
        numbers = pd.to_numeric(known.str.replace(",", "."), errors="coerce")
        if known.nunique() > 4 and numbers.notna().mean() > 0.8:
            numbers = numbers.dropna()
            median = numbers.median()
            known = (numbers <= median).map({True: f"up to {median:g}", False: f"over {median:g}"})
        if 0 < known.nunique() <= _MOST_LEVELS:
            levels[name] = known.reindex(traits.index, fill_value=_UNKNOWN)
    return pd.DataFrame(levels, index=traits.index)


def characteristics(
    levels: pd.DataFrame, labels: pd.Series, persons: pd.Series
) -> list[dict[str, Any]]:
    """Patients by class, for each level of each trait."""
    return [
        {"trait": trait, "level": level, "patients": rows.groupby(labels).nunique().to_dict()}
        for trait, column in levels.items()
        for level, rows in persons.groupby(column)
    ]


def subgroup_results(levels: pd.DataFrame, scored: Scored) -> list[dict[str, Any]]:
    """`levels` has a row for each row of `scored`."""
    results = []
    for trait, column in levels.loc[:, levels.nunique() > 1].items():
        for level in sorted(column.unique()):
            part = scored.take((column == level).to_numpy(bool))
            hits = part.predicted == part.labels
            among = {"accuracy": np.ones_like(hits)}
            if scored.probabilities.shape[1] == 2:
                among |= {"recall": part.labels == 1, "specificity": part.labels == 0}
            shares = {name: proportion(hits[at], part.groups[at]) for name, at in among.items()}
            results.append(
                {"trait": trait, "level": level, "images": len(hits)}
                | {name: share for name, (share, _) in shares.items()}
                | {"intervals": {name: interval for name, (_, interval) in shares.items()}}
            )
    return results
