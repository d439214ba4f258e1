import base64
import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import requests

import tumorlab
from tests import own_models
from tests.own_models import SMALL
from tests.running import run, succeed, tiny
from tests.servers import free_port, serving
from tests.training.test_fit import IMAGES, same, task_of
from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.own import read_own
from tumorlab.models.own_network import from_function
from tumorlab.training.fit import fit
from tumorlab.training.trainer import Batch, trainer_for

LIKE_FIT = """
import keras
from keras import layers


def build(input_shape, classes):
    return keras.Sequential([
        keras.Input(input_shape),
        layers.Conv2D(4, 5, strides=3, trainable=False),
        layers.BatchNormalization(trainable=False),
        layers.Conv2D(4, 3, use_bias=False, kernel_regularizer=keras.regularizers.L2(0.5)),
        layers.BatchNormalization(momentum=0.5),
        layers.GlobalAveragePooling2D(),
        layers.Dropout(0.4, seed=1),
        layers.Dense(5, activity_regularizer="l1", kernel_constraint="unit_norm"),
        layers.Dense(classes),
    ])
"""


def blueprint_of(text):
    Path("mine.py").write_text(text)
    return Blueprint("mine", 2, 96, 1, 0, "float32", read_own("mine.py:build"))


def trained_on(cohort, text, **options):
    Path("mine.py").write_text(text)
    options = {"model": "mine.py:build", "epochs": 2, "folds": 1} | options
    return tumorlab.train(cohort, settings={"size": 96, "batch_size": 8}, **options)


def test_steps_are_those_of_model_fit():
    trainer = trainer_for(blueprint := blueprint_of(LIKE_FIT))
    trainer.start(np.random.default_rng(0), 0.01, 1e-7)
    stock = from_function(blueprint, seed=0)
    stock.set_weights(start := trainer.network.own.get_weights())
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    stock.compile(keras.optimizers.Adam(0.01), loss, jit_compile=False)
    owners = np.arange(12, dtype=np.int32)
    nothing = np.zeros((12, 0), "f")
    for _ in range(4):
        trainer.step(Batch(IMAGES[:12], nothing, owners, owners % 2, np.full(12, 1 / 12, "f")))
    stock.fit(IMAGES[:12] / 255, owners % 2, batch_size=12, epochs=4, shuffle=False, verbose=0)
    ours = trainer.network.own.get_weights()
    for found, expected in zip(ours, stock.get_weights(), strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4)
    moved = [not np.array_equal(before, after) for before, after in zip(start, ours, strict=True)]
    assert moved == [False] * 6 + [True] * 9


def test_a_fit_depends_on_its_seed_alone_and_resumes_exactly(tmp_path):
    blueprint = blueprint_of(SMALL)
    first, other = (fit(replace(task_of(seed=seed), blueprint=blueprint)) for seed in (1, 2))
    task = replace(task_of(seed=1), blueprint=blueprint, checkpoints=tmp_path)

    def interrupt(history):
        if len(history) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(task, interrupt)
    assert same(first, fit(task))
    assert not same(first, other)


@pytest.mark.parametrize("text", [SMALL, own_models.EFFICIENTNET], ids=["small", "efficientnet"])
@pytest.mark.slow
def test_from_train_to_predict_and_the_server_without_the_file(text, cohort):
    result = trained_on(cohort, text, out="out", epochs=2 if text is SMALL else 1).results["mine"]
    Path("mine.py").unlink()
    assert not list(Path("out/mine/model/data").rglob("*.py"))
    assert Path("out/mine/figures/errors.png").exists() or result.metrics["accuracy"] == 1
    files = [cohort / path for path in result.predictions.path]
    succeed("tumorlab", "predict", "out/mine", *files, "--explain", "--out", "p")
    found = pd.read_csv("p/predictions.csv").set_index("path").p_tumor[list(map(str, files))]
    np.testing.assert_allclose(found, result.predictions.p_tumor, atol=1e-4)

    port = free_port()
    body = {"dataframe_records": [{"image": base64.b64encode(files[0].read_bytes()).decode()}]}
    options = ["--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    with serving(port, "mlflow", "models", "serve", "-m", result.model, *options):
        answer = requests.post(f"http://127.0.0.1:{port}/invocations", json=body, timeout=120)
    assert answer.json()["predictions"][0]["p_tumor"] == pytest.approx(found.iloc[0], abs=1e-4)


@pytest.mark.parametrize("name", ["OWN_LAYER", "LAMBDA", "SUBCLASS"])
def test_code_of_its_own_travels_with_the_model(name, cohort):
    Path("parts.py").write_text(own_models.GAIN)
    result = trained_on(cohort, getattr(own_models, name)).best
    for file in Path().glob("*.py"):
        file.unlink()
    files = sorted(cohort / path for path in result.predictions.path)
    found = tumorlab.predict(result.model, files, explain=True)
    expected = result.predictions.sort_values("path").p_tumor
    np.testing.assert_allclose(found.p_tumor, expected, atol=1e-4)


def test_a_saved_description_cannot_run_code(cohort, capsys):
    saved = shutil.copytree(trained_on(cohort, SMALL).best.model, Path("model"))
    file = saved / "data/classifier/model.json"
    description = json.loads(file.read_text())
    with_lambda = from_function(blueprint_of(own_models.LAMBDA), seed=0)
    description["own"]["config"] = json.dumps(keras.saving.serialize_keras_object(with_lambda))
    file.write_text(json.dumps(description))
    assert run("predict", saved, cohort) == 2
    assert "damaged" in capsys.readouterr().err


@pytest.mark.slow
def test_an_edit_is_never_served_from_a_cache(cohort):
    Path("parts.py").write_text(own_models.GAIN)
    Path("mine.py").write_text(own_models.OWN_LAYER)
    options = {"model": "mine.py:build", "epochs": 1, "settings": {"size": 96, "inner_folds": 1}}
    answers = []
    for gain in ("self.gain", "self.gain * 0"):
        Path("parts.py").write_text(own_models.GAIN.replace("x * self.gain", f"x * {gain}"))
        results = tumorlab.tune("train", cohort, trials=1, **options).results
        answers.append([each.predictions.p_tumor.nunique() for each in results.values()])
    assert min(answers[0]) > 1
    assert answers[1] == [1, 1]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("    return", "    1 / 0\n    return", "raised ZeroDivisionError in line 7 of mine.py"),
        ("Dense(classes)", "Dense(1)", "gives the shape (images, 1), and must give (images, 2)"),
        ("Dense(classes)", "Dense(classes, 'softmax')", "ends in a softmax or sigmoid"),
        ("Dense(classes),", "Dense(classes), layers.Lambda(keras.ops.sigmoid),", "or sigmoid"),
        ("keras.Input(input_shape)", "keras.Input((32, 32, 3))", "given the shape (96, 96, 1)"),
        ("return keras.Sequential(", "return (", "returned list, not a keras.Model"),
        ("def build", "def make", "has no function build"),
    ],
)
def test_a_model_that_breaks_the_rule_is_refused_before_any_training(
    old, new, cause, cohort, capsys
):
    Path("mine.py").write_text(SMALL.replace(old, new))
    assert run("train", *tiny(cohort), "--model", "orbital-cnn,mine.py:build") == 2
    message = capsys.readouterr().err
    assert all(words in message for words in ("mine.py:build", cause, "one logit a class"))
    assert not Path("mlflow.db").exists()
