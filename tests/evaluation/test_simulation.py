"""A short run of benchmarks/statistics_simulation.py, with limits that allow for its noise."""

import pytest

from benchmarks.statistics_simulation import MAX_WIDTH, Scenario, check_intervals, check_tests


@pytest.mark.parametrize(("patients", "mix"), [(30, "1:1"), (200, "1:3")])
@pytest.mark.slow
def test_intervals_cover_the_truth_without_being_wide(patients, mix):
    scenario = Scenario(patients, mix, 0.8, random_mix=True)
    results = check_intervals(scenario, repeats=200, seed=0, population=30_000)
    for metric, (coverage, width) in results.items():
        assert coverage >= 0.9, metric
        assert width <= MAX_WIDTH, metric


@pytest.mark.slow
def test_paired_tests_keep_their_level_and_find_a_difference():
    scenario = Scenario(30, "1:1", 0.75)
    equal, unequal = (check_tests(scenario, gain, repeats=120, seed=0) for gain in (0, 0.7))
    for metric, simple in (("balanced_accuracy", "t on totals"), ("roc_auc", "clustered z")):
        assert equal[metric] <= 0.09
        assert unequal[metric] >= 0.9 * unequal[simple] > 0.3
