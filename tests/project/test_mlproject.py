import subprocess

import pytest
from ruamel.yaml import YAML

from tests.running import REPOSITORY, runs_in, store_of, succeed
from tumorlab.cli.app import app


def test_the_bare_command_runs_without_conda_and_owns_the_parent_run(clone, cohort):
    parameters = [f"data={cohort}", "quick=true", "model=orbital-cnn", "learning_rate=1e-3"]
    parameters += ["set=size=96 batch_size=8", "protocol=strict"]
    output = succeed("mlflow", "run", ".", "-e", "brain", *(f"-P{each}" for each in parameters))
    assert not [noise for noise in ("WARNING", "Warning", "oneDNN") if noise in output]
    child, parent = runs_in(store_of(clone))
    assert (child.info.status, parent.info.status) == ("FINISHED", "FINISHED")
    assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
    assert parent.data.tags["mlflow.project.entryPoint"] == "brain"
    assert child.data.params["training.batch_size"] == "8"
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    assert child.data.tags["mlflow.source.git.commit"] == commit
    assert subprocess.check_output(["git", "status", "--porcelain"]) == b""


def test_every_command_but_demo_preview_and_ui_is_an_entry_point():
    commands = {each.name or each.callback.__name__ for each in app.registered_commands}
    entry_points = set(YAML().load(REPOSITORY / "MLproject")["entry_points"])
    assert entry_points - {"main"} == commands - {"demo", "preview", "ui"}


@pytest.mark.parametrize("forbidden", ["://", " @ "])
def test_conda_has_the_locks_pins_and_neither_has_addresses(forbidden):
    lock = (REPOSITORY / "requirements.lock").read_text()
    assert YAML().load(REPOSITORY / "conda.yaml")["dependencies"][-1]["pip"] == lock.splitlines()
    assert forbidden not in lock
