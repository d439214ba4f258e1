"""Folds, each a training, a validation and a test part that hold every class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tumorlab.common.errors import InputError, listing
from tumorlab.common.seeds import generator
from tumorlab.settings.schema import SplitSettings

PARTS = ("train", "validation", "test")
_ATTEMPTS = 30


class LeakError(RuntimeError):
    """A group is on two sides of a split."""


@dataclass(frozen=True)
class Fold:
    """`parts` gives each row's part, or "unused". Folds are numbered on through the repeats."""

    number: int
    parts: pd.Series

    def rows(self, table: pd.DataFrame, part: str) -> pd.DataFrame:
        return table[self.parts[table.index] == part]


def plan_folds(table: pd.DataFrame, settings: SplitSettings, seed: int) -> list[Fold]:
    """`table` has label, sequence, group and given_split. One plan serves all its sequences."""
    table = table.assign(unit=table.group if settings.by == "group" else table.index)
    splits = _around_given_test if (table.given_split.isin(PARTS[1:])).any() else _fresh
    plans = [
        parts
        for repeat in range(settings.repeats)
        for parts in splits(table, settings, generator("split", seed, repeat))
    ]
    return [Fold(number, parts) for number, parts in enumerate(plans, start=1)]


def inner_folds(table: pd.DataFrame, fold: Fold, count: int, seed: int) -> list[Fold]:
    """`count` ways to divide a fold's training and validation groups, leaving its test alone."""
    rest = table[fold.parts[table.index].isin(PARTS[:2])].assign(unit=lambda rows: rows.group)
    rotation = _rotating_validation(rest, count, generator("inner", seed, fold.number))
    return [
        Fold(number, parts.reindex(table.index, fill_value="unused"))
        for number, parts in enumerate(rotation, start=1)
    ]


def refuse_leaks(**parts: pd.DataFrame) -> None:
    rows = pd.concat(parts, names=["part"]).reset_index("part")
    sides = rows.groupby("group").part.unique()
    if len(leaks := sides[sides.map(len) > 1]):
        named = [f"group {group}: {' and '.join(found)}" for group, found in leaks.items()]
        raise LeakError(f"Refusing to train with groups on two sides of a split:{listing(named)}")


def _fresh(
    table: pd.DataFrame, settings: SplitSettings, random: np.random.Generator
) -> Iterator[pd.Series]:
    if settings.folds == 1:
        yield _deal(table, settings.proportions, random).map(dict(enumerate(PARTS)))
        return
    tested_in = _deal(table, [1] * settings.folds, random)
    for fold in range(settings.folds):
        rest = _train_and_validation(table[tested_in != fold], settings, random)
        yield rest.reindex(table.index, fill_value="test")


def _around_given_test(
    table: pd.DataFrame, settings: SplitSettings, random: np.random.Generator
) -> Iterator[pd.Series]:
    """The given test set is kept, and whatever shares a group with it is not used."""
    given = table.given_split
    if not (given == "test").any():
        given = given.replace("validation", "test")
    parts = pd.Series("unused", table.index)
    free = pd.Series(True, table.index)
    for part in ("test", "validation"):
        chosen = free & (given == part)
        parts[chosen] = part
        free &= ~table.unit.isin(table.unit[chosen])
    if (parts == "validation").any():
        choices = [pd.Series("train", table.index[free])]
    elif settings.folds == 1:
        choices = [_train_and_validation(table[free], settings, random)]
    else:
        choices = list(_rotating_validation(table[free], settings.folds, random))
    for choice in choices:
        whole = choice.combine_first(parts)[table.index]
        _require_every_class(table, whole)
        yield whole


def _require_every_class(table: pd.DataFrame, parts: pd.Series) -> None:
    counts = pd.crosstab([table.sequence, table.label], parts).reindex(columns=PARTS, fill_value=0)
    missing = [
        f"{part} has no {' '.join(stratum).strip()}"
        for stratum, row in counts.iterrows()
        for part in PARTS
        if not row[part]
    ]
    if missing:
        raise InputError(
            "The given split lacks a class once patients and copies of its test images are set "
            f"aside. Add images, or give no split:{listing(missing)}"
        )


def _train_and_validation(
    table: pd.DataFrame, settings: SplitSettings, random: np.random.Generator
) -> pd.Series:
    return _deal(table, settings.proportions[:2], random).map(dict(enumerate(PARTS)))


def _rotating_validation(
    table: pd.DataFrame, count: int, random: np.random.Generator
) -> Iterator[pd.Series]:
    validated_in = _deal(table, [1] * count, random)
    for fold in range(count):
        yield (validated_in == fold).map({True: "validation", False: "train"})


def _deal(table: pd.DataFrame, shares: Sequence[float], random: np.random.Generator) -> pd.Series:
    """Each row's part: whole units, dealt so that every part gets its share of every class."""
    sizes = table.groupby(["unit", "sequence", "label"]).size().unstack([1, 2], fill_value=0)
    sizes = sizes.sort_index(axis="columns")
    counts = sizes.to_numpy()
    units = (counts > 0).sum(axis=0)
    # Units of the scarcest class go first, while there is still room to place them well.
    scarcity = np.where(counts > 0, units, np.inf).min(axis=1, initial=np.inf)
    quota = np.outer(shares, counts.sum(axis=0))
    for _ in range(_ATTEMPTS if units.size and units.min() >= len(shares) else 0):
        held = np.zeros(quota.shape)
        dealt = np.empty(len(counts), int)
        for unit in np.lexsort((random.random(len(counts)), scarcity)):
            own = counts[unit] > 0
            fullness = ((held[:, own] + counts[unit, own] / 2) / quota[:, own]).sum(axis=1)
            lacking = (held[:, own] == 0).sum(axis=1)
            dealt[unit] = np.lexsort((fullness, -lacking))[0]
            held[dealt[unit]] += counts[unit]
        if held.all():
            return table.unit.map(pd.Series(dealt, sizes.index))
    found = [f"{' '.join(name).strip()}: {n}" for name, n in zip(sizes.columns, units, strict=True)]
    raise InputError(
        f"Too few patients to make {len(shares)} parts that each hold every class. If these "
        "counts are not those of your patients, say where their IDs are with --patient. Otherwise "
        f"add patients, or use fewer folds; one split needs 3 a class. To divide:{listing(found)}"
    )
