"""Who is in a cohort, by class: the facts behind Table 1."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from tumorlab.evaluation.subgroups import MOST_LEVELS, read_trait

COUNT, MEDIAN, MISSING = "n", "median (IQR)", "missing"


def characteristics(
    facts: pd.DataFrame,
    headers: Mapping[str, str],
    labels: pd.Series,
    persons: pd.Series,
    everyone: str,
    quantities: set[str],
) -> list[dict[str, Any]]:
    """A patient counts once in each of their classes, with the first value that they have.
    `everyone` is the key for all classes together."""
    owners = pd.DataFrame({"label": labels, "person": persons})
    owners = pd.concat([owners, owners.assign(label=everyone)])
    by_class = [owners.label.to_numpy(), owners.person.to_numpy()]
    rows = [{"trait": "", "level": COUNT, "patients": _counts(owners.groupby(by_class).size())}]
    for name, cells in facts.items():
        values = read_trait(str(name), cells, name in quantities)
        own = values[owners.index].groupby(by_class).first()
        if own.notna().any() and (name in quantities or own.nunique() <= MOST_LEVELS):
            as_typed = {cell.lower(): cell for cell in reversed(cells.value_counts().index)}
            own = own if name in quantities or name == "sex" else own.replace(as_typed)
            rows += [{"trait": headers[str(name)]} | row for row in _rows(own, name in quantities)]
    return rows


def _rows(values: pd.Series, is_quantity: bool) -> Iterator[dict[str, Any]]:
    given = values.dropna()
    if is_quantity:
        quartiles = {
            label: own.quantile([0.25, 0.5, 0.75]).tolist() for label, own in given.groupby(level=0)
        }
        yield {"level": MEDIAN, "patients": _counts(given), "quartiles": quartiles}
    else:
        yield from ({"level": name, "patients": _counts(own)} for name, own in given.groupby(given))
    if len(given) < len(values):
        yield {"level": MISSING, "patients": _counts(values[values.isna()])}


def _counts(patients: pd.Series) -> dict[str, int]:
    return patients.groupby(level=0).size().to_dict()
