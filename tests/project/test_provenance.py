import json
import shlex
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.project.test_dvc import shrink
from tests.running import runs_in, store_of, succeed

QUICK = ["-Pquick=true", "-Pmodel=orbital-cnn", "-Pset=size=96"]


@pytest.mark.slow
def test_an_edit_to_params_yaml_is_a_departure_and_is_in_the_command(clone, cohort):
    params = YAML().load(Path("params.yaml"))
    params["brain"]["training"]["batch_size"] = 8
    params["defaults"]["augmentation"]["flip"] = False
    YAML().dump(params, Path("params.yaml"))
    # A store of MLflow's earlier kind, beside which it would refuse to start.
    Path("mlruns/0").mkdir(parents=True)
    Path("mlruns/0/meta.yaml").write_text("name: Default")
    options = [f"-Pdata={cohort}", "-Pout=out", *QUICK, "--experiment-name", "mine"]
    succeed("mlflow", "run", ".", "-e", "brain", *options)

    about = json.loads(Path("out/orbital-cnn/result.json").read_text())["about"]
    assert about["departures"]["training.batch_size"] == [32, 8]
    assert {"training.batch_size=8", "augmentation.flip=false"} <= set(
        shlex.split(about["command"])
    )
    client = store_of(clone)
    assert {client.get_experiment(each.info.experiment_id).name for each in runs_in(client)} == {
        "mine"
    }


@pytest.mark.slow
def test_a_temporary_experiment_runs_its_snapshot(clone):
    shrink("orbital", max_groups=6)
    with Path("src/tumorlab/cli/stages.py").open("a") as source:
        source.write("\nprint('running', __file__)\n")
    output = succeed("dvc", "exp", "run", "--temp", "fetch@orbital")
    assert ".dvc/tmp/exps" in next(
        line for line in output.splitlines() if line.startswith("running")
    )
