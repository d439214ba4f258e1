import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from tests.running import slice_of
from tumorlab.common import cache
from tumorlab.common.workspace import Workspace
from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import Outputs, case_logits, weights_of
from tumorlab.settings.loading import load_settings
from tumorlab.training.fit import fit, stratified_order
from tumorlab.training.task import Cases, Task
from tumorlab.training.trainer import Batch, trainer_for

CLASSES = ("normal", "tumor")
TABLE = pd.DataFrame({"slot": range(28), "variant": 0, "label": CLASSES * 14})
TABLE = TABLE.assign(group=TABLE.slot.astype(str), slices=1, lesion_slot=-1)
POOL = SimpleNamespace(contents=TABLE.group.to_numpy(str), mask_contents=np.array([], str))
IMAGES = np.stack([slice_of(row.slot, row.label)[8:-8, 8:-8, None] for row in TABLE.itertuples()])


def task_of(model="orbital-cnn", **changes):
    settings = load_settings("brain", {"epochs": 4, "batch_size": 8, "dropout": 0.3} | changes)
    rows = Cases.of(TABLE[:22], POOL, CLASSES), Cases.of(TABLE[22:], POOL, CLASSES)
    blueprint = Blueprint(model, 2, 96, 1, 0, "float32")
    return Task(blueprint, settings.training, settings.augmentation, 0, 1, IMAGES, *rows)


def same(first, second):
    losses = [[epoch["loss"] for epoch in each.history] for each in (first, second)]
    weights = (np.array_equal(value, second.weights[name]) for name, value in first.weights.items())
    return losses[0] == losses[1] and all(weights)


def test_sharded_steps_are_those_of_stock_keras():
    trainer = trainer_for(task_of().blueprint)
    trainer.start(np.random.default_rng(0), 0.001, 1e-7)
    start, layers = weights_of(trainer.network.top), keras.layers
    stock = keras.Sequential([keras.Input((96, 96, 1)), layers.Rescaling(1 / 255)])
    for filters in (32, 64, 128, 64, 32):
        stock.add(layers.Conv2D(filters, 3, activation="relu"))
        stock.add(layers.MaxPooling2D())
    stock.add(layers.Flatten())
    for units, activation in ((128, "relu"), (64, "relu"), (1, "sigmoid")):
        stock.add(layers.Dense(units, activation))
    stock.set_weights(list(start.values()))
    stock.compile(keras.optimizers.Adam(0.001), "binary_crossentropy")

    images, labels = IMAGES[:7], np.arange(7, dtype=np.int32) % 2
    factors, weights = np.ones((7, 32), "f"), np.full(7, 1 / 7, "f")
    for _ in range(3):
        trainer.step(
            Batch(
                images,
                factors,
                np.arange(7, dtype=np.int32),
                labels,
                weights,
            )
        )
        stock.train_on_batch(images, labels)
    ours = weights_of(trainer.network.top).values()
    for before, after, expected in zip(start.values(), ours, stock.get_weights(), strict=True):
        assert np.abs(after - expected).mean() < 0.01 * np.abs(expected - before).mean()


def test_the_same_seed_gives_the_same_fit_whatever_ran_before():
    first, other, again = (fit(task_of(seed=seed)) for seed in (1, 2, 1))
    assert same(first, again)
    assert not same(first, other)


def test_an_interrupted_fit_goes_on_to_the_same_result(tmp_path):
    task, heard = replace(task_of(), checkpoints=tmp_path), []

    def interrupt(history):
        if len(history) == 3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(task, interrupt)
    whole = fit(task_of())
    assert same(fit(task, lambda history: heard.append(len(history))), whole)
    assert heard == [3, 4]
    task.checkpoint.write_bytes(task.checkpoint.read_bytes()[:-100])
    assert same(fit(task), whole)


def test_the_best_epoch_is_kept_and_patience_ends_the_fit():
    fitted = fit(task_of(epochs=60, patience=2, learning_rate=0.01))
    losses = [epoch["validation_loss"] for epoch in fitted.history]
    assert fitted.kept_epoch == np.argmin(losses) + 1 == len(losses) - 2
    kept = fitted.validation_probabilities[np.arange(6), np.arange(6) % 2]
    assert -np.log(kept).mean() == pytest.approx(min(losses), abs=1e-5)


def test_a_warm_damaged_or_deleted_cache_changes_no_result():
    task = task_of("resnet50", epochs=2)
    cold, warm = fit(task), fit(task)
    assert [each.history[0]["cached_images"] for each in (cold, warm)] == [0, 22]
    assert same(cold, warm)
    assert fit(task_of("resnet50", epochs=1, rotate_degrees=5)).history[0]["cached_images"] == 0

    folder = Workspace.find().local("features")
    for offset in (60_000, 0):
        cache._store(folder).close()
        cache._store.cache_clear()
        with (folder / "cache.db").open("r+b") as file:
            file.seek(offset)
            file.write(b"damage" * 500)
        assert same(cold, fit(task))
    shutil.rmtree(folder)
    assert same(cold, fit(task))


def test_balanced_rows_weigh_classes_and_then_patients_alike():
    table = TABLE[:6].assign(label=["normal"] + ["tumor"] * 5, group=list("abbbbc"))
    weights = pd.Series(Cases.of(table, POOL, CLASSES, balanced=True).weights)
    assert weights.groupby(table.group).sum().tolist() == pytest.approx([3, 1.5, 1.5])


def test_every_batch_has_its_share_of_each_class():
    labels = np.repeat([0, 1], [40, 120])
    order = stratified_order(labels, np.random.default_rng(0))
    assert sorted(order) == list(range(160))
    assert np.abs(labels[order].reshape(5, 32).sum(axis=1) - 24).max() <= 1


def test_a_large_network_that_skips_checkpoints_still_keeps_its_result(tmp_path):
    task = replace(task_of("brain-cnn", epochs=2), checkpoints=tmp_path)
    first = fit(task)
    assert same(first, fit(task, lambda history: pytest.fail("it trained again")))


def test_a_task_keeps_the_identity_by_which_stored_studies_are_found(monkeypatch):
    monkeypatch.setattr("tumorlab.models.precision._has_bfloat16", lambda: False)
    assert task_of(views=None).identity == "525871888e5c5fe5597a"


def test_a_case_of_one_has_exactly_its_slices_logits_and_a_larger_one_a_soft_maximum():
    logits = np.array([[0, -3.7], [0, 9], [0, -9], [0, -9], [0, 80.1]], np.float32)
    outputs, owners = (
        Outputs(logits, None, np.zeros((5, 1), "f"), np.zeros((5, 0, 2))),
        [0, 1, 1, 1, 2],
    )
    pooled = case_logits(outputs, owners).numpy()
    np.testing.assert_array_equal(pooled[[0, 2]], logits[[0, 4]])
    assert pooled[1] == pytest.approx([0, 9 - np.log(3)], abs=1e-5)

    peaks = np.array([[1, 3], [8, 0], [6, 5], [2, 1], [-4, -2]], "f")[..., None] * np.float32(
        [0, 1]
    )
    mixed = case_logits(outputs._replace(peaks=peaks), owners).numpy()
    assert 2 * mixed[:, 1] - pooled[:, 1] == pytest.approx([2, 7, -3], abs=1e-4)


def test_shards_keep_cases_whole_and_give_the_whole_batchs_step():
    owners = np.array([0, 1, 1, 1, 2, 2, 3], np.int32)
    by_slice = IMAGES[:7], np.ones((7, 32), "f"), owners
    batch = Batch(*by_slice, np.array([0, 1, 1, 0], np.int32), np.full(4, 0.25, "f"))
    assert [shard.owners.tolist() for shard in batch.shards(2)] == [[0, 1, 1, 1], [0, 0, 1]]
    trainer = trainer_for(task_of().blueprint)
    trainer.start(np.random.default_rng(0), 0.001, 1e-7)
    whole = trainer.network.probabilities(IMAGES[:7], owners)
    np.testing.assert_allclose(trainer.step(batch), whole, atol=1e-5)
