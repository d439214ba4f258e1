from dataclasses import replace

import numpy as np
import pytest
from pytest import approx
from scipy.stats import permutation_test, rankdata
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from statsmodels.stats.contingency_tables import mcnemar
from statsmodels.stats.multitest import multipletests

from tumorlab.evaluation import comparison
from tumorlab.evaluation.comparison import compare


def compare_two(first, second):
    return compare({("a", "b"): (first, second)})


@pytest.mark.parametrize("classes", [2, 3])
def test_differences_agree_with_scikit_learn(noisy, classes):
    rows = np.random.default_rng(0).integers(120, size=150)
    pair = [noisy(seed, classes=classes).take(rows) for seed in (0, 1)]
    scores = [one.probabilities[:, 1] if classes == 2 else one.probabilities for one in pair]
    accuracies = [balanced_accuracy_score(one.labels, one.predicted) for one in pair]
    areas = [roc_auc_score(pair[0].labels, score, multi_class="ovr") for score in scores]
    found = [row["difference"] for row in compare_two(*pair)]
    assert found == approx([np.subtract(*accuracies), np.subtract(*areas)])


@pytest.mark.parametrize("seed", range(4))
def test_one_slice_per_patient_gives_the_exact_mcnemar_test(noisy, seed):
    first, second = noisy(seed, separation=1.8), noisy(seed + 10)
    table = np.zeros((2, 2))
    np.add.at(table, tuple(1 * (one.predicted == one.labels) for one in (first, second)), 1)
    assert compare_two(first, second)[0]["p_value"] == approx(mcnemar(table, exact=True).pvalue)


def test_the_area_test_is_scipys_permutation_test_on_ranks(noisy):
    first, second = noisy(0, 10, separation=2), noisy(1, 10, separation=0.3)
    diseased = first.labels == 1

    def area(ranks):
        return (np.sign(np.subtract.outer(ranks[diseased], ranks[~diseased])).mean() + 1) / 2

    ranks = [rankdata(one.probabilities[:, 1]) for one in (first, second)]
    expected = permutation_test(ranks, lambda a, b: area(a) - area(b), permutation_type="samples")
    assert compare_two(first, second)[1]["p_value"] == approx(expected.pvalue)


def test_random_swaps_repeat_and_come_close_to_the_exact_test(noisy, monkeypatch):
    pair = noisy(0, separation=1.6), noisy(1)
    exact = compare_two(*pair)[0]["p_value"]
    monkeypatch.setattr(comparison, "MAX_EXACT_OUTCOMES", 1)
    assert compare_two(*pair)[0]["p_value"] == approx(exact, abs=0.015)
    assert compare_two(*pair) == compare_two(*pair)


def test_holm_agrees_with_statsmodels(noisy):
    rows = compare({(str(k), "base"): (noisy(k, separation=1 + k / 4), noisy(9)) for k in range(5)})
    for family in (rows[::2], rows[1::2]):
        expected = multipletests([row["p_value"] for row in family], method="holm")[1]
        assert [row["p_adjusted"] for row in family] == approx(expected)


def test_many_slices_of_four_patients_prove_nothing(binary):
    labels, groups = np.repeat([0, 0, 1, 1], 50), np.arange(200) // 50
    for row in compare_two(binary(labels, labels, groups), binary(labels, 1 - labels, groups)):
        assert (row["difference"], row["p_value"], row["groups"]) == approx((1, 2 / 2**4, 4))


def test_two_perfect_models_may_still_differ(binary):
    perfect = binary([0, 1] * 14, [0, 1] * 14)
    for row in compare_two(perfect, perfect):
        assert (row["difference"], row["p_value"]) == (0, 1)
        assert row["interval"][0] < -0.05 and row["interval"][1] > 0.05


def test_one_class_gives_no_comparison(binary):
    for row in compare_two(binary([1, 1], [0.9, 0.2]), binary([1, 1], [0.9, 0.8])):
        assert row["difference"] is row["interval"] is row["p_adjusted"] is None


def test_different_images_are_refused(noisy):
    with pytest.raises(ValueError, match="same test images"):
        compare_two(noisy(0), replace(noisy(0), labels=1 - noisy(0).labels))
