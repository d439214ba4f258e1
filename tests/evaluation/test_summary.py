import json
from dataclasses import replace

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy.stats import binomtest
from sklearn import metrics

from tumorlab.evaluation.summary import proportion, summarise

TWO = ("no", "yes")
pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("classes", [2, 3, 4])
def test_metrics_agree_with_scikit_learn(noisy, classes):
    scored = noisy(classes, 150, classes).take(np.random.default_rng(0).integers(150, size=200))
    summary = summarise(scored, "abcd"[:classes], 0.2)
    true, called = scored.labels, scored.predicted
    scores = scored.probabilities[:, 1] if classes == 2 else scored.probabilities
    average = "binary" if classes == 2 else "macro"
    rates = metrics.precision_recall_fscore_support(true, called, average=average)
    tables = metrics.multilabel_confusion_matrix(true, called)
    specificities = tables[:, 0, 0] / tables[:, 0].sum(axis=1)
    folds = [scored.folds == fold for fold in range(5)]
    expected = {
        "accuracy": metrics.accuracy_score(true, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(true, called),
        **dict(zip(("precision", "recall", "f1"), rates[:3], strict=True)),
        "specificity": specificities[1] if classes == 2 else specificities.mean(),
        "roc_auc": metrics.roc_auc_score(true, scores, multi_class="ovr"),
        "roc_auc_within_folds": np.mean(
            [metrics.roc_auc_score(true[rows], scores[rows], multi_class="ovr") for rows in folds]
        ),
        "brier": metrics.brier_score_loss(true, scores),
        "majority_accuracy": np.bincount(true).max() / len(true),
    }
    assert {name: summary[name] for name in expected} == approx(expected)
    assert summary["confusion"] == metrics.confusion_matrix(true, called).tolist()
    per_class = [row["f1"] for row in summary["per_class"].values()]
    assert per_class == approx(metrics.f1_score(true, called, average=None))


@pytest.mark.parametrize(
    ("counts", "published"),
    [
        ((14, 14, 0, 0), (1.00, 1.00, 1.00, 1.00)),
        ((14, 13, 1, 0), (0.96, 0.93, 1.00, 0.97)),
        ((13, 12, 2, 1), (0.89, 0.87, 0.93, 0.90)),
        ((10, 11, 3, 4), (0.75, 0.77, 0.71, 0.74)),  # the paper's table swaps this TP and TN
    ],
)
def test_the_brain_papers_metrics_follow_from_its_counts(binary, counts, published):
    scored = binary(np.repeat([1, 0, 0, 1], counts), np.repeat([1, 0, 1, 0], counts))
    summary = summarise(scored, TWO, 0.5)
    assert tuple(summary[name] for name in ("tp", "tn", "fp", "fn")) == counts
    names = ("accuracy", "precision", "recall", "f1")
    assert [summary[name] for name in names] == approx(published, abs=0.005)


def test_a_perfect_score_keeps_its_doubt(binary):
    labels = [0] * 14 + [1] * 14
    summary = summarise(binary(labels, labels), TWO, 0.1)
    intervals = summary["intervals"]
    assert intervals["accuracy"] == approx(binomtest(28, 28).proportion_ci())
    for name in ("balanced_accuracy", "f1", "roc_auc", "roc_auc_within_folds", "ppv"):
        assert intervals[name][0] < 0.94
        assert intervals[name][1] == 1
    assert intervals["brier"][1] > 0.1
    assert summary["calibration_slope"] is summary["calibration_intercept"] is None


def test_two_normal_patients_stay_two_however_many_slices_they_have(binary):
    labels = np.repeat([0] * 2 + [1] * 30, 10)
    intervals = summarise(binary(labels, labels, np.arange(320) // 10), TWO, 0.5)["intervals"]
    assert intervals["specificity"] == approx(binomtest(2, 2).proportion_ci())
    assert intervals["balanced_accuracy"][0] < 0.6
    assert intervals["roc_auc"][0] < 0.75


def test_copies_of_every_image_add_no_certainty(noisy):
    scored = noisy(0)
    once = summarise(scored, TWO, 0.2)["intervals"]
    often = summarise(scored.take(np.tile(np.arange(120), 5)), TWO, 0.2)["intervals"]
    for name in once:
        # The calibration line's variance has a floor that counts images.
        tolerance = 0.06 if name.startswith("calibration") else 1e-6
        assert often[name] == approx(once[name], abs=tolerance)


def test_independent_images_give_wilsons_interval():
    share, interval = proportion(np.arange(80) < 52, np.arange(80))
    assert share == 0.65
    assert interval == approx(binomtest(52, 80).proportion_ci(method="wilson"), abs=0.003)
    assert proportion(np.array([], dtype=bool), np.array([], dtype=str)) == (None, None)


def test_predictive_values_follow_bayes_rule(binary):
    scored = binary([1] * 10 + [0] * 10, [1] * 9 + [0] * 9 + [1] * 2)
    summary = summarise(scored, TWO, 0.1)
    assert (summary["ppv"], summary["npv"]) == approx((0.09 / 0.27, 0.72 / 0.73))


def test_the_calibration_line_agrees_with_statsmodels(noisy):
    scored = noisy(1, 400)
    scored = replace(scored, probabilities=scored.probabilities**2 * [1, 3])
    scored = replace(
        scored, probabilities=scored.probabilities / scored.probabilities.sum(1)[:, None]
    )
    logits = np.log(scored.probabilities[:, 1] / scored.probabilities[:, 0])
    family = sm.families.Binomial()
    line = sm.GLM(scored.labels, sm.add_constant(logits), family).fit()
    shift = sm.GLM(scored.labels, np.ones(400), family, offset=logits).fit()
    summary = summarise(scored, TWO, 0.5)
    assert summary["calibration_slope"] == approx(line.params[1])
    assert summary["calibration_intercept"] == approx(shift.params[0])
    assert summary["intervals"]["calibration_slope"] == approx(line.conf_int()[1], abs=0.02)


def test_undefined_metrics_are_none(binary):
    collapsed = summarise(binary([0, 0, 1, 1], [0.2] * 4), TWO, 0.5)
    assert collapsed["collapsed"]
    assert (collapsed["precision"], collapsed["ppv"], collapsed["roc_auc"]) == (None, None, 0.5)
    one_class = summarise(binary([1, 1, 1], [0.9, 0.8, 0.7]), TWO, 0.5)
    assert not one_class["collapsed"]
    assert one_class["recall"] == 1
    for name in ("specificity", "balanced_accuracy", "roc_auc", "roc_auc_within_folds", "npv"):
        assert one_class[name] is None
        assert one_class["intervals"][name] is None


def test_a_class_without_images_is_left_out_of_the_means(noisy):
    scored = noisy(0, classes=3)
    summary = summarise(scored.take(scored.labels < 2), "abc", 0.5)
    recalls = [row["recall"] for row in summary["per_class"].values()]
    assert recalls[2] is None
    assert summary["balanced_accuracy"] == approx(np.mean(recalls[:2]))


@pytest.mark.parametrize("classes", [2, 3])
def test_any_small_cohort_gives_json_and_intervals_around_the_values(noisy, classes):
    random = np.random.default_rng(0)
    for seed in range(75):
        rows = seed % 25
        scored = noisy(seed, rows, classes, separation=random.choice([0, 0.01, 1, 3, 30]))
        scored = replace(
            scored,
            labels=random.permutation(scored.labels) if seed % 3 == 0 else scored.labels,
            probabilities=scored.probabilities.astype(np.float32),
            groups=random.integers(random.integers(1, 20), size=rows).astype(str),
        )
        summary = json.loads(json.dumps(summarise(scored, "abc"[:classes], 0.3), allow_nan=False))
        for part in (summary, *summary["per_class"].values()):
            for name, interval in part["intervals"].items():
                assert (interval is None) == (part[name] is None)
                if interval:
                    assert interval[0] - 1e-9 <= part[name] <= interval[1] + 1e-9, (seed, name)
