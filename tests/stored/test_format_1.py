"""A workspace as 0.2.0 wrote it, in another place. scripts/record_workspace.py made the record."""

import shutil
import tarfile
from pathlib import Path

import numpy as np
import optuna
import pytest

from tests.promises.helpers import contents, table
from tests.running import run, runs_in, store_of, succeed

SMALL = ["--data", "cohort", "--epochs", "6", "--folds", "1"]
SMALL += ["--set", "size=96 batch_size=8 precision=float32"]
MODELS = {"cnn/t1-orbital-cnn": "cnn-predictions", "out/t1-dinov2": "predictions"}
# Pretrained weights are not in the record. The code that the model carries makes them again.
RESTORE_TRUNK = """
import json, pathlib
from safetensors.numpy import save
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import weights_of
from tumorlab.models.registry import build_network
saved = json.loads(pathlib.Path("out/t1-dinov2/model/data/classifier/model.json").read_text())
trunk = save(weights_of(build_network(Blueprint(**saved["blueprint"])).trunk))
for file in pathlib.Path().rglob("trunk.safetensors"):
    file.write_bytes(trunk)
"""
SERVE = """
import sys, mlflow, pandas
if sys.argv[1] == "packaged":
    for name in [name for name in sys.modules if name.startswith("tumorlab")]:
        del sys.modules[name]
    sys.path[:] = [entry for entry in sys.path if not entry.endswith("src")]
files = [open(f"new/{name}.png", "rb").read() for name in ("normal", "tumor")]
images = pandas.DataFrame({"image": files})
for name in ("orbital-cnn", "dinov2"):
    mlflow.pyfunc.load_model(f"models:/train-t1-{name}/1").predict(images).to_csv(f"t1-{name}.csv")
assert ("mlruns" in sys.modules["tumorlab"].__file__) == (sys.argv[1] == "packaged")
"""


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format-1")
    for archive in Path(__file__).with_name("format-1").glob("*.tar.xz"):
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
    code = folder / "out/t1-dinov2/model/code"
    succeed("python", "-B", "-c", RESTORE_TRUNK, cwd=folder, PYTHONPATH=str(code))
    return folder


@pytest.fixture(autouse=True)
def workspace(unpacked, tmp_path):
    shutil.copytree(unpacked, tmp_path, dirs_exist_ok=True)


def recorded(model):
    return table(f"{MODELS[model]}/predictions.csv")


@pytest.mark.parametrize("model", MODELS)
def test_models_give_their_recorded_answers(model):
    expected = recorded(model)
    for name in (model, f"models:/train-{Path(model).name}/1"):
        assert run("predict", name, "new", "--explain", "--out", MODELS[model]) == 0
        np.testing.assert_allclose(recorded(model).p_tumor, expected.p_tumor, atol=0.01)
        assert recorded(model).predicted.equals(expected.predicted)
    in_the_run = table(f"{model}/predictions.csv")
    assert run("predict", model, "cohort", "--out", "own") == 0
    found = table("own/predictions.csv").set_index("path").loc["cohort/" + in_the_run.path]
    np.testing.assert_allclose(found.p_tumor, in_the_run.p_tumor, atol=0.01)


@pytest.mark.parametrize("code", ["installed", "packaged"])
@pytest.mark.slow
def test_mlflow_loads_them_with_either_code(code):
    succeed("python", "-c", SERVE, code)
    for model in MODELS:
        found = table(f"{Path(model).name}.csv")
        np.testing.assert_allclose(found.p_tumor, recorded(model).p_tumor, atol=0.01)
        assert found.predicted.equals(recorded(model).predicted)


def test_runs_are_reported_into_the_same_folder():
    assert run("report", "--out", "report") == 0
    models = table("report/tables/comparison.csv").Model.str.split().str[0]
    assert sorted(models) == ["t1-dinov2", "t1-dinov2-tuned", "t1-orbital-cnn"]
    assert run("report", "cnn", "tuned", "--out", "report") == 0


def test_the_import_keeps_its_pseudonyms_and_edits():
    before = table("cohort/labels.csv")
    assert (
        run("import", "export", "--labels", "patients.csv", "--slices", "all", "--out", "cohort")
        == 0
    )
    assert table("cohort/labels.csv")[["patient", "label"]].equals(before[["patient", "label"]])
    assert len(before) == 12
    assert len(list(Path(".tumorlab/imports").glob("*/series.csv"))) == 1


def test_the_import_keeps_its_edits_without_the_cohort():
    shutil.rmtree("cohort")
    assert (
        run("import", "export", "--labels", "patients.csv", "--slices", "all", "--out", "cohort")
        == 0
    )
    assert len(table("cohort/labels.csv")) == 12


@pytest.mark.slow
def test_commands_repeat_into_their_folders_and_the_study_goes_on():
    trials = table("tuned/studies/t1-dinov2/trials.csv")
    Path("out/t1-dinov2/notes.txt").write_text("mine")
    assert run("audit", "--data", "cohort", "--out", "audit") == 0
    assert run("train", *SMALL, "--out", "out") == 0
    assert (
        run("tune", "train", *SMALL, "--trials", "3", "--set", "inner_folds=1", "--out", "tuned")
        == 0
    )
    assert table("tuned/studies/t1-dinov2/trials.csv")[:2].equals(trials)
    assert len(optuna.get_all_study_names("sqlite:///optuna.db")) == 1
    assert Path("out/t1-dinov2/notes.txt").read_text() == "mine"
    assert all(
        each.info.artifact_uri.startswith(Path.cwd().as_uri())
        for each in runs_in(store_of(Path.cwd()))
    )


def test_its_folders_are_safe_from_other_commands():
    Path("predictions/patients.csv").write_text("name,diagnosis")
    before = contents(".")
    assert run("predict", "out/t1-dinov2", "new", "--out", "predictions") == 2
    assert run("predict", "out/t1-dinov2", "new", "--out", "out/t1-dinov2") == 2
    assert run("report", "out", "--out", "out") == 2
    assert contents(".") == before
