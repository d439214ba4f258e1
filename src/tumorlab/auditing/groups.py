"""Which slices must stay on one side of a split."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from tumorlab.auditing.neighbours import find_neighbours, texture
from tumorlab.cohorts import Cohort
from tumorlab.cohorts.classes import names_a_class, tidy_label
from tumorlab.cohorts.entries import some
from tumorlab.cohorts.patients.names import reads_like_id
from tumorlab.common.errors import InputError
from tumorlab.reading import read_parallel
from tumorlab.reading.pixels import grey

_MOST_GROUPS_OF_ONE = 12
_MOST_PICKED_SLICES = 20


def find_groups(cohort: Cohort, copies: Sequence[Sequence[int]], blank: np.ndarray) -> np.ndarray:
    """Each row's group: a patient with all copies. Without an ID, a scan and what looks like it."""
    table = cohort.table
    unknown = (table.patient == "").to_numpy()
    together = [*copies, *table[~unknown].reset_index().groupby("patient")["index"].agg(list)]
    if unknown.any():
        together += list(table[unknown].reset_index().groupby("scan")["index"].agg(list))
        together += list(table[unknown].reset_index().groupby("case")["index"].agg(list))
        together += [pair for pair in _neighbours(cohort, blank) if unknown[list(pair)].any()]
    images = table.image.to_numpy()
    groups = np.empty(len(table), object)
    for members in joined_rows(len(table), together):
        # Many patients can have the same blank slice, so it names only a group with nothing else.
        groups[members] = min(zip(blank[members], images[members], strict=True))[1]
    return groups


def joined_rows(count: int, together: Iterable[Sequence[int]]) -> list[list[int]]:
    """The sets of rows that `together` links, directly or through others. Lone rows count too."""
    joined = DisjointSet(range(count))
    for first, *others in together:
        for other in others:
            joined.merge(first, other)
    return [sorted(members) for members in joined.subsets()]


def refuse_patients_as_classes(cohort: Cohort) -> None:
    """Class names reach MLflow and the model, so they must not be patients' names."""
    if any(map(names_a_class, cohort.classes)):
        return
    alike = [_looks_like_one_patient(str(n), rows) for n, rows in cohort.table.groupby("label")]
    if 2 * sum(alike) > len(alike):
        raise InputError(
            f"{some(cohort.classes)} would be the classes, but each looks like one patient. Put "
            "the patients' folders inside a folder for each class, such as tumor/ and normal/. "
            "If these are classes, add --patient none, or name one with --positive."
        )


def _neighbours(cohort: Cohort, blank: np.ndarray) -> list[tuple[int, int]]:
    # In hash order, so that file names change nothing; but read in row order, which is fastest.
    images = cohort.table.image[~blank].drop_duplicates()
    if images.empty:
        return []
    textures = np.stack(
        list(read_parallel(lambda row: texture(grey(cohort.pixels(row))), images.index))
    )
    order = np.argsort(images.to_numpy())
    rows = images.index[order]
    return [(rows[first], rows[second]) for first, second in find_neighbours(textures[order])]


def _looks_like_one_patient(name: str, rows: pd.DataFrame) -> bool:
    if (rows.patient != "").all():
        return rows.patient.nunique() == 1
    groups = rows.group.nunique()
    hangs_together = groups <= _MOST_GROUPS_OF_ONE and groups <= 0.6 * len(rows)
    is_id = reads_like_id(name) or bool(re.search(r"\d{3}|\^", name))
    # So few slices under a word that is no finding are more likely one patient's than a class.
    is_surname = len(rows) <= _MOST_PICKED_SLICES and _has_capitalised_folder(
        name, rows.path.iloc[0]
    )
    return hangs_together or is_id or is_surname


def _has_capitalised_folder(name: str, path: str) -> bool:
    folders = [folder for folder in path.split("/")[:-1] if tidy_label(folder) == name]
    return len(name) > 2 and any(folder[0].isupper() for folder in folders)
