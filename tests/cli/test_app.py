import shlex
import shutil
from pathlib import Path

import pytest
import requests

from tests.running import run, start, succeed
from tests.servers import answers, free_port
from tumorlab.cli.mlproject import arguments


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("brain --data nowhere", "nowhere"),
        ("brain --epochs 0", "training.epochs is 0"),
        ("brain --set colour=red", "Unknown setting 'colour'"),
        ("brain --model alexnet", "choose from dinov2, orbital-cnn"),
        ("brain --set 'normal_filters=[blur 2]'", "not a filter"),
        ("brain --workers 0", "from 1 to 256"),
        ("brain --patient somewhere", "column:HEADER"),
        ("brain --set nonsense", "Write key=value"),
        ("brain --data {data} --folds 9", "Too few patients"),
        ("brain --data {data} --out {data}/out", "inside the data folder"),
        ("brain --data {data} --ray 127.0.0.1:{port}", "No Ray cluster answers"),
        ("tune liver", "Unknown experiment"),
        ("tune brain --set 'space={{dropout: [2]}}'", "what training.dropout allows"),
        ("tune brain --set 'space={{folds: [2]}}'", "cannot be in tuning.space"),
        ("tune brain --storage nonsense", "Cannot open the studies' database"),
        ("tune brain --storage postgresql://127.0.0.1:{port}/x", "Cannot open the studies'"),
        ("predict models:/absent/1 {data}", "Cannot get the model"),
        ("report 1234", "neither a results folder nor a run"),
    ],
)
def test_bad_input_exits_2_with_its_cause(command, cause, cohort, capsys):
    assert run(*shlex.split(command.format(data=cohort, port=free_port()))) == 2
    assert cause in capsys.readouterr().err


def test_an_empty_class_and_every_bad_file_are_named_before_training(cohort, tmp_path, capsys):
    data = shutil.copytree(cohort, tmp_path / "data")
    first, second, *_ = sorted(data.rglob("*.png"))
    first.write_bytes(b"")
    second.write_bytes(second.read_bytes()[:300])
    assert run("brain", "--data", data) == 2
    message = capsys.readouterr().err
    assert all(str(file.relative_to(data)) in message for file in (first, second))
    shutil.rmtree(data / "normal")
    (data / "normal").mkdir()
    assert run("brain", "--data", data) == 2
    assert "normal" in capsys.readouterr().err
    assert not Path("mlflow.db").exists()


def test_out_never_replaces_a_folder_of_the_users(cohort):
    Path("out/brain-cnn").mkdir(parents=True)
    Path("out/brain-cnn/thesis.txt").touch()
    assert run("brain", "--data", cohort, "--model", "brain-cnn", "--out", "out") == 2
    assert Path("out/brain-cnn/thesis.txt").exists()


def test_help_and_audit_import_neither_tensorflow_nor_mlflow(cohort):
    script = f"""
import sys
from tumorlab.cli.app import app
app(["--help"], standalone_mode=False)
assert "numpy" not in sys.modules
app(["audit", "--data", "{cohort}", "--out", "a"], standalone_mode=False)
assert not {{"tensorflow", "mlflow"}} & set(sys.modules)
"""
    succeed("python", "-c", script)
    assert Path("a/cohort.csv").read_text().startswith("path,label,patient,group")


def test_mlflows_parameters_become_options():
    pairs = ["--quick", "True", "--learning_rate", "1e-3", "--set", "a=1 b=2", "--model", "vgg16"]
    assert arguments("brain", pairs) == [
        "brain", "--quick", "--learning-rate=1e-3", "--set=a=1 b=2", "--model=vgg16", "--"
    ]  # fmt: skip
    pairs = ["--model", "m", "--input", "a 'b c'", "--explain", "false"]
    assert arguments("predict", pairs) == ["predict", "--", "m", "a", "b c"]


@pytest.mark.slow
def test_the_ui_serves_at_the_link_that_it_prints_and_stops_whole():
    port = free_port()
    process = start("tumorlab", "ui", "--port", port)
    try:
        link = process.stdout.readline().split()[-1]
        assert link.startswith(f"http://127.0.0.1:{port}/#/experiments/1/runs")
        assert requests.get(link, timeout=120).ok
    finally:
        process.terminate()
        process.communicate()
    assert not answers(port)
