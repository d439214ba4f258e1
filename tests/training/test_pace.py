from types import SimpleNamespace

import numpy as np
import pytest

from tumorlab.training import pace
from tumorlab.training.pace import Pace


def task(fold):
    names = np.roll(np.arange(100).astype(str), 20 * fold)
    train, validation = (SimpleNamespace(names=n, slots=n) for n in (names[:64], names[64:80]))
    training = SimpleNamespace(epochs=30, patience=10)
    parts = {"train": train, "validation": validation}
    blueprint = SimpleNamespace(whole_scans=False)
    return SimpleNamespace(**parts, views=4, training=training, blueprint=blueprint)


@pytest.mark.parametrize("epochs_taken", [11, 30])
def test_the_time_left_is_within_a_factor_of_two_after_a_slow_first_epoch(
    monkeypatch, epochs_taken
):
    """A pass of the trunk takes 1 s, a batch 0.5 s, and compiling the steps 20 s."""
    clock = [0.0]
    monkeypatch.setattr(pace.time, "perf_counter", lambda: clock[0])
    tasks = [task(fold) for fold in range(5)]
    timing = Pace(tasks)
    timing.begin(tasks[0])
    clock[0] += 272
    timing.passed(272, 272)
    for batch in timing.timed(range(2)):
        clock[0] += 0.5 if batch else 20.5
    truth = (100 * 4 + 80 - 272) + (5 * epochs_taken - 1) * 1.1
    assert 0.5 < timing.seconds_left([{"validation_loss": 1.0}]) / truth < 2
