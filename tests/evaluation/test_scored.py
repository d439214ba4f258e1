from dataclasses import replace

import numpy as np
import pytest
from pytest import approx

from tumorlab.evaluation.scored import by_patient


def test_a_patient_gets_the_mean_probability_and_their_own_threshold(binary):
    scored = binary([1, 0, 1, 0], [0.2, 0.1, 0.6, 0.3], ["g", "h", "g", "h"])
    patients = np.array(["a", "b", "a", "b"])
    pooled = by_patient(scored, patients, np.array([0.35, 0.25, 0.35, 0.25]))
    assert pooled.probabilities[:, 1] == approx([0.4, 0.2])
    assert pooled.predicted.tolist() == pooled.labels.tolist() == [1, 0]
    assert pooled.groups.tolist() == ["g", "h"]
    assert by_patient(scored, patients).predicted.tolist() == [0, 0]


def test_one_diseased_slice_makes_a_diseased_patient(binary):
    assert by_patient(binary([0, 0, 1], [0, 0, 1]), np.array(["a"] * 3)).labels.tolist() == [1]


def test_with_several_classes_most_slices_decide_and_then_the_first_class(noisy):
    scored = replace(noisy(0, 5, classes=3), labels=np.array([0, 2, 2, 2, 1]))
    assert by_patient(scored, np.array(list("aaabb"))).labels.tolist() == [2, 1]


def test_unknown_patients_are_not_merged(binary):
    scored = binary([0, 0, 1, 1], [0.1, 0.3, 0.8, 0.9], ["g", "g", "h", "i"])
    pooled = by_patient(scored, np.array(["", "", "", "g"], dtype=object))
    assert sorted(pooled.probabilities[:, 1]) == approx([0.2, 0.8, 0.9])


def test_broken_predictions_are_refused(binary):
    with pytest.raises(ValueError, match="one row per image"):
        binary([0, 1], [0.5])
    with pytest.raises(ValueError, match="not finite"):
        binary([0, 1], [0.5, np.nan])
