"""How well the label can be told without looking at the anatomy."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tumorlab.cohorts import Cohort

BORDER_SHARE = 0.04

_FILE_FAMILIES = {
    "image size": ["width", "height", "aspect"],
    "file format": ["format", "coloured"],
    "compression": ["bytes_per_pixel"],
}
_FAMILIES = _FILE_FAMILIES | {
    "file properties": [column for columns in _FILE_FAMILIES.values() for column in columns],
    "scanner tags": ["manufacturer", "scanner", "field_strength", "plane", "site"],
    "age and sex": ["age", "sex"],
}
# Only a model of whole scans can see these.
_WHOLE_SCAN_FAMILIES = {
    "slice count": ["slices_in_scan"],
    "coverage": ["coverage"],
    "spacing": ["pixel_spacing", "slice_spacing"],
    "missing sequences": ["sequences"],
}
_FOLDS = 5
_TREES = 24
_MOST_ROWS = 2500
_MOST_CATEGORIES = 30
_FEWEST_GROUPS = 3
_HIGH_AUC = 0.7
# Several families are tried on every cohort, so each must be well beyond chance.
_STANDARD_ERRORS = 3.0


@dataclass(frozen=True)
class Shortcut:
    """`auc` is out of fold, and the mean over classes. It is flagged from `bar` up.

    `tells` says, for each image that was scored, whether the shortcut gave its label.
    """

    family: str
    sequence: str
    auc: float
    bar: float
    tells: dict[str, bool] = field(repr=False)

    @property
    def flagged(self) -> bool:
        return self.auc >= self.bar


def border_features(frame: np.ndarray) -> np.ndarray:
    """The mean and spread of each of a grey picture's four edges, and their darkest value."""
    rows, columns = (max(1, round(side * BORDER_SHARE)) for side in frame.shape)
    edges = [frame[:rows], frame[-rows:], frame[:, :columns], frame[:, -columns:]]
    darkest = min(edge.min() for edge in edges)
    return np.array([*map(np.mean, edges), *map(np.std, edges), darkest], np.float32)


def find_shortcuts(cohort: Cohort, borders: np.ndarray) -> list[Shortcut]:
    """Score each family that varies, per sequence. `cohort.table` needs its `group` column.

    A class with fewer than three groups is left out: it cannot be cross-validated.
    """
    facts = _facts(cohort)
    families = _FAMILIES | _WHOLE_SCAN_FAMILIES if cohort.is_whole else _FAMILIES
    shortcuts = []
    for sequence, table in cohort.table.groupby("sequence"):
        table = (
            table.sort_values("image", kind="stable")
            .groupby("label")
            .head(_MOST_ROWS // table["label"].nunique() + 1)
        )
        table = table[table.groupby("label")["group"].transform("nunique") >= _FEWEST_GROUPS]
        if table["label"].nunique() < 2:
            continue
        bar = _bar(table)
        for family, features in _features(families, facts.loc[table.index], borders[table.index]):
            auc, right = _cross_validated(features, table)
            tells = dict(zip(table["image"], right.tolist(), strict=True))
            shortcuts.append(Shortcut(family, str(sequence), round(auc, 3), round(bar, 3), tells))
    return shortcuts


def _facts(cohort: Cohort) -> pd.DataFrame:
    """One frame of everything known about each slice. The label table overrides the files."""
    details = cohort.details
    facts = cohort.traits.astype(object).replace("", None).combine_first(details.astype(object))
    return facts.assign(
        width=details["width"],
        height=details["height"],
        aspect=details["width"] / details["height"],
    )


def _features(
    families: dict[str, list[str]], facts: pd.DataFrame, borders: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    varying = {
        name: _encoded(facts[name])
        for name in {name for names in families.values() for name in names}
        if name in facts and facts[name].nunique(dropna=False) > 1
    }
    for family, names in families.items():
        if columns := [varying[name] for name in names if name in varying]:
            yield family, np.column_stack(columns)
    if np.ptp(borders, axis=0).any():
        yield "border", borders


def _encoded(column: pd.Series) -> np.ndarray:
    """Ranks of numbers, else a column per common value. That a value is missing can tell, too."""
    numbers = pd.to_numeric(column, errors="coerce")
    if numbers.count() > column.count() / 2:
        return numbers.rank().fillna(0).to_numpy(np.float32)
    text = column.fillna("").astype(str).str.lower()
    common = text.value_counts().index[:_MOST_CATEGORIES]
    return np.column_stack([text == value for value in common]).astype(np.float32)


def _cross_validated(features: np.ndarray, table: pd.DataFrame) -> tuple[float, np.ndarray]:
    """The AUC, and for each row whether the likeliest class was its own."""
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.metrics import roc_auc_score

    classes, labels = np.unique(table["label"], return_inverse=True)
    folds = _folds(table)
    scores = np.zeros((len(table), len(classes)))
    for fold in np.unique(folds):
        held_out = folds == fold
        # Balanced weights keep a fold's class shares from leaking into the pooled scores.
        forest = ExtraTreesClassifier(
            _TREES, min_samples_leaf=2, class_weight="balanced", random_state=0
        ).fit(features[~held_out], labels[~held_out])
        scores[np.ix_(held_out, forest.classes_)] = forest.predict_proba(features[held_out])
    aucs = [roc_auc_score(labels == k, scores[:, k]) for k in range(len(classes))]
    return float(np.mean(aucs)), scores.argmax(axis=1) == labels


def _folds(table: pd.DataFrame) -> np.ndarray:
    """Deal the groups out like cards, class after class. Their names are hashes, so shuffled."""
    groups = table.sort_values(["label", "group"])["group"].unique()
    return (pd.Index(groups).get_indexer(table["group"]) % _FOLDS).astype(int)


def _bar(table: pd.DataFrame) -> float:
    """The AUC that chance rarely reaches. Slices of a group count as one observation."""
    errors = []
    for label in table["label"].unique():
        inside = table["label"] == label
        sizes = [table.loc[rows, "group"].value_counts() for rows in (inside, ~inside)]
        errors.append(np.sqrt(sum((size**2).sum() / size.sum() ** 2 for size in sizes) / 12))
    # The classes' scores are not independent: with two classes they are one and the same.
    error = np.sqrt(np.mean(np.square(errors)) / (len(errors) - 1))
    return float(np.clip(0.5 + _STANDARD_ERRORS * error, _HIGH_AUC, 0.99))
