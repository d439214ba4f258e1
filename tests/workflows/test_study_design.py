"""Covariates and held-out patients, from the command to the paper's files."""

import base64
import contextlib
import json
import re
import shutil
import subprocess
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

import tumorlab
from tests.pages import chromium, overflows_a_phone
from tests.promises.helpers import audited, draw, save
from tests.running import run, slice_of, tiny

PATIENTS, HELD_OUT = 32, 8
OPTIONS = ["--model", "orbital-cnn", "--folds", 2, "--hold-out", "Hospital=C", "--out", "out"]
COVARIATES = ["--covariates", "Marker (U/l),gender"]


def write_table(folder):
    """The marker decides the label. Two patients' pictures show the other class."""
    rows = draw("{patient:02}/{slice}.png", PATIENTS, root=folder)
    rows.loc[rows.patient.isin([4, 5]), "label"] = ["tumor"] * 2 + ["normal"] * 2
    marker = 10 + rows.patient % 7 + 30 * (rows.label == "tumor")
    columns = {
        "patient": rows.patient.map("PLANTED-{:02}".format),
        "Marker (U/l)": marker.where(rows.patient != 6),
        "Gender": rows.patient.map(lambda n: ("F", "female", "M")[n % 3]),
        "Hospital": np.where(rows.patient >= PATIENTS - HELD_OUT, "C", "A & B"),
    }
    table = rows[["path", "label"]].assign(**columns)
    table.to_csv(Path(folder, "labels.csv"), index=False)
    return table


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("study")
    with contextlib.chdir(folder):
        write_table("data")
        assert run("train", *tiny("data", 8), *OPTIONS, *COVARIATES, "--prevalence", 0.05) == 0
    return folder


def metrics_of(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def test_a_planted_covariate_is_found_on_the_same_folds(study):
    assert metrics_of(study / "out/clinical")["roc_auc"] > 0.97
    assert metrics_of(study / "out/clinical-external")["accuracy"] == 1
    names = ("orbital-cnn", "clinical", "orbital-cnn-clinical")
    tables = [pd.read_csv(study / "out" / name / "predictions.csv") for name in names]
    assert all(table[["path", "fold"]].equals(tables[0][["path", "fold"]]) for table in tables)
    pairs = pd.read_csv(study / "out/tables/differences.csv").iloc[:, 0]
    assert pairs.str.startswith("orbital-cnn-clinical − clinical").any()
    odds = pd.read_csv(study / "out/clinical/tables/odds-ratios.csv").set_index("Covariate")
    assert odds["Odds ratio"]["Marker (U/l), per unit"] > 1.05


def test_internal_and_external_results_stand_in_one_table(study):
    table = pd.read_csv(study / "out/tables/comparison.csv")
    tested = table.Correct.str.split(" of ").str[1].astype(int).groupby(table["Test set"]).agg(list)
    assert tested.to_dict() == {"internal": [48] * 3, "external (Hospital=C)": [16] * 3}


def test_the_held_out_patients_change_no_weight(study):
    table = write_table("data")
    held_out = table.Hospital == "C"
    for number, path in enumerate(table.path[held_out]):
        save(
            np.dstack([slice_of(90_000 + number, "tumor")] * 3) // np.uint8([1, 2, 3]),
            f"data/{path}",
        )
    table.loc[held_out, ["label", "Marker (U/l)", "Gender"]] = "tumor", 9000, "other"
    table[:-4].to_csv("data/labels.csv", index=False)
    assert run("train", *tiny("data", 8), *OPTIONS, *COVARIATES) == 0
    saved = Path("out/orbital-cnn-clinical/model/data/classifier")
    for file in ("top-1.safetensors", "top-2.safetensors"):
        assert (saved / file).read_bytes() == (study / saved / file).read_bytes()
    ours, theirs = (json.loads((f / saved / "model.json").read_text()) for f in (Path(), study))
    assert (ours["members"], ours["scope"]) == (theirs["members"], theirs["scope"])
    assert set(pd.read_csv("out/orbital-cnn-external/predictions.csv").label) == {"tumor"}


def test_nothing_that_is_held_out_is_also_trained_on():
    table = write_table("data").assign(Date="03.02.2019")
    table.loc[table.Hospital == "C", "Date"] = "14.06.2021"
    table.loc[0, "Date"] = "01.01.2021"  # a later visit of the first patient
    shutil.copy("data/02/0.png", "data/31/1.png")
    table.to_csv("data/labels.csv", sep=";", index=False)
    options = ["--model", "orbital-cnn", "--folds", 1, "--hold-out", "date=2021..", "--out", "out"]
    assert run("train", *tiny("data", 1), *options) == 0
    trained = {path[:2] for path in pd.read_csv("out/orbital-cnn/split.csv").path}
    tested = pd.read_csv("out/orbital-cnn-external/predictions.csv").path
    assert trained == {f"{number:02}" for number in range(1, 24)}
    assert {path[:2] for path in tested} == {"00", *map(str, range(24, 31))}
    page = Path("out/report.html").read_text()
    assert "share a picture with the training data" in page
    assert "14.06" not in page


def test_the_combined_model_gives_the_runs_answers_everywhere(study):
    model = study / "out/orbital-cnn-clinical"
    expected = pd.read_csv(study / "out/orbital-cnn-clinical-external/predictions.csv")[:4]
    table = pd.read_csv(study / "data/labels.csv").set_index("path").loc[expected.path]
    for path, patient in table.patient.items():
        Path("new", patient).mkdir(parents=True, exist_ok=True)
        shutil.copy(study / "data" / path, Path("new", patient))
    table.to_excel("new.xlsx")
    found = tumorlab.predict(model, "new", labels="new.xlsx")
    np.testing.assert_allclose(found.p_tumor, expected.p_tumor, atol=1e-5)

    marker, sex = table[["Marker (U/l)", "Gender"]].iloc[0]
    first = tumorlab.predict(model, found.path[0], covariates=f"marker (u/l)={marker},Sex={sex}")
    assert first.p_tumor[0] == pytest.approx(expected.p_tumor[0], abs=1e-5)

    upload = {"image": [Path(found.path[0]).read_bytes()], "marker_u_l": marker, "sex": sex}
    served = mlflow.pyfunc.load_model(str(model / "model")).predict(pd.DataFrame(upload))
    assert served.p_tumor[0] == pytest.approx(expected.p_tumor[0], abs=1e-5)

    table.rename(lambda path: study / "data" / path).rename_axis("path").to_csv("outside.csv")
    outside = tumorlab.evaluate(model, "outside.csv").best.predictions
    np.testing.assert_allclose(outside.p_tumor, expected.p_tumor, atol=1e-5)


def test_the_combined_model_gives_no_class_without_its_covariates(study):
    model = study / "out/orbital-cnn-clinical"
    for name in ("P01", "P02", "P03", "P04"):
        save(slice_of(70_000, "tumor"), f"new/{name}/0.png")
    Path("new.csv").write_text("Patient,Marker (U/l),Sex\nP01,40,m\nP02,,f\nP03,40,2\n")
    found = tumorlab.predict(model, "new", labels="new.csv")
    assert found.predicted.notna().tolist() == [True, True, False, False]
    assert "(female, male)" in found.note[2] and "also needs" in found.note[3]
    for options, cause in [
        ({}, "also needs Marker"),
        ({"covariates": "gender=f"}, "describes one patient"),
        ({"covariates": "weight=70"}, "knows no 'weight'"),
        ({"covariates": {"marker_u_l": "4 mg"}}, "given in mg"),
    ]:
        with pytest.raises(tumorlab.InputError, match=cause):
            tumorlab.predict(model, "new", **options)


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("--covariates=height", "has no column 'height'"),
        ("--covariates=label", "holds the labels"),
        ("--covariates=Surname", "too many"),
        ("--covariates=Size", ">50"),
        ("--hold-out=patient=PLANTED-03", "the IDs"),
        ("--hold-out=Hospital=D", "It holds: A & B, C"),
        ("--hold-out=Hospital=A & B,C", "nobody to train on"),
        ("--hold-out=Hospital", "such as site=B,C"),
    ],
)
def test_a_column_that_cannot_serve_is_refused_before_training(option, cause, capsys):
    table = write_table("data")
    sizes = table.index.astype(str).where(table.index > 0, ">50")
    table.assign(Surname=table.patient, Size=sizes).to_csv("data/labels.csv", index=False)
    assert run("train", *tiny("data"), "--model", "orbital-cnn", option) == 2
    assert cause in capsys.readouterr().err
    assert not Path("mlflow.db").exists()


def test_the_audit_of_a_study_leaves_its_held_out_patients_aside():
    write_table("data")
    assert len(audited("data", "--set", "hold_out=site=c")) == 2 * (PATIENTS - HELD_OUT)


def test_table_1_has_the_users_headers_and_follows_from_their_table(study):
    table = pd.read_csv(study / "out/tables/table1.csv").set_index(["Characteristic", "Value"])
    patients = pd.read_csv(study / "data/labels.csv").drop_duplicates("patient")
    healthy = patients.query("Hospital != 'C' and label == 'normal'")
    low, median, high = healthy["Marker (U/l)"].quantile([0.25, 0.5, 0.75])
    column = table["Internal: normal"]
    assert column["Patients", "n"] == "12"
    assert column["Marker (U/l)", "median (IQR)"] == f"{median:g} ({low:g}–{high:g})"
    assert column["Marker (U/l)", "missing"] == "1 (8%)"
    assert column["Gender", "female"].startswith(f"{(healthy.Gender != 'M').sum()} (")
    assert table["External: All"]["Hospital", "C"] == "8 (100%)"


def test_the_report_opens_with_patients_and_its_errors_lead_to_their_files(study):
    page = (study / "out/report.html").read_text()
    counts = metrics_of(study / "out/orbital-cnn")["patient_level"]
    opening = page[page.index("What was found") : page.index("<h2>Caveats")]
    assert "In 24 patients" in opening and "In 8 held-out patients" in opening
    assert f"missed {counts['fn']}, with {counts['fp']} false alarm" in opening
    errors = pd.read_csv(study / "out/orbital-cnn/errors.csv").drop_duplicates("patient")
    assert re.findall(r"<code>(x\w{8})</code>", page) == errors.code[:8].tolist() != []
    assert all((study / "data" / path).is_file() for path in errors.path)
    assert "PLANTED" not in page
    assert "--hold-out Hospital=C" in page
    assert "among the study's limitations" not in page
    for words in ("Wilson 1927", "Holm 1979", "logistic regression on Marker", "prevalence of 5%"):
        assert words in page


def test_the_papers_files_are_there(study):
    for name in ("roc", "calibration", "decision"):
        assert "clinical-external" in (study / f"out/figures/{name}.svg").read_text()
        assert (study / f"out/figures/{name}.pdf").read_bytes().startswith(b"%PDF")
    items = pd.read_csv(study / "out/checklist.csv", dtype=str).set_index(["Guideline", "Item"])
    assert items.loc["CLAIM 2024"].index.tolist() == list(map(str, range(1, 45)))
    assert len(items.loc["TRIPOD+AI"]) == 52
    assert items.Status["CLAIM 2024"][["20", "33", "44"]].tolist() == [
        *("met", "partly met", "author only")
    ]


def test_a_run_without_an_external_test_says_so_in_its_checklist(trained):
    items = pd.read_csv(trained / "out/checklist.csv", dtype=str).set_index(["Guideline", "Item"])
    assert items.Status["CLAIM 2024", "33"] == "not met"


@pytest.mark.slow
def test_the_latex_compiles_and_fits_the_page(study, trained):
    if not shutil.which("pdflatex"):
        pytest.skip("needs pdflatex")
    files = [file for folder in (study, trained) for file in (folder / "out").rglob("*.tex")]
    tables = "".join(rf"\input{{{file}}}\clearpage " for file in files)
    Path("paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{tables}\end{{document}}"
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.run(command, capture_output=True, errors="replace")
    assert log.returncode == 0, log.stdout[-2000:]
    assert max(map(float, re.findall(r"Overfull .hbox .([\d.]+)pt", log.stdout)), default=0) < 5


@pytest.mark.slow
def test_the_pages_fit_a_phone_and_the_report_prints_unfolded(study):
    assert run("audit", "--data", study / "data", "--out", "audit") == 0
    with chromium() as browser:
        browser.get(Path("audit/audit.html").absolute().as_uri())
        assert not overflows_a_phone(browser)
        browser.get((study / "out/report.html").as_uri())
        assert "Wilson" not in browser.find_element("tag name", "body").text
        assert base64.b64decode(browser.print_page()).count(b"/Type /Page\n") > 8
        assert not overflows_a_phone(browser)
