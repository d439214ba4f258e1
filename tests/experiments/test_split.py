import numpy as np
import pandas as pd
import pytest

from tumorlab.common.errors import InputError
from tumorlab.experiments.split import PARTS, LeakError, inner_folds, plan_folds, refuse_leaks
from tumorlab.settings.loading import load_settings


def settings(**changes):
    return load_settings("brain", {"source": "somewhere"} | changes).split


def table_of(rows):
    return pd.DataFrame(rows, columns=["group", "label", "sequence"]).assign(given_split="")


def random_table(seed):
    """Unequal classes and slice counts, missing sequences, and patients with several classes."""
    random = np.random.default_rng(seed)
    classes = "abc"[: random.integers(2, 4)]
    return table_of(
        (f"{label}{number}", label if index == 0 or random.random() < 0.9 else "a", sequence)
        for label in classes
        for number in range(random.integers(6, 30))
        for sequence in ("t1", "t2")[: 2 if number < 6 else random.integers(1, 3)]
        for index in range(random.integers(1, 9))
    )


@pytest.mark.parametrize("seed", range(12))
def test_groups_stay_whole_every_part_has_every_class_and_each_image_is_tested_once(seed):
    table = random_table(seed)
    folds = plan_folds(table, settings(), seed)
    for fold in folds:
        assert (fold.parts.groupby(table.group).nunique() == 1).all()
        assert pd.crosstab([table.sequence, table.label], fold.parts)[list(PARTS)].all(axis=None)
    assert (sum(fold.parts == "test" for fold in folds) == 1).all()


def test_the_seed_alone_decides_the_split():
    table = random_table(0)
    first, again, other = (
        plan_folds(rows, settings(), seed)[0].parts.sort_index()
        for rows, seed in ((table, 1), (table[::-1], 1), (table, 2))
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_repeats_are_other_splits_of_the_same_images():
    folds = plan_folds(random_table(0), settings(folds=3, repeats=2), 0)
    assert (sum(fold.parts == "test" for fold in folds) == 2).all()
    assert not folds[0].parts.equals(folds[3].parts)


def test_the_brain_paper_splits_by_image_into_185_48_and_20():
    table = table_of((str(n // 2), "yes" if n < 155 else "no", "") for n in range(253))
    (fold,) = plan_folds(table, settings(protocol="paper"), 0)
    assert fold.parts.value_counts().tolist() == [185, 48, 20]
    with pytest.raises(LeakError, match="two sides"):
        refuse_leaks(**{part: fold.rows(table, part) for part in PARTS})


def test_too_few_patients_are_refused_with_the_counts():
    table = table_of((str(n), "normal" if n < 4 else "tumor", "") for n in range(20))
    with pytest.raises(InputError, match=r"(?s)5 parts.*normal: 4.*tumor: 16"):
        plan_folds(table, settings(), 0)


def test_a_given_test_set_is_kept_and_its_patients_never_train():
    table = table_of((str(n), "ab"[n % 2], "") for n in [*range(24), 0])
    table["given_split"] = ["test"] * 4 + ["train"] * 21
    for fold in plan_folds(table, settings(), 0):
        assert fold.rows(table, "test").index.tolist() == [0, 1, 2, 3]
        assert fold.parts[24] == "unused"


def test_inner_folds_leave_the_test_part_out():
    table = random_table(3)
    (outer,) = plan_folds(table, settings(folds=1), 0)
    inner = inner_folds(table, outer, 3, 0)
    assert all((fold.parts == "unused").equals(outer.parts == "test") for fold in inner)
    assert (sum(fold.parts == "validation" for fold in inner) == (outer.parts != "test")).all()
