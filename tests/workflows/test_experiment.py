import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import accuracy_score, roc_auc_score

from tests.exports import write_export
from tests.running import PATIENT, run, runs_in, store_of, tiny, write_cohort


def child(workspace, model):
    (found,) = [r for r in runs_in(store_of(workspace)) if r.data.params.get("model") == model]
    return found


def stored_bytes(workspace, *others):
    folders = [workspace / "mlruns", *others]
    files = [workspace / "mlflow.db", *(f for each in folders for f in each.rglob("*"))]
    return b"".join(
        str(f.relative_to(workspace)).encode() + f.read_bytes() for f in files if f.is_file()
    )


def test_out_holds_each_models_files_and_the_metrics_follow_from_its_predictions(trained, cohort):
    folder = trained / "out/resnet50"
    metrics = json.loads((folder / "metrics.json").read_text())
    predictions, split = (pd.read_csv(folder / name) for name in ("predictions.csv", "split.csv"))
    assert list(predictions)[:5] == ["path", "label", "predicted", "p_normal", "p_tumor"]
    assert list(split) == ["path", "label", "group", "fold", "split"]
    assert all((cohort / path).is_file() for path in predictions.path)
    assert sorted(predictions.path) == sorted(split.path[split.split == "test"])
    assert split.groupby(["fold", split.path.str.split("/").str[1]]).split.nunique().max() == 1
    assert metrics["accuracy"] == accuracy_score(predictions.label, predictions.predicted)
    assert metrics["roc_auc"] == pytest.approx(
        roc_auc_score(predictions.label, predictions.p_tumor)
    )
    assert metrics["roc_auc"] > 0.9
    assert metrics["patient_level"]["images"] == 16
    assert metrics["train_images_per_second"] > 0


def test_mlflow_has_a_parent_and_a_child_per_model(trained):
    client, resnet = store_of(trained), child(trained, "resnet50")
    parent = client.get_run(resnet.data.tags["mlflow.parentRunId"])
    assert {each.info.status for each in runs_in(client)} == {"FINISHED"}
    assert {"accuracy", "specificity", "roc_auc", "tp", "fn", "train_seconds"} <= set(
        resnet.data.metrics
    )
    curve = client.get_metric_history(resnet.info.run_id, "validation_loss")
    assert sorted(point.step for point in curve) == [1, 2, 3, 4]
    assert resnet.inputs.dataset_inputs[0].dataset.digest == resnet.data.params["data.fingerprint"]
    assert "training.epochs: 4 (paper: 15)" in parent.data.tags["tumorlab.departures"]
    figures = {
        Path(each.path).stem for each in client.list_artifacts(resnet.info.run_id, "figures")
    }
    assert {"curves", "roc", "confusion", "crop", "augmentation", "explanations"} <= figures
    table = json.loads(
        Path(client.download_artifacts(parent.info.run_id, "comparison.json")).read_text()
    )
    assert table["data"][1][table["columns"].index("Published accuracy")] == "0.89"
    assert client.get_model_version("brain-resnet50", "1").run_id == resnet.info.run_id


def test_mlflow_tells_the_best_model_its_cohort_and_how_to_use_it(trained):
    client = store_of(trained)
    resnet, cnn = (child(trained, model) for model in ("resnet50", "orbital-cnn"))
    parent = client.get_run(resnet.data.tags["mlflow.parentRunId"])
    best = child(trained, parent.data.tags["tumorlab.best_model"])
    assert parent.data.metrics["brier"] == best.data.metrics["brier"]
    assert parent.info.run_name.startswith("brain on normal/tumor, 16 patients")
    assert parent.data.tags["mlflow.note.content"].startswith("In 16 patients")
    assert resnet.data.tags["mlflow.runColor"] != cnn.data.tags["mlflow.runColor"]
    version = client.get_model_version("brain-resnet50", "1")
    logged = client.get_logged_model(resnet.outputs.model_outputs[0].model_id)
    registered = client.get_registered_model("brain-resnet50")
    for text in (version.description, logged.tags["mlflow.note.content"], registered.description):
        assert "tumorlab predict models:/brain-resnet50/1" in text
        assert all(word in text for word in ("16 patients", "ROC-AUC", "no external test"))


def test_predictive_values_need_a_stated_prevalence(trained):
    assert "PPV at" not in (trained / "out/report.html").read_text()
    assert "ppv" not in child(trained, "resnet50").data.metrics


def test_a_published_figure_carries_its_caveat(trained):
    for file in ("report.html", "tables/comparison.tex", "resnet50/tables/metrics.tex"):
        assert "inflated by that leak" in (trained / "out" / file).read_text()


def test_no_patient_or_path_reaches_mlflow_a_report_or_a_model(trained, cohort):
    assert PATIENT.format(0) in (trained / "out/resnet50/split.csv").read_text()
    stored = stored_bytes(trained, trained / "out/resnet50/model")
    assert PATIENT.format(0)[:-3].encode() not in stored
    assert str(cohort).encode() not in stored


def test_a_report_across_runs_pairs_only_those_on_one_split(trained, cohort, tmp_path, monkeypatch):
    assert (
        run("brain", *tiny(cohort), "--model", "orbital-cnn", "--protocol", "paper", "--out", "p")
        == 0
    )
    monkeypatch.chdir(trained)
    parent = child(trained, "resnet50").data.tags["mlflow.parentRunId"]
    assert run("report", parent, tmp_path / "p", "--out", tmp_path / "report") == 0
    tables = tmp_path / "report/tables"
    assert len(pd.read_csv(tables / "comparison-1.csv")) == 2
    assert "leaky" in pd.read_csv(tables / "comparison-2.csv").Model[0]
    assert [file.name for file in tables.glob("differences*.csv")] == ["differences-1.csv"]


@pytest.mark.slow
def test_the_demo_is_marked_and_never_set_against_the_paper(capsys):
    assert run("orbital", "--quick", "--set", "size=96", "--out", "out") == 0
    printed = capsys.readouterr().out
    assert "-P data=YOUR_FOLDER" in printed
    for text in (printed, Path("out/report.html").read_text()):
        assert "t1-orbital-cnn [synthetic, quick" in text
        assert "Published" not in text
    assert all(r.info.run_name.startswith("[synthetic") for r in runs_in(store_of(Path.cwd())))
    t1, t2 = (pd.read_csv(f"out/{name}-orbital-cnn/split.csv") for name in ("t1", "t2"))
    assert pd.concat([t1, t2]).groupby("group").split.nunique().max() == 1
    assert Path("out/t1-orbital-cnn/figures/filters.png").exists()


def test_a_dead_network_is_reported_as_collapsed(cohort, capsys):
    options = ["--model", "orbital-cnn", "--learning-rate", "1", "--folds", "2", "--repeats", "2"]
    assert run("train", *tiny(cohort, epochs=12), *options, "--set=keep=last", "--out", "out") == 0
    assert "orbital-cnn [collapsed]" in capsys.readouterr().out
    assert json.loads(Path("out/orbital-cnn/metrics.json").read_text())["images"] == 32


@pytest.mark.slow
def test_a_top_block_trains_in_colour_and_reloads(cohort):
    options = ["--protocol", "paper", "--model", "resnet50", "--set", "channels=3", "--out", "out"]
    assert run("brain", *tiny(cohort), *options) == 0
    tested = pd.read_csv("out/resnet50/predictions.csv").iloc[0]
    (logged,) = [r for r in runs_in(store_of(Path.cwd())) if "model" in r.data.params]
    assert logged.data.params["training.trainable_blocks"] == "1"
    model = f"runs:/{logged.info.run_id}/model"
    assert run("predict", model, cohort / tested.path, "--explain", "--out", "p") == 0
    assert pd.read_csv("p/predictions.csv").p_tumor[0] == pytest.approx(tested.p_tumor, abs=0.01)


def test_a_table_with_three_classes_and_hostile_text_stays_text(cohort, tmp_path):
    files = sorted(shutil.copytree(cohort, tmp_path / "data").rglob("*.png"))
    labels = ["=1+1", "<script>$x^$", "a&b"]
    rows = [(file, labels[n // 2 % 3], n // 2, "FM"[n // 2 % 2]) for n, file in enumerate(files)]
    pd.DataFrame(rows, columns=["path", "label", "patient", "sex"]).to_csv("t.csv", index=False)
    assert (
        run("train", *tiny("t.csv"), "--model", "orbital-cnn", "--folds", "1", "--out", "out") == 0
    )
    folder = Path("out/orbital-cnn")
    assert "<script>" not in (folder / "report.html").read_text()
    assert "'=1+1" in set(pd.read_csv(folder / "predictions.csv").label)
    assert r"a\&b" in (folder / "tables/classes.tex").read_text()
    assert pd.read_csv(folder / "tables/table1.csv").Value.tolist() == ["n", "female", "male"]


def test_a_result_is_split_by_whether_the_strongest_shortcut_is_right(tmp_path):
    cohort = write_cohort(tmp_path / "data", patients=60, slices=1)
    # Tumours are saved larger, but for three.
    for file in sorted(cohort.glob("tumor/*/*.png"))[3:]:
        Image.open(file).resize((150, 150)).save(file)
    options = ["--model", "orbital-cnn", "--folds", "2", "--out", "out"]
    assert run("train", *tiny(cohort, 1), *options) == 0
    table = pd.read_csv("out/orbital-cnn/tables/subgroups.csv")
    assert table.Trait.str.startswith("shortcut").all()
    images = dict(zip(table.Level, table.Images, strict=True))
    assert images.keys() == {"is right", "is wrong"}
    assert 1 <= images["is wrong"] <= 6


def test_a_messy_export_becomes_a_model_that_names_nobody(tmp_path):
    export = write_export(tmp_path / "export", patients=8)
    options = ["--labels", export.spreadsheet, "--slices", "all", "--out", "cohort"]
    assert run("import", export.folder, *options) == 0
    assert (
        run("train", *tiny("cohort"), "--model", "orbital-cnn", "--folds", "1", "--out", "out") == 0
    )
    stored = stored_bytes(tmp_path, tmp_path / "cohort", tmp_path / "out")
    assert [secret for secret in export.secrets if secret.encode() in stored] == []


@pytest.mark.slow
def test_reproduce_sets_both_protocols_and_their_controls_side_by_side(tmp_path):
    cohort = write_cohort(tmp_path / "data", sequences=["t1"])
    assert (
        run("reproduce", *tiny(cohort, 1), "--folds", "1", "--set", "per_class=32", "--out", "out")
        == 0
    )
    runs = pd.read_csv("out/tables/reproduction.csv").Run.str.replace(
        ", collapsed| .collapsed.", "", regex=True
    )
    assert runs.tolist() == [
        "published [leaky]",
        "paper [leaky]",
        "paper-by-group [leaky]",
        "strict",
        "paper-shuffled [leaky, shuffled labels]",
        "strict-shuffled [shuffled labels]",
    ]
    first, second = (
        json.loads(Path(f"out/{name}/t1-orbital-cnn/result.json").read_text())["about"]["settings"]
        for name in ("paper", "paper-by-group")
    )
    assert [key for key in first if first[key] != second[key]] == ["split.by"]
