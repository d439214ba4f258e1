import base64
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests
from PIL import Image

from tests.exports import write_series
from tests.running import PATIENT, answers_on, run, slice_of, succeed, write_cohort
from tests.servers import free_port, serving
from tumorlab.inference.saving import load_classifier
from tumorlab.results.result import CLASSIFIER


@pytest.fixture
def model(trained):
    return trained / "out/resnet50/model"


def in_the_run(trained, name="resnet50"):
    return pd.read_csv(trained / "out" / name / "predictions.csv")


@pytest.mark.parametrize("name", ["resnet50", "orbital-cnn"])
def test_predict_repeats_the_runs_test_predictions(trained, cohort, name):
    expected = in_the_run(trained, name)
    assert run("predict", trained / "out" / name, cohort, "--out", "p") == 0
    found = pd.read_csv("p/predictions.csv").set_index("path").loc[f"{cohort}/" + expected.path]
    np.testing.assert_allclose(found.p_tumor, expected.p_tumor, atol=0.01)
    assert found.answered_by.tolist() == [f"fold {fold}" for fold in expected.fold]


@pytest.mark.slow
def test_a_logged_model_needs_no_installed_package_and_no_weights(trained, cohort, tmp_path):
    expected = in_the_run(trained)
    script = f"""
import sys, mlflow, pandas
for name in [name for name in sys.modules if name.startswith("tumorlab")]:
    del sys.modules[name]
sys.path[:] = [entry for entry in sys.path if not entry.endswith("src")]
model = mlflow.pyfunc.load_model("models:/brain-resnet50/1")
assert "mlruns" in sys.modules["tumorlab"].__file__
images = [open(path, "rb").read() for path in {(f"{cohort}/" + expected.path).tolist()}]
model.predict(pandas.DataFrame({{"image": images}})).to_csv("found.csv")
"""
    uri = f"sqlite:///{trained}/mlflow.db"
    succeed("python", "-c", script, MLFLOW_TRACKING_URI=uri, TUMORLAB_WEIGHTS=str(tmp_path))
    np.testing.assert_allclose(pd.read_csv("found.csv").p_tumor, expected.p_tumor, atol=0.01)


@pytest.mark.slow
def test_the_server_answers_on_bytes_and_a_bad_file_costs_only_its_row(model, trained, cohort):
    first, port = in_the_run(trained).iloc[0], free_port()
    files = [(cohort / first.path).read_bytes(), b"not an image"]
    body = {"dataframe_records": [{"image": base64.b64encode(file).decode()} for file in files]}
    options = ["--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    with serving(port, "mlflow", "models", "serve", "-m", model, *options):
        url = f"http://127.0.0.1:{port}/invocations"
        once, twice = (requests.post(url, json=body, timeout=120).json() for _ in range(2))
    good, bad = once["predictions"]
    assert once == twice
    assert good["p_tumor"] == pytest.approx(first.p_tumor, abs=0.01)
    assert (bad["predicted"], bad["error"][:23]) == (None, "The file cannot be read")


def test_predict_gives_a_series_one_row_and_names_bad_files_last(model, tmp_path, capsys):
    volume = np.stack([slice_of(9000 + n, "tumor") for n in range(3)]).astype(np.uint16)
    write_series(tmp_path / "in/series", volume, PatientID="P1")
    (tmp_path / "in/empty.png").touch()
    assert run("predict", model, "in", "--explain", "--out", "p") == 2
    assert "empty.png" in capsys.readouterr().err
    slices, patients = pd.read_csv("p/predictions.csv"), pd.read_csv("p/patients.csv")
    assert slices.answered_by.tolist() == ["all folds"] * 3
    assert patients[["case", "slices"]].to_numpy().tolist() == [["P1", 3]]
    assert patients.p_tumor[0] == pytest.approx(slices.p_tumor.mean())
    assert Image.open(slices.explanation[0]).size == (112, 112)


def test_a_new_image_gets_the_mean_of_the_folds(model):
    classifier = load_classifier(model / CLASSIFIER)
    pixels, choices = [slice_of(9000, "tumor")], ([True, False], [False, True], None)
    first, second, both = (
        answers_on(classifier, pixels, voters=v)[0].probabilities for v in choices
    )
    assert not np.allclose(first, second)
    np.testing.assert_allclose(both, (first + second) / 2, atol=1e-6)


def test_evaluate_scores_new_patients_and_refuses_known_ones(model, cohort, tmp_path, capsys):
    outside = write_cohort(tmp_path / "outside", patients=6, first=50)
    assert run("evaluate", model, "--data", outside, "--out", "e") == 0
    assert len(pd.read_csv("e/predictions.csv")) == 12
    assert json.loads(Path("e/metrics.json").read_text())["roc_auc"] > 0.9

    learned = pd.read_csv(model.parent / "split.csv").query("split == 'train'").path
    copy = Image.open(cohort / learned.iloc[0]).transpose(Image.Transpose.FLIP_LEFT_RIGHT)
    copy.resize((150, 150)).save(outside / "normal" / PATIENT.format(50) / "copy.jpg")
    known = learned.iloc[-1].split("/")[1]
    shutil.move(outside / "tumor" / PATIENT.format(51), outside / "tumor" / known)
    capsys.readouterr()
    assert run("evaluate", model, "--data", outside) == 2
    message = capsys.readouterr().err
    assert f"patient {known}" in message
    assert "copy.jpg: a copy of a training image" in message


@pytest.mark.parametrize(
    ("file", "message"), [("top-1.safetensors", "damaged"), ("", "not a saved")]
)
def test_a_broken_model_is_a_clear_error(model, cohort, tmp_path, capsys, file, message):
    broken = shutil.copytree(model, tmp_path / "model") / CLASSIFIER / file
    broken.write_bytes(b"cut") if file else shutil.rmtree(broken)
    assert run("predict", "model", cohort) == 2
    assert message in capsys.readouterr().err
