import os
from pathlib import Path

import pytest

from tests.running import run, tiny
from tumorlab.common import cores
from tumorlab.models.backend import ON_GPU
from tumorlab.training.runners import open_runner


@pytest.fixture
def two_cards(monkeypatch):
    """A stand-in for NVIDIA's driver."""
    Path("nvidia-smi").write_text("#!/bin/sh\necho GPU-a\necho GPU-b\n")
    Path("nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(Path.cwd()), prepend=os.pathsep)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


def test_a_containers_quota_limits_the_cores(monkeypatch):
    from joblib.externals.loky.backend import context

    Path("cpu.max").write_text("100000 100000")

    def placed(path):
        return "cpu.max" if path == "/sys/fs/cgroup/cpu.max" else path

    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: exists(placed(path)))
    monkeypatch.setattr(context, "open", lambda path: Path(placed(path)).open(), raising=False)  # noqa: SIM115
    assert cores.of_machine.__wrapped__() == 1


def test_each_worker_gets_a_card_of_its_own(two_cards):
    waiting = "__import__('time').sleep(2) or __import__('os').environ['CUDA_VISIBLE_DEVICES']"
    with open_runner(2) as runner:
        cards = [runner.submit(eval, waiting) for _ in range(2)]
        assert {card.result() for card in cards} == {"GPU-a", "GPU-b"}


@pytest.mark.skipif(ON_GPU, reason="needs a machine with no usable card")
def test_a_run_names_its_device_and_a_card_that_it_cannot_use(two_cards, cohort, capsys):
    assert run("brain", *tiny(cohort, epochs=1), "--model", "orbital-cnn", "--folds", "1") == 0
    said = capsys.readouterr().out
    assert f"Computing on {cores.count()} processor core" in said
    assert "orbital-cnn in float32" in said and "TensorFlow cannot use it" in said
