from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from tests.heads import head
from tests.running import answers_on, run, tiny
from tests.scans import dice
from tumorlab.architectures import dinov2
from tumorlab.architectures.transformer import encode
from tumorlab.common.workspace import Workspace
from tumorlab.experiments.design import lay_out
from tumorlab.inference.saving import load_classifier
from tumorlab.inputs.prepared import prepare
from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.pretrained import LazyWeights, fetch
from tumorlab.models.registry import ARCHITECTURES, build_network
from tumorlab.results.result import CLASSIFIER, Result
from tumorlab.settings.loading import load_settings
from tumorlab.training.feed import Feed
from tumorlab.training.task import NO_LESION, UNKNOWN
from tumorlab.training.trainer import trainer_for

TEXTURES = {
    "solid": np.ones((24, 24)),
    "striped": np.indices((24, 24))[0] // 4 % 2,
    "hollow": np.pad(np.zeros((14, 14)), 5, constant_values=1),
}


def slice_and_mask(seed, kind):
    pixels, mask = head(seed, 112) // 2, np.zeros((112, 112), np.uint8)
    top, left = np.random.default_rng(seed).integers(25, 63, 2)
    pixels[top : top + 24, left : left + 24] = 180 + 75 * TEXTURES[kind]
    mask[top : top + 24, left : left + 24] = 255
    return pixels, mask


@pytest.fixture
def outlined(tmp_path):
    """Three kinds of lesion. Every seventh slice has no mask."""
    folder, rows = tmp_path / "cohort", []
    folder.mkdir()
    for number, kind in enumerate([*TEXTURES] * 14):
        pixels, mask = slice_and_mask(number, kind)
        Image.fromarray(pixels).save(folder / f"{number}.png")
        Image.fromarray(mask).save(folder / f"m{number}.png")
        rows.append([f"{number}.png", kind, number, f"m{number}.png" * bool(number % 7)])
    table = pd.DataFrame(rows, columns=["path", "label", "patient", "mask"])
    table.to_csv(folder / "labels.csv", index=False)
    return folder / "labels.csv"


def first_task(source, **changes):
    changes = {"source": str(source), "size": 96, "folds": 1, "epochs": 2} | changes
    design = lay_out(prepare(load_settings("train", changes), Workspace.find()))
    return design, design.tasks(design.arms[0], None)[0]


@pytest.mark.parametrize("channels", [1, 3])
def test_the_encoder_computes_what_transformers_does(channels):
    reference = np.load(Path(__file__).with_name("references.npz"))
    weights = LazyWeights(fetch(ARCHITECTURES["dinov2"].weights))
    pixels = keras.Input((224, 224, channels))
    encoder = keras.Model(pixels, encode(pixels, weights, grid=16, depth=12)[-1])
    tokens = encoder(reference["images"].reshape(2, 224, 224, 1).repeat(channels, -1)).numpy()
    first = tokens[:, 0] * weights["layernorm.weight"] + weights["layernorm.bias"]
    np.testing.assert_allclose(first, reference["dinov2"], atol=2e-4)


def test_train_learns_the_kinds_and_points_at_new_lesions_without_a_mask(outlined, tmp_path):
    assert run("train", *tiny(outlined, 20), "--folds", 2, "--out", "out") == 0
    result = Result.read(tmp_path / "out/dinov2")
    assert result.metrics["accuracy"] > 0.9
    outlines = result.metrics["outlines"]
    assert (outlines["lesions"], outlines["healthy"], outlines["dice"] > 0.7) == (36, 0, True)

    classifier = load_classifier(result.folder / "model" / CLASSIFIER)
    kinds = classifier.classes * 3
    slices, masks = zip(*map(slice_and_mask, range(100, 109), kinds, strict=True), strict=True)
    for mask, answer in zip(masks, answers_on(classifier, slices, explain=True), strict=True):
        assert mask.flat[answer.heat.argmax()]
        assert dice(answer.outline[0], mask > 0) > 0.7

    Image.fromarray(slices[0]).save("new.png")
    assert run("predict", "out/dinov2", "new.png", "--outline", "--out", "p") == 0
    (row,) = pd.read_csv("p/patients.csv").itertuples()
    assert dice(np.asarray(Image.open(Path("p", row.outline))) == 255, masks[0] > 0) > 0.7
    assert np.isnan(row.volume_ml)


def test_masks_of_the_tumours_alone_serve_to_find_them(outlined, tmp_path):
    table = pd.read_csv(outlined).assign(label="tumor")
    for row in table.index[::2]:
        Image.fromarray(head(row, 112) // 2).save(outlined.with_name(table.path[row]))
        table.loc[row, ["label", "mask"]] = "normal", ""
    table.to_csv(outlined, index=False)
    assert run("train", *tiny(outlined, 20), "--folds", 2, "--out", "out") == 0
    metrics = Result.read(tmp_path / "out/dinov2").metrics
    assert metrics["accuracy"] > 0.9
    assert metrics["localisation"]["share"] > 0.8
    assert (metrics["outlines"]["healthy"], metrics["outlines"]["false_outlines"]) == (21, 0)


def test_a_mask_follows_its_image_through_the_crop_and_every_view(outlined):
    _, task = first_task(outlined, shift=0.15, rotate_degrees=40, zoom=0.2, brightness=0)
    for each in (task, task.portable()):
        feed = Feed(each, trainer_for(each.blueprint).network)
        masked = np.flatnonzero(each.train.lesions >= 0)
        assert 0 < len(masked) < len(each.train)
        for view in range(3):
            lesions = feed.masks(each.train, masked, view) > 127
            bright = feed.pixels(each.train, masked, view) > 150
            assert min(map(dice, lesions, bright, strict=True)) > 0.88


def test_the_masks_of_test_images_change_no_task(outlined):
    design, task = first_task(outlined)
    for part, changes in (("test", False), ("validation", True), ("train", True)):
        rows = design.rows(design.arms[0], design.folds[0], part)
        for path in design.prepared.cohort.table.path[rows.row]:
            Image.fromarray(np.eye(112, dtype=np.uint8)).save(outlined.with_name(f"m{path}"))
        before, task = task, first_task(outlined)[1]
        assert (task.key != before.key) == changes


def test_a_case_without_a_mask_has_no_lesion_only_if_its_class_is_healthy(outlined):
    table = pd.read_csv(outlined).fillna("")
    for name, expected in (("normal", NO_LESION), ("wildtype", UNKNOWN)):
        table.assign(label=np.where(table["mask"] == "", name, "mutant")).to_csv(
            outlined, index=False
        )
        train = first_task(outlined, positive="mutant")[1].train
        assert set(train.lesions[train.labels == 0]) == {expected}
    # `negative` may answer a question about a tumour.
    table.assign(label=["negative", "positive"] * 21).to_csv(outlined, index=False)
    assert NO_LESION not in first_task(outlined)[1].train.lesions
    assert not first_task(outlined, masks=False)[1].blueprint.outlines


def test_a_head_of_format_1_keeps_its_locator():
    weights = build_network(Blueprint("dinov2", 3, 96, 1, 0, "int8"), pretrained=False).weights()
    assert {name.partition("/")[0] for name in weights} == {
        *("locator_hidden", "locator", "output", "context")
    }


def test_the_converted_trunk_is_the_keras_one_without_the_air():
    images = np.zeros((2, 96, 96, 1), np.uint8)
    images[0, 20:80, 20:80, 0] = head(0, 60)
    images[0, 38:60, 38:60] = 0  # a cyst
    blueprint = Blueprint("dinov2", 2, 96, 1, 0, "int8")
    weights = LazyWeights(fetch(ARCHITECTURES["dinov2"].weights))
    network = build_network(blueprint)
    ours, blank = network.embed(images)
    theirs = dinov2._trunk(blueprint, weights, 10)(images[:1]).numpy()[0]
    kept = ours.any(axis=-1)
    assert kept[4:6, 4:6].all() and not kept[0].any() and not blank.any()
    np.testing.assert_array_equal(kept, theirs.any(axis=-1))
    a, b = ours[kept].astype(float), theirs[kept].astype(float)
    cosines = (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
    assert cosines.mean() > 0.96
    np.testing.assert_array_equal(network.embed(images[::-1])[1], ours)
