import numpy as np
from pytest import approx

from tumorlab.evaluation.decision_curve import net_benefit


def test_a_false_alarm_costs_the_thresholds_odds():
    diseased, risks = np.array([1, 1, 0, 0, 0], bool), np.array([0.9, 0.3, 0.6, 0.2, 0.1])
    found = net_benefit(diseased, risks, np.array([0.2, 0.5, 0.95]))
    assert found == approx([2 / 5 - 2 / 5 / 4, 1 / 5 - 1 / 5, 0])
