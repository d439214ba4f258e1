import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from tumorlab.reading.values import Covariate
from tumorlab.training.clinical import fit_clinical, with_network

AGE, SEX = Covariate("age", "Age", True, ""), Covariate("sex", "Sex", False, "")


def patients(seed, count, age_tells=0.0, image_tells=0.0):
    random = np.random.default_rng(seed)
    labels = np.arange(count) % 2
    ages = 50 + 10 * (random.normal(size=count) + age_tells * labels)
    values = pd.DataFrame({"age": ages, "sex": random.choice(["female", "male"], count)})
    log_odds = random.normal(size=count) + image_tells * (labels - 0.5)
    return values, softmax(np.c_[np.zeros(count), log_odds], axis=1), labels, np.arange(count)


def test_it_is_a_ridge_regression_on_standardised_numbers():
    values, network, labels, groups = patients(0, 41, age_tells=1)
    scaled = (values[["age"]] - values.age.mean()) / values.age.std(ddof=0)
    expected = LogisticRegression(tol=1e-10).fit(scaled, labels).predict_proba(scaled)
    found = fit_clinical(values, labels, groups, [AGE]).probabilities(values, network)
    np.testing.assert_allclose(found, expected, atol=1e-5)


def test_more_slices_of_a_patient_change_nothing():
    values, _, labels, groups = patients(0, 21, age_tells=1)
    rows = np.r_[groups, [3] * 50]
    once = fit_clinical(values, labels, groups, [AGE, SEX])
    often = fit_clinical(values.iloc[rows], labels[rows], groups[rows], [AGE, SEX])
    np.testing.assert_allclose(often.logits(values), once.logits(values), atol=1e-5)


def test_a_missing_value_is_the_fitted_patients_median_and_a_new_category_is_missing():
    values, _, labels, groups = patients(0, 21, age_tells=1)
    clinical = fit_clinical(values, labels, groups, [AGE, SEX])
    new = pd.DataFrame({"age": [np.nan, values.age.median(), 900], "sex": ["x", np.nan, "male"]})
    missing, usual, _ = clinical.logits(new)
    np.testing.assert_allclose(missing, usual)


def test_a_fold_without_any_value_gives_the_classes_shares():
    values = pd.DataFrame({"sex": [np.nan] * 4}, dtype=object)
    clinical = fit_clinical(values, np.array([0, 0, 1, 2]), np.arange(4), [SEX])
    assert clinical.probabilities(values, None)[0] == pytest.approx([0.5, 0.25, 0.25], abs=1e-4)


@pytest.mark.parametrize(
    ("age_tells", "image_tells", "least", "most"),
    [(0, 2, -0.04, 0.005), (2.5, 0, -0.03, 0.005), (1.2, 1.2, 0.04, 1)],
)
def test_noise_adds_nothing_and_real_evidence_adds_up(age_tells, image_tells, least, most):
    gains = []
    for seed in range(20):
        values, network, labels, groups = patients(seed, 62, age_tells, image_tells)
        clinical = fit_clinical(values, labels, groups, [AGE, SEX])
        validation = values[:12], network[:12], labels[:12], groups[:12]
        both = with_network(clinical, np.array([0.5, 0.5]), *validation)
        values, network, labels, _ = patients(1000 + seed, 1000, age_tells, image_tells)
        *alone, joined = (
            roc_auc_score(labels, each[:, 1])
            for each in (network, *(m.probabilities(values, network) for m in (clinical, both)))
        )
        gains.append(joined - max(alone))
    assert least < np.mean(gains) < most
