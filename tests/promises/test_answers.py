from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pydicom
import pytest
from PIL import Image, ImageDraw

from tests.exports import CORONAL, write_series
from tests.promises.helpers import draw, result, save, table, train
from tests.running import run, runs_in, slice_of, store_of, tiny, write_cohort

RESNET = ["--model", "resnet50"]


def volume(seed, lesions, count=6):
    slices = [slice_of(seed + n, "tumor" if n + 1 in lesions else "normal") for n in range(count)]
    return np.stack(slices).astype(np.uint16)


def predicted(model, *inputs):
    assert run("predict", model, *inputs, "--out", "p") == 0
    return table("p/predictions.csv"), table("p/patients.csv")


def screenshot():
    picture = Image.new("RGB", (600, 400), (30, 30, 34))
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 0, 600, 30), (90, 90, 90))
    for line in range(15):
        pen.text((20, 50 + 22 * line), "MR brain with and without contrast" * 2, "white")
    return np.asarray(picture)


NO_SCANS = {
    "black.png": np.zeros((128, 128), np.uint8),
    "noise.png": np.random.default_rng(0).integers(0, 256, (128, 128), np.uint8),
    "mask.png": np.pad(np.full((30, 40), 255, np.uint8), 50),
    "mask.jpg": np.pad(np.full((30, 40), 255, np.uint8), 51),
    "screen.png": screenshot(),
}


def test_a_model_of_chosen_slices_ranks_a_volume_and_gives_it_no_class(trained):
    nibabel.save(nibabel.Nifti1Image(volume(9000, [4]).T, np.eye(4)), "head.nii.gz")
    slices, cases = predicted(trained / "out/resnet50", "head.nii.gz")
    assert slices.p_tumor.idxmax() == 3
    (case,) = cases.to_dict("records")
    assert (case["predicted"], case["key_slices"][0]) == ("", "4")
    assert "chosen slices" in case["note"]


def test_a_model_of_a_rule_answers_by_that_rule_on_its_own_sequence():
    for number in range(12):
        label, lesions = [("normal", []), ("tumor", [3, 4])][number % 2]
        tags = {"PatientID": f"P{number}", "SeriesDescription": "AX FLAIR"}
        write_series(Path(f"data/{label}/P{number}"), volume(100 * number, lesions), **tags)
    train("data", *RESNET, "--slices", "middle:2", epochs=12)
    model = "out/resnet50"

    study = {"PatientID": "NEW"}
    write_series(Path("study/1"), volume(9000, []), SeriesDescription="T1 SE", **study)
    write_series(Path("study/2"), volume(9100, [3, 4]), SeriesDescription="t2_flair", **study)
    write_series(Path("study/3"), volume(9200, []), CORONAL, SeriesDescription="FLAIR", **study)
    slices, cases = predicted(model, "study")
    assert slices.path.str.startswith("study/2/").all()
    assert cases[["case", "slices", "predicted"]].to_numpy().tolist() == [["NEW", 2, "tumor"]]
    assert cases.p_tumor[0] == pytest.approx(slices.p_tumor[2:4].mean())

    for other, cause in (("study/1", "This is t1"), ("study/3", "This is coronal")):
        slices, cases = predicted(model, other)
        assert {*slices.predicted, *cases.predicted} == {""}
        assert cases.note[0].startswith(cause)
    assert predicted(model, "study/1", "--sequence", "flair")[1].predicted[0] == "normal"
    write_series(Path("long"), volume(9300, [], count=20))
    assert "has 20 slices" in predicted(model, "long")[1].note[0]


def test_patients_with_slices_of_both_classes_are_judged_by_their_worst():
    for patient in range(16):
        for index in range(4):
            label = "tumor" if patient % 2 and index == 0 else "normal"
            save(slice_of(100 * patient + index, label), f"data/{label}/P{patient}/{index}.png")
    train("data", *RESNET, "--folds", "2", epochs=20)
    metrics = result("out/resnet50")["metrics"]
    assert metrics["patient_level"]["correct"] >= 16 - (64 - metrics["correct"]) >= 14


def test_a_picture_that_is_no_scan_gets_probabilities_and_no_class(trained, cohort):
    import mlflow

    for name, pixels in NO_SCANS.items():
        save(pixels, f"odd/{name}")
    model = trained / "out/resnet50/model"
    slices, cases = predicted(model, "odd", cohort)
    odd = slices.path.str.startswith("odd")
    assert ((slices.predicted == "") == odd).all()
    assert ((slices.note != "") == odd).all()
    assert (cases.predicted == "").sum() == len(NO_SCANS)
    assert slices.p_tumor.between(0, 1).all()
    files = [file.read_bytes() for file in Path("odd").iterdir()]
    served = mlflow.pyfunc.load_model(model).predict(pd.DataFrame({"image": files}))
    assert served.predicted.isna().all()
    assert served[["note", "p_tumor"]].notna().all(axis=None)


def test_evaluate_scores_such_pictures_and_counts_them(trained):
    outside = write_cohort(Path("outside"), patients=6, first=50)
    save(NO_SCANS["noise.png"], next(outside.glob("normal/*")) / "noise.png")
    assert run("evaluate", trained / "out/resnet50", "--data", outside, "--out", "e") == 0
    metrics = result("e")["metrics"]
    assert (metrics["images"], metrics["flagged"]) == (13, 1)


def test_real_slices_of_other_sites_keep_their_answers(trained, real_data):
    slices, _ = predicted(
        trained / "out/orbital-cnn", real_data / "navoneel", real_data / "glioma-cohort"
    )
    for site in ("navoneel", "glioma-cohort"):
        assert (slices.predicted[slices.path.str.contains(site)] != "").mean() >= 0.97


def test_a_series_rows_name_their_own_files(trained):
    write_series(Path("series"), volume(9000, []), PatientID="P1")
    slices, _ = predicted(trained / "out/orbital-cnn", "series")
    assert slices.path.tolist() == [f"series/IM{number:04}" for number in range(6, 0, -1)]
    assert slices.instance.tolist() == [pydicom.dcmread(f).InstanceNumber for f in slices.path]


def test_a_tiny_validation_part_chooses_no_epoch(capsys):
    draw("{label}/P{patient}/{slice}.png", patients=10)
    train("data", "--learning-rate", "0.01", "--set", "patience=1", epochs=6)
    history = table("out/orbital-cnn/history.csv")
    assert (len(history), set(history.kept_epoch)) == (6, {6})
    assert "the last epoch was kept" in capsys.readouterr().out
    assert "too small to choose" in result("out/orbital-cnn")["about"]["methods"]


def test_a_model_that_learned_nothing_says_so(cohort, capsys):
    train(cohort, "--learning-rate", "1e-9")
    assert "Undecided" in capsys.readouterr().out


@pytest.mark.slow
def test_each_fold_of_a_study_keeps_its_own_network(cohort, monkeypatch):
    import optuna

    # Whatever the trials show, the first fold's study chooses one block and the second's none.
    chosen = property(lambda study: {"trainable_blocks": int("fold1" in study.study_name)})
    monkeypatch.setattr(optuna.Study, "best_params", chosen)
    options = ["--set", "inner_folds=1 space={trainable_blocks: [0, 1]}", "--trials", "1"]
    assert (
        run("tune", "train", *tiny(cohort), *RESNET, "--folds", "2", *options, "--out", "out") == 0
    )
    tuned = table("out/resnet50-tuned/predictions.csv")
    slices, _ = predicted("out/resnet50-tuned", *(cohort / path for path in tuned.path))
    found = slices.set_index("path").p_tumor[[str(cohort / path) for path in tuned.path]]
    np.testing.assert_allclose(found, tuned.p_tumor, atol=0.01)
    train(cohort, *RESNET, "--folds", "2", epochs=2, out="plain")
    same = np.isclose(table("plain/resnet50/predictions.csv").p_tumor, tuned.p_tumor, atol=1e-3)
    assert same[tuned.fold == 2].all()
    assert not same[tuned.fold == 1].all()


@pytest.mark.slow
def test_sequences_that_differ_in_a_sign_keep_distinct_names():
    rows = draw("{patient}-{slice}.png", patients=8, slices=5)
    sequences = rows.slice.map(["T2", "T2*", "T1+C", "T1-C", "T1 C"].__getitem__)
    rows.drop(columns="slice").assign(sequence=sequences).to_csv("data/labels.csv", index=False)
    train("data")
    assert len(list(Path("out").glob("*/result.json"))) == 5
    assert len(store_of(Path.cwd()).search_registered_models()) == 5 + 1  # and combined


@pytest.mark.slow
def test_the_mean_curve_keeps_a_fold_that_stopped(tmp_path):
    cohort = write_cohort(tmp_path / "data", patients=60, slices=1)
    train(cohort, "--folds", "3", "--control", "shuffled-labels", "--set", "patience=2", epochs=12)
    losses = table("out/orbital-cnn/history.csv").groupby("fold").validation_loss
    assert losses.size().nunique() > 1
    client = store_of(Path.cwd())
    (child,) = [each for each in runs_in(client) if "model" in each.data.params]
    curve = client.get_metric_history(child.info.run_id, "validation_loss")
    assert max(curve, key=lambda point: point.step).value == pytest.approx(losses.last().mean())


@pytest.mark.slow
def test_the_closing_line_offers_the_best_on_validation(cohort, capsys):
    train(cohort, "--model", "resnet50,orbital-cnn", epochs=4)
    losses = [
        table(f"out/{m}/history.csv").validation_loss.iloc[-1] for m in ("resnet50", "orbital-cnn")
    ]
    assert losses[0] < losses[1]
    assert "predict models:/train-resnet50/1" in capsys.readouterr().out
