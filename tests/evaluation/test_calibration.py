import json
from dataclasses import asdict, replace

import numpy as np
import pytest
from pytest import approx
from scipy.special import softmax
from sklearn.calibration import calibration_curve

from tumorlab.evaluation.calibration import Calibration, decide, fit_calibration, reliability


def fit(scored, calibrate=True, sensitivity=None):
    arrays = scored.labels, scored.probabilities, scored.groups
    return fit_calibration(*arrays, calibrate=calibrate, sensitivity=sensitivity)


@pytest.mark.parametrize("classes", [2, 3])
def test_overconfidence_and_a_shifted_prior_are_undone(noisy, classes):
    true = noisy(0, 6000, classes)
    skewed = softmax(2.5 * np.log(true.probabilities) + np.arange(classes), axis=1)
    fitted = fit(replace(true, probabilities=skewed))
    assert fitted.slope == approx(1 / 2.5, abs=0.03)
    assert fitted.apply(skewed) == approx(true.probabilities, abs=0.04)
    assert Calibration(**json.loads(json.dumps(asdict(fitted)))) == fitted


def test_a_few_patients_hardly_change_a_network_that_is_right(noisy):
    new = noisy(1000, 20_000)

    def loss(probabilities):
        return -np.log(probabilities[np.arange(len(new.labels)), new.labels]).mean()

    losses = [loss(fit(noisy(seed, 16)).apply(new.probabilities)) for seed in range(60)]
    assert np.mean(losses) < loss(new.probabilities) + 0.04


def test_separable_validation_does_not_give_certainty(binary):
    scored = binary([0, 1] * 8, [0.2, 0.8] * 8)
    assert 0.8 < fit(scored).apply(scored.probabilities)[1, 1] < 0.99


def test_a_balanced_network_gets_the_classes_real_shares(binary):
    scored = binary([0] * 15 + [1] * 5, [0.49] * 15 + [0.51] * 5)
    arrays = scored.labels, scored.probabilities, scored.groups
    fitted = fit_calibration(*arrays, calibrate=True, sensitivity=None, balanced=True)
    assert fitted.apply(np.array([[0.5, 0.5]]))[0, 1] == approx(0.25, abs=0.01)


@pytest.mark.parametrize("scores", [[0.8, 0.3] * 8, [0.4] * 16])
def test_a_backward_or_constant_output_is_kept(binary, scores):
    scored = binary([0, 1] * 8, scores)
    fitted = fit(scored)
    assert np.array_equal(fitted.apply(scored.probabilities), scored.probabilities)
    assert "does not rise" in fitted.notes[0]


def test_many_slices_of_few_groups_are_too_few(noisy):
    scored = replace(noisy(0), groups=np.arange(120) % 8)
    fitted = fit(scored, sensitivity=0.9)
    assert replace(fitted, notes=()) == Calibration()
    assert "at least 5 validation groups" in fitted.notes[0]
    assert "at least 9 validation groups" in fitted.notes[1]
    assert fit(scored, calibrate=False) == Calibration()


@pytest.mark.parametrize(("rows", "wanted"), [(18, 0.9), (60, 0.9), (60, 0.7)])
def test_the_threshold_gives_the_wanted_sensitivity_on_new_images(noisy, rows, wanted):
    new = noisy(1000, 20_000)
    diseased = new.probabilities[new.labels == 1]
    fits = [fit(noisy(seed, rows), False, wanted) for seed in range(200)]
    reached = np.mean([decide(diseased, fitted.threshold).mean() for fitted in fits])
    assert wanted - 0.01 <= reached <= wanted + 0.05


def test_the_threshold_is_on_the_calibrated_scale(noisy):
    scored = noisy(0, 400)
    scored = replace(
        scored, probabilities=softmax(np.log(scored.probabilities) + np.array([0, 3]), 1)
    )
    fitted = fit(scored, sensitivity=0.9)
    called = decide(fitted.apply(scored.probabilities), fitted.threshold)
    assert 0.9 <= called[scored.labels == 1].mean() <= 0.91


def test_several_classes_have_no_threshold(noisy):
    scored = noisy(0, classes=3)
    assert "two classes only" in fit(scored, sensitivity=0.9).notes[0]
    assert np.array_equal(decide(scored.probabilities, 0.1), scored.predicted)


def test_reliability_agrees_with_scikit_learn(noisy):
    scored = noisy(0, 300)
    points = reliability(scored.labels, scored.probabilities)
    observed, predicted = calibration_curve(
        scored.labels, scored.probabilities[:, 1], n_bins=10, strategy="quantile"
    )
    assert points.observed == approx(observed)
    assert points.predicted == approx(predicted)
    assert sum(points.images) == 300
