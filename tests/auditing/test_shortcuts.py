from collections import Counter

import numpy as np
import pandas as pd
import pytest

from tumorlab.auditing.shortcuts import border_features, find_shortcuts
from tumorlab.cohorts import Cohort
from tumorlab.common.files import digest

LABELS = np.repeat(["no", "yes"], 20)


def scores(labels, *, patients=None, sequence="", traits=None, borders=None, **details):
    rows = range(len(labels))
    owners = rows if patients is None else patients
    table = pd.DataFrame(
        {
            "label": labels,
            "patient": "" if patients is None else list(map(str, patients)),
            "sequence": sequence,
            "rule": "",
            "image": [digest(row) for row in rows],
            "group": [digest(str(owner)) for owner in owners],
        }
    )
    facts = pd.DataFrame({"width": 64, "height": 64} | details, index=rows)
    cohort = Cohort(
        table, facts, pd.DataFrame(traits, index=rows, dtype=str), (), Counter(), (), ()
    )
    return find_shortcuts(cohort, np.zeros((len(rows), 9)) if borders is None else borders)


def flagged(shortcuts):
    return {each.family for each in shortcuts if each.flagged}


def by_class(no, yes):
    return np.where(LABELS == "yes", yes, no)


@pytest.mark.parametrize(
    ("facts", "families"),
    [
        ({"format": by_class("PNG", "JPEG")}, {"file format", "file properties"}),
        ({"scanner": by_class(None, "A")}, {"scanner tags"}),
        ({"traits": {"age": by_class(30, 60) + np.arange(40) % 9}}, {"age and sex"}),
        ({"sex": "F", "traits": {"sex": by_class("", "M")}}, {"age and sex"}),
        ({"patients": [*range(20), *np.repeat(range(20, 30), 2)]}, set()),
        ({"borders": by_class(0, 9)[:, None]}, {"border"}),
    ],
)
def test_a_planted_shortcut_is_flagged_under_its_family(facts, families):
    assert flagged(scores(LABELS, **facts)) == families


def test_the_orbital_papers_image_sizes_are_flagged_in_each_sequence():
    counts = [20, 113, 24, 85]
    found = scores(
        np.repeat(["normal", "tumor"] * 2, counts),
        sequence=np.repeat(["t1", "t1", "t2", "t2"], counts),
        width=np.repeat([509, 800, 516, 824], counts),
        height=np.repeat([400, 600, 471, 800], counts),
    )
    sizes = [
        (each.sequence, each.auc, each.flagged) for each in found if each.family == "image size"
    ]
    assert sizes == [("t1", 1, True), ("t2", 1, True)]


def test_several_classes_get_the_mean_of_their_scores():
    (found,) = scores(np.repeat(list("abc"), 15), scanner=np.repeat(["A", "B", "B"], 15))
    assert found.auc == pytest.approx((1 + 0.75 + 0.75) / 3, abs=0.05)


def test_recognising_a_patient_is_no_shortcut():
    patients = np.repeat(range(20), 6)
    (found,) = scores(
        np.where(patients < 10, "no", "yes"), patients=patients, scanner=[f"s{p}" for p in patients]
    )
    assert found.auc < 0.65


@pytest.mark.parametrize("seed", range(5))
def test_small_random_cohorts_are_not_flagged(seed):
    borders = np.random.default_rng(seed).normal(size=(16, 9))
    (found,) = scores(LABELS[12:28], borders=borders)
    assert not found.flagged


def test_scores_repeat():
    borders = np.random.default_rng(0).normal(size=(40, 9))
    assert scores(LABELS, borders=borders) == scores(LABELS, borders=borders)


@pytest.mark.parametrize("labels", [["a"], ["a", "b"], ["a"] * 9 + ["b"] * 2])
def test_too_few_groups_give_no_score(labels):
    assert scores(labels, width=range(60, 60 + len(labels))) == []


def test_the_border_ignores_what_is_inside():
    frame = np.random.default_rng(0).integers(0, 256, (100, 100), np.uint8)
    hollow = frame.copy()
    hollow[4:-4, 4:-4] = 0
    np.testing.assert_array_equal(border_features(frame), border_features(hollow))
