"""Results within each level of a cohort's traits."""

from typing import Any

import numpy as np
import pandas as pd

from tumorlab.evaluation.scored import Scored
from tumorlab.evaluation.summary import proportion
from tumorlab.reading.values import as_levels, is_quantity, known, plain_numbers

MOST_LEVELS = 12
# Up to so many numbers are codes or grades, and are counted one by one.
_MOST_CODES = 4
_UNKNOWN = "unknown"


def measured(facts: pd.DataFrame) -> set[str]:
    """The traits that a median sums up."""
    return {
        str(name)
        for name, cells in facts.items()
        if is_quantity(str(name), cells) and (name == "age" or known(cells).nunique() > _MOST_CODES)
    }


def read_trait(name: str, cells: pd.Series, is_measured: bool) -> pd.Series:
    """Nothing learns from these, so a number that is unclear only counts as missing."""
    return plain_numbers(cells) if is_measured else as_levels(name, cells)


def levels_of(facts: pd.DataFrame) -> pd.DataFrame:
    """Each usable column as a few named levels. Numbers are cut in two at their median."""
    levels, quantities = {}, measured(facts)
    for name, cells in facts.items():
        given = read_trait(str(name), cells, name in quantities).dropna()
        if name in quantities:
            median = given.median()
            given = (given <= median).map({True: f"up to {median:g}", False: f"over {median:g}"})
        if 0 < given.nunique() <= MOST_LEVELS:
            levels[name] = given.reindex(facts.index, fill_value=_UNKNOWN)
    return pd.DataFrame(levels, index=facts.index)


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
