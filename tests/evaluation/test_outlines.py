import numpy as np
import pandas as pd
import pytest

from tumorlab.evaluation.outlines import summarise_outlines

COLUMNS = ["person", "lesion_size", "outlined", "overlap"]


def summary(rows):
    table = pd.DataFrame(rows, columns=COLUMNS).assign(voxel_ml=0.5)
    return summarise_outlines(table.assign(group=table.person))


def test_dice_is_by_patient_and_an_unknown_mask_counts_for_nothing():
    found = summary(
        [
            *[("a", 90, 90, 90), ("a", 10, 10, 0), ("b", 40, 0, 0)],
            *[("c", 0, 5, 0), ("d", 0, 0, 0), ("e", np.nan, 70, np.nan)],
        ]
    )
    assert found["dice"] == pytest.approx((0.9 + 0) / 2)
    assert found["dice_by_case"] == pytest.approx(1 / 3)
    assert (found["missed"], found["false_outlines"]) == pytest.approx((2 / 3, 1 / 2))
    assert found["volume_bias_ml"] == pytest.approx(-20 / 3)
    assert (found["patients"], found["lesions"], found["healthy"]) == (2, 3, 2)


def test_the_interval_holds_the_true_mean_about_as_often_as_it_says():
    random, held = np.random.default_rng(0), []
    for _ in range(60):
        overlaps = 100 * random.beta(8, 2, 40)
        rows = [(str(n), 100, 100, overlap) for n, overlap in enumerate(overlaps)]
        low, high = summary(rows)["intervals"]["dice"]
        held.append(low < 0.8 < high and high - low < 0.1)
    assert np.mean(held) > 0.85


def test_healthy_cases_alone_have_no_dice():
    found = summary([("a", 0, 0, 0)])
    assert (found["dice"], found["median_dice"], found["false_outlines"]) == (None, None, 0)
