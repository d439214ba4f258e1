import errno
import shutil
import warnings
from pathlib import Path

import openpyxl
import pytest

from tests.promises.helpers import CNN, audited, draw, result, train
from tests.running import run, runs_in, store_of, tiny


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_table_as_excel_saves_it(encoding):
    rows = draw("Größe-{patient}.png", slices=1)
    rows.assign(patient="Müller" + rows.patient.astype(str)).to_csv(
        "data/labels.csv", sep="\t", encoding=encoding
    )
    assert "Müller3" in set(audited().patient)


def test_a_sheet_that_is_not_read_is_named(capsys):
    rows, book = draw("{patient}.png", slices=1), openpyxl.Workbook()
    for row in [list(rows), *rows.to_numpy().tolist()]:
        book.active.append(row)
    book.create_sheet("Controls").append(["Datei", "Befund"])
    book.save("data/labels.xlsx")
    audited()
    assert "'Controls'" in capsys.readouterr().out


def test_settings_laid_out_like_params_yaml(cohort):
    Path("mine.yaml").write_text(
        "defaults: {training: {dropout: 0.1, seed: 3}}\n"
        "train: {training: {dropout: 0.3, epochs: 9}}\n"
        "brain: {training: {dropout: 0.4}}\n"
        "augmentation: {flip: false}\n"
    )
    train(cohort, "--settings", "mine.yaml")
    used = result("out/orbital-cnn")["about"]["settings"]
    keys = ("training.dropout", "training.seed", "training.epochs", "augmentation.flip")
    assert [used[key] for key in keys] == [0.3, 3, 1, False]


def test_an_experiment_named_in_the_environment(cohort, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "mine")
    train(cohort)
    client = store_of(Path.cwd())
    assert {client.get_experiment(each.info.experiment_id).name for each in runs_in(client)} == {
        "mine"
    }


@pytest.mark.slow
def test_a_study_in_a_workspace_whose_path_looks_encoded(cohort, tmp_path, monkeypatch):
    workspace = tmp_path / "my%20study"
    workspace.mkdir()
    monkeypatch.chdir(workspace)
    assert run("tune", "train", *tiny(cohort, 1), *CNN, "--trials", "1") == 0
    assert run("report") == 0
    assert list(tmp_path.iterdir()) == [workspace]


def test_a_full_disk_while_saving_the_model_is_named(cohort, monkeypatch, capsys):
    copy = shutil.copyfile

    def fill_up(source, target, **options):
        if str(target).endswith("classifier.py"):
            raise OSError(errno.ENOSPC, "No space left on device")
        return copy(source, target, **options)

    monkeypatch.setattr(shutil, "copyfile", fill_up)
    assert run("train", *tiny(cohort, 1), *CNN) == 1
    assert "disk full" in capsys.readouterr().err


def test_very_many_wrong_paths_get_a_short_message(capsys):
    Path("t.csv").write_text("path,label\n" + "".join(f"gone/{n}.png,no\n" for n in range(30_000)))
    assert run("audit", "--data", "t.csv") == 2
    assert 5 < len(capsys.readouterr().err.splitlines()) < 60


def test_class_names_in_any_script_raise_no_font_warning():
    draw(
        lambda label, patient, slice: (
            f"{'肿瘤' if label == 'tumor' else '正常'}/P{patient}/{slice}.png"
        )
    )
    with warnings.catch_warnings(record=True, action="always") as raised:
        train("data", "--positive", "肿瘤")
    assert not [each for each in raised if "font" in str(each.message)]
