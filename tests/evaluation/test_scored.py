from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from tumorlab.evaluation.scored import Scored, by_patient


def test_a_patient_gets_the_mean_probability_and_their_own_threshold(binary):
    scored = binary([1, 0, 1, 0], [0.2, 0.1, 0.6, 0.3], ["g", "h", "g", "h"])
    patients = np.array(["a", "b", "a", "b"])
    pooled = by_patient(scored, patients, np.array([0.35, 0.25, 0.35, 0.25]), 0)
    assert pooled.probabilities[:, 1] == approx([0.4, 0.2])
    assert pooled.predicted.tolist() == pooled.labels.tolist() == [1, 0]
    assert pooled.groups.tolist() == ["g", "h"]
    assert by_patient(scored, patients, np.full(4, 0.5), 0).predicted.tolist() == [0, 0]


def test_one_diseased_slice_makes_a_diseased_patient(binary):
    scored = binary([0, 0, 1, 0, 0], [0.1, 0.2, 0.9, 0.3, 0.1])
    pooled = by_patient(scored, np.array(list("aaabb")), np.full(5, 0.5), 0)
    assert pooled.labels.tolist() == pooled.predicted.tolist() == [1, 0]
    assert pooled.probabilities[:, 1] == approx([0.9, 0.3])


@pytest.mark.parametrize(("healthy", "expected"), [(None, [2, 1]), (2, [0, 1])])
def test_with_several_classes_the_commonest_disease_decides(noisy, healthy, expected):
    scored = replace(noisy(0, 5, classes=3), labels=np.array([0, 2, 2, 2, 1]))
    pooled = by_patient(scored, np.array(list("aaabb")), np.full(5, 0.5), healthy)
    assert pooled.labels.tolist() == expected


@given(st.data(), st.sampled_from([(2, 0), (3, None), (4, 2)]))
def test_a_model_that_is_right_on_every_slice_is_right_on_every_patient(data, kinds):
    classes, healthy = kinds
    slices = st.tuples(st.integers(0, 5), st.integers(0, classes - 1), st.floats(0.51, 1))
    patients, labels, sure = map(
        np.array, zip(*data.draw(st.lists(slices, min_size=1)), strict=True)
    )
    doubt = (1 - sure[:, None]) / (classes - 1)
    probabilities = np.where(np.eye(classes)[labels], sure[:, None], doubt)
    scored = Scored(labels, probabilities, labels, patients, np.ones_like(labels))
    pooled = by_patient(scored, patients, np.full(len(labels), 0.5), healthy)
    assert pooled.predicted.tolist() == pooled.labels.tolist()


def test_broken_predictions_are_refused(binary):
    with pytest.raises(ValueError, match="one row per image"):
        binary([0, 1], [0.5])
    with pytest.raises(ValueError, match="not finite"):
        binary([0, 1], [0.5, np.nan])
