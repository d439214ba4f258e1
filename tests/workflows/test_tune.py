import json
import re
import shutil
from pathlib import Path

import optuna
import pandas as pd
import pytest
from PIL import Image

from tests.running import run, runs_in, slice_of, store_of, tiny, write_cohort
from tumorlab.settings.loading import load_settings, read_yaml
from tumorlab.tuning.trial import _behind

STORAGE = "sqlite:///optuna.db"


def tune(data, *more, trials=4):
    options = ["--model", "orbital-cnn", "--trials", trials, "--out", "out", *more]
    assert run("tune", "train", *tiny(data, 3), *options) == 0
    return pd.read_csv(next(Path("out/studies").glob("*/trials.csv")))


@pytest.mark.slow
def test_a_study_builds_on_its_reproduction_resumes_and_never_mixes(cohort):
    first = tune(cohort)
    assert first.loc[0, ["learning_rate", "dropout", "epochs"]].tolist() == [0.001, 0.2, 3]
    best = first.query("ending == 'complete'").objective.idxmin()
    settings = load_settings("train", read_yaml(Path("out/studies/orbital-cnn/best.yaml")))
    assert settings.training.learning_rate == pytest.approx(first.learning_rate[best])
    plots = {file.stem for file in Path("out/studies/orbital-cnn").glob("*.png")}
    assert plots == {"history", "importance", "parallel-coordinates", "contour"}
    difference = pd.read_csv("out/tables/differences.csv").iloc[0, 0]
    assert difference.startswith("orbital-cnn-tuned − orbital-cnn")

    more = tune(cohort, trials=6)
    assert more[:4].equals(first)
    assert more.learning_rate.nunique() == 6
    runs = runs_in(store_of(Path.cwd()))
    assert {each.info.status for each in runs} == {"FINISHED"}
    parent = next(each for each in runs if each.info.run_name.startswith("tune"))
    trials = [each for each in runs if "trial" in each.data.params]
    assert [each.data.tags["mlflow.parentRunId"] for each in trials] == [parent.info.run_id] * 6
    (reproduction,) = [
        each
        for each in runs
        if each.info.run_name.split()[-1] == "orbital-cnn" and "model" in each.data.params
    ]
    assert parent.data.tags["tumorlab.reproduction_runs"] == reproduction.info.run_id
    best = more.query("ending == 'complete'").objective.idxmin()
    assert parent.data.metrics["best_trial"] == int(parent.data.tags["tumorlab.best_trial"]) == best
    assert parent.data.metrics["best_learning_rate"] == pytest.approx(more.learning_rate[best])
    assert [r.data.params["trial"] for r in trials if "(best)" in r.info.run_name] == [str(best)]
    assert pd.read_csv("out/tables/studies.csv")["Best trial"][0] == best
    assert re.search("Tuning (helped|harmed|did not)", Path("out/report.html").read_text())
    names = [model.name for model in store_of(Path.cwd()).search_registered_models()]
    assert all("tuned" in name for name in names)

    tune(cohort, "--set", "space={batch_size: [4, 8]}", trials=1)
    assert len(optuna.get_all_study_names(STORAGE)) == 2


@pytest.mark.slow
def test_changing_the_test_images_changes_no_trial(tmp_path):
    write_cohort(tmp_path / "data/Training")
    tested = write_cohort(tmp_path / "data/Testing", patients=4, first=50)
    outcomes = []
    for _ in range(2):
        trials = tune("data", "--set", "inner_folds=1", trials=8).drop(
            columns=["seconds", "memory_mb"]
        )
        outcomes.append(
            (trials, json.loads(Path("out/orbital-cnn-tuned/metrics.json").read_text()))
        )
        for number, file in enumerate(tested.rglob("*.png")):
            Image.fromarray(slice_of(70_000 + number, "normal")).save(file)
        Path("optuna.db").unlink()
        shutil.rmtree(".tumorlab/pools")
    assert outcomes[0][0].equals(outcomes[1][0])
    assert outcomes[0][1]["brier"] != outcomes[1][1]["brier"]


@pytest.mark.slow
def test_each_fold_has_a_study_and_a_dead_trial_ends_at_once(cohort):
    trials = tune(
        cohort, "--folds", "2", "--set", "inner_folds=1 space={learning_rate: [1.0]}", trials=3
    )
    assert len(optuna.get_all_study_names(STORAGE)) == 2
    dead = trials[trials.learning_rate == 1]
    assert set(dead.ending) == {"collapsed"}
    assert dead.epochs_trained.max() < 3


def test_a_trial_is_pruned_behind_the_median_of_its_rivals_at_that_epoch():
    rivals = [{1: 0.9, 2: 0.5}, {1: 0.9, 2: 0.8, 3: 0.6, 4: 0.1}, {1: 0.9, 2: 0.9, 3: 0.7}]
    assert [_behind(3, loss, rivals) for loss in (0.59, 0.61)] == [False, True]
    assert not _behind(1, 5.0, rivals)
