"""The facts about patients from which a clinical model learns, or answers."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from tumorlab.cohorts.cohort import Cohort
from tumorlab.cohorts.entries import some
from tumorlab.cohorts.patients.owners import ids_in, key_of
from tumorlab.cohorts.tables import column_among, read_table
from tumorlab.common.errors import InputError
from tumorlab.reading.values import Covariate, known

_MOST_COVARIATES = 50
# More are names, dates or free text, which must not reach a report or a model.
_MOST_LEVELS = 12


def find_covariates(cohort: Cohort, named: Sequence[str]) -> list[Covariate]:
    """One that is neither a number nor a few categories is refused."""
    if len(named) > _MOST_COVARIATES:
        raise InputError(f"--covariates takes up to {_MOST_COVARIATES} columns. Choose fewer.")
    covariates = []
    for name in dict.fromkeys(column_of(cohort, header) for header in named):
        covariate = Covariate.of(name, header := cohort.headers[name], cohort.facts[name])
        distinct = covariate.read(cohort.facts[name]).nunique()
        if distinct < 2:
            raise InputError(f"'{header}' is the same for everyone. Leave it out of --covariates.")
        if not covariate.is_number and distinct > _MOST_LEVELS:
            raise InputError(
                f"'{header}' has {distinct} different values that are not numbers, too many for "
                f"--covariates. Add a column that sorts them into up to {_MOST_LEVELS}."
            )
        covariates.append(covariate)
    return covariates


def column_of(cohort: Cohort, header: str) -> str:
    """Its name in `cohort.facts`."""
    name = column_among({name: cohort.headers[name] for name in cohort.facts}, header)
    if name is None or known(cohort.facts[name]).empty:
        raise InputError(
            f"The clinical model needs '{header}', and neither the table nor the scans' tags give "
            "it for anyone. Add that column to the table."
        )
    return name


def values_in(cohort: Cohort, covariates: Sequence[Covariate]) -> pd.DataFrame:
    """A column for each, and a row for each of the cohort's."""
    facts = cohort.facts
    headers, nothing = {name: cohort.headers[name] for name in facts}, pd.Series("", facts.index)
    columns = {
        c.name: c.read(facts.get(column_among(headers, c.name), nothing)) for c in covariates
    }
    return pd.DataFrame(columns, facts.index)


def values_by_patient(table: Path, covariates: Sequence[Covariate]) -> dict[str, dict[str, Any]]:
    """From a table with a row for each patient, by the `key_of` their ID."""
    sheet, rows = read_table(table, ["patient"]), pd.DataFrame()
    for each in covariates:
        column = column_among(sheet.headers, each.name) or sheet.column_headed(each.header)
        rows[each.name] = each.read(sheet.cells[column])
    rows = rows.assign(patient=list(map(key_of, ids_in(sheet, "patient")))).drop_duplicates()
    rows = rows[rows.patient != ""].set_index("patient")
    if rows.index.has_duplicates:
        raise InputError(
            f"{table} has rows that differ for {some(rows.index[rows.index.duplicated()])}. "
            "Keep one for each patient."
        )
    return {str(patient): dict(row) for patient, row in rows.iterrows()}
