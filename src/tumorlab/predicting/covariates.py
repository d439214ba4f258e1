"""What is known of each new patient, for a model that needs more than their scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import pandas as pd

from tumorlab.cohorts.covariates import values_by_patient
from tumorlab.cohorts.entries import Entry
from tumorlab.cohorts.patients.owners import find_owners, key_of
from tumorlab.cohorts.tables import column_among
from tumorlab.cohorts.traits import FROM_TAGS
from tumorlab.common.errors import InputError
from tumorlab.common.words import listed
from tumorlab.reading import Scan
from tumorlab.reading.values import Covariate, read_values

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Known:
    """`typed` values are one patient's. `filled_in` gathers the headers of empty cells."""

    covariates: Sequence[Covariate]
    typed: Values
    from_table: Mapping[Scan, Values]
    filled_in: set[str] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        covariates: Sequence[Covariate],
        paths: Mapping[Scan, str],
        given: Values | str | None,
        table: Path | None,
    ) -> Self:
        """`paths` are as the user knows them."""
        if (given or table) and not covariates:
            raise InputError(
                "This model answers from the images alone. Leave --covariates and --labels out, or "
                "use the model whose name ends in -clinical."
            )
        if covariates and not (given or table or any(scan.header.tags for scan in paths)):
            example = ",".join(f"{each.name}=VALUE" for each in covariates)
            raise InputError(
                f"This model also needs {listed([each.header for each in covariates])}. Give one "
                f"patient's as --covariates {example}, or a table with a row each as --labels."
            )
        from_table = _matched(paths, values_by_patient(table, covariates)) if table else {}
        return cls(covariates, _typed(covariates, given or {}), from_table)

    def refuse_several(self, patients: int) -> None:
        if self.typed and patients > 1:
            raise InputError(
                f"--covariates describes one patient, and these files are of {patients}. Give a "
                "table with a row for each as --labels."
            )

    def values(self, scan: Scan, tags: Values) -> Values:
        """The user's word comes before the scan's own `tags`."""
        if not self.covariates:
            return {}
        told = read_values(
            self.covariates, {name: tags[name] for name in FROM_TAGS if tags.get(name)}
        )
        values = {**told, **self.from_table.get(scan, {}), **self.typed}
        self.filled_in.update(c.header for c in self.covariates if pd.isna(values.get(c.name, 0)))
        return values


def _typed(covariates: Sequence[Covariate], given: Values | str) -> Values:
    if isinstance(given, str):
        pairs = [pair.partition("=") for pair in given.split(",")]
        if not all(sign for _, sign, _ in pairs):
            raise InputError(f"Cannot read --covariates '{given}'. Write them as age=61.5,sex=f.")
        given = {header: value for header, _, value in pairs}
    headers, cells = {each.name: each.header for each in covariates}, {}
    for header, value in given.items():
        if (name := column_among(headers, header)) is None:
            raise InputError(f"The model knows no '{header}', but {listed([*headers.values()])}.")
        cells[name] = value
    return read_values(covariates, cells)


def _matched(paths: Mapping[Scan, str], rows: Mapping[str, Values]) -> dict[Scan, Values]:
    """By the path, else by the ID inside the file. If these disagree, by neither."""
    by_path = find_owners([Entry(scan, path, "") for scan, path in paths.items()], rows, None).ids
    matched = {}
    for scan, owner in zip(paths, by_path, strict=True):
        if len(owners := {owner, key_of(scan.patient)}.intersection(rows)) == 1:
            matched[scan] = rows[owners.pop()]
    return matched
