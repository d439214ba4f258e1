import shutil
import signal
from pathlib import Path

import pandas as pd
import pytest

from tests.exports import write_export
from tests.promises.helpers import CNN, contents, draw, first_model, table, train
from tests.running import run, start, tiny, wait_for, write_cohort


@pytest.fixture
def out(trained):
    return shutil.copytree(trained / "out", Path("out"))


def test_an_audit_never_replaces_the_table_that_it_reads(capsys):
    draw("{patient}-{slice}.png", root=".").to_csv("labels.csv", index=False)
    shutil.copy("labels.csv", "cohort.csv")
    before = contents(".")
    assert run("audit", "--data", "cohort.csv", "--out", ".") == 2
    assert contents(".") == before

    Path("cohort.csv").unlink()
    assert run("audit", "--data", "labels.csv", "--out", ".") == 0
    assert run("audit", "--data", "cohort.csv", "--out", ".") == 2
    assert "cohort.csv is an input" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "own"),
    [
        ("predict out/resnet50 {cohort}", "patients.csv"),
        ("train --data {cohort} --model orbital-cnn --quick", "report.html"),
        ("train --data {cohort} --model orbital-cnn --quick", "tables"),
        ("report out", "tables/comparison.csv"),
        ("audit --data {cohort}", "audit.html"),
    ],
)
def test_a_users_file_is_never_replaced(out, cohort, command, own, capsys):
    Path(own).parent.mkdir(exist_ok=True)
    Path(own).write_text("mine")
    before = contents(".")
    assert run(*command.format(cohort=cohort).split(), "--out", ".") == 2
    assert own in capsys.readouterr().err
    assert contents(".") == before


def test_one_commands_files_are_not_anothers_to_replace(out, cohort):
    outside = write_cohort(Path("outside"), patients=4, first=50)
    before = contents(".")
    for place in ("out/resnet50", "out/resnet50/model", outside):
        assert run("predict", "out/resnet50", outside, "--out", place) == 2
        assert run("evaluate", "out/resnet50", "--data", outside, "--out", place) == 2
    assert run("report", "out", "--out", "out") == 2
    assert contents(".") == before


def test_a_repeat_replaces_its_own_files_and_keeps_the_users(cohort):
    train(cohort, "--folds", "2")
    notes = [
        Path("out/orbital-cnn", name) for name in ("notes.txt", "model/notes.txt", "tables/x.csv")
    ]
    for file in notes:
        file.write_text("mine")
    train(cohort)
    assert [file.read_text() for file in notes] == ["mine"] * 3
    assert [file.name for file in Path("out").rglob("top-*")] == ["top-1.safetensors"]

    with Path("out/orbital-cnn/predictions.csv").open("a") as edited:
        edited.write("my remark")
    assert run("train", *tiny(cohort), *CNN, "--out", "out") == 2


def test_a_preview_replaces_only_a_preview(cohort):
    first, second, third, *_ = sorted(shutil.copytree(cohort, Path("data")).rglob("*.png"))
    assert run("preview", first, "--out", "p.png") == run("preview", second, "--out", "p.png") == 0
    before = third.read_bytes()
    assert run("preview", first, "--out", third) == 2
    assert third.read_bytes() == before


@pytest.mark.parametrize("move", [shutil.move, shutil.copytree])
@pytest.mark.slow
def test_a_workspace_can_move(move, tmp_path, monkeypatch):
    first, second = tmp_path / "first", tmp_path / "second 100%20"
    export = write_export(first, patients=9, side=32)
    importing = ["import", "export", "--labels", "patients.csv", "--slices", "all", "--out", "c"]
    monkeypatch.chdir(first)
    assert run(*importing) == 0
    (series_table,) = first.glob(".tumorlab/imports/*/series.csv")
    series = pd.read_csv(series_table, dtype=str)
    series.loc[series.patient == max(export.labels), "include"] = "no"
    series.to_csv(series_table, index=False)
    assert run(*importing) == 0
    train("c")

    move(first, second)
    monkeypatch.chdir(second)
    left_behind = contents(first)
    assert run(*importing) == 0
    assert table("c/labels.csv").patient.nunique() == 8
    train("c", "--seed", "1")
    assert contents(first) == left_behind
    shutil.rmtree(first, ignore_errors=True)
    assert run("predict", f"models:/{first_model().name}/1", next(Path("c").rglob("*.gz"))) == 0
    assert run("report") == 0
    assert len(list(Path("report/tables").glob("comparison-*.csv"))) == 2
    assert sorted(tmp_path.iterdir()) == [second]


def test_an_import_without_its_key_replaces_nothing(tmp_path, capsys):
    write_export(tmp_path, side=32)
    importing = ["import", "export", "--labels", "patients.csv", "--out"]
    assert run(*importing, "cohort") == 0
    before, key = contents("cohort"), Path(".tumorlab/imports/pseudonyms.key")
    backup = key.read_bytes()
    shutil.rmtree(".tumorlab")
    assert run(*importing, "cohort") == 2
    assert "key that made the pseudonyms" in capsys.readouterr().err
    assert run(*importing, "another") == 0
    assert run(*importing, "cohort") == 2
    key.write_bytes(backup)
    assert run(*importing, "cohort") == 0
    assert contents("cohort") == before


@pytest.mark.slow
def test_a_training_outlives_any_number_of_others(cohort):
    training = start(
        "tumorlab", "train", *tiny(cohort, 40), *CNN, "--set", "keep=last patience=null"
    )
    wait_for(lambda: list(Path(".tumorlab/work").glob("*/*.safetensors")), training)
    training.send_signal(signal.SIGSTOP)
    # Each lays out its images, and then stops at a place for --out that it cannot use.
    Path("taken").touch()
    for size in range(97, 106):
        assert run("train", "--data", cohort, *CNN, "--set", f"size={size}", "--out", "taken") == 2
    training.send_signal(signal.SIGCONT)
    output = training.communicate(timeout=300)[0]
    assert training.returncode == 0, output
    assert len(list(Path(".tumorlab/pools").iterdir())) < 10
