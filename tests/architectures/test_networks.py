from pathlib import Path

import numpy as np
import pytest

from tests.running import succeed
from tumorlab.common.errors import InputError
from tumorlab.common.files import digest
from tumorlab.models.backend import keras, tf
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.pretrained import Source, fetch
from tumorlab.models.registry import build_network

BACKBONES = ["vgg16", "resnet50", "inception-v3"]


def network(model, classes=2, size=224, blocks=0):
    return build_network(Blueprint(model, classes, size, 1, blocks, "float32"))


def shapes(top, *kinds):
    return [layer.output.shape[1:] for layer in top.layers if isinstance(layer, kinds)]


def test_the_orbital_cnn_has_the_papers_fifteen_layers():
    top, layers = network("orbital-cnn").top, keras.layers
    sides = [222, 111, 109, 54, 52, 26, 24, 12, 10, 5]
    filters = np.repeat([32, 64, 128, 64, 32], 2)
    kinds = layers.Conv2D, layers.MaxPooling2D, layers.Flatten, layers.Multiply, layers.Dense
    maps = [(side, side, depth) for side, depth in zip(sides, filters, strict=True)]
    assert shapes(top, *kinds) == [*maps, (800,), (800,), (128,), (64,), (1,)]


def test_the_brain_cnn_has_eight_convolutions_and_a_softmax():
    top = network("brain-cnn").top
    widths = [(224, 16), *[(112, 32)] * 2, *[(56, 64)] * 2, *[(28, 128)] * 3]
    assert [shape[1:] for shape in shapes(top, keras.layers.Conv2D)] == widths
    assert shapes(top, keras.layers.Dense) == [(256,), (2,)]


@pytest.mark.parametrize("model", BACKBONES)
def test_backbones_compute_what_timm_does(model):
    reference = np.load(Path(__file__).with_name("references.npz"))
    features = network(model).embed(reference["images"].reshape(2, 224, 224, 1))
    np.testing.assert_allclose(features[:, 0, 0], reference[model], atol=2e-4)


@pytest.mark.parametrize("model", BACKBONES)
def test_a_trainable_block_starts_as_the_frozen_one_and_keeps_its_statistics(model):
    images = np.random.default_rng(0).integers(0, 256, (2, 96, 96, 1), np.uint8)
    expected = network(model, size=96).embed(images, whole_map=True)
    cut = network(model, size=96, blocks=1)
    np.testing.assert_allclose(cut.infer(tf.constant(cut.embed(images)))[1], expected, atol=2e-3)
    assert len(cut.top.trainable_variables) > 4
    assert not [each for each in cut.top.trainable_variables if "moving" in each.path]


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        ("dinov2", "06a6b4eb32fbb5d42388"),
        ("orbital-cnn", "cef87918de79389e89b6"),
        ("brain-cnn", "5cbb4580db598db331a5"),
        ("vgg16", "078883352a1bd3435f9b"),
        ("resnet50", "acfac1d546f26d91089d"),
        ("inception-v3", "29dab0e5410749f2f0e7"),
    ],
)
def test_weights_keep_the_names_and_shapes_that_saved_models_hold(model, expected):
    built = build_network(Blueprint(model, 2, 224, 1, 1, "float32"), pretrained=False)
    variables = [*built.top.variables, *(built.trunk.variables if built.trunk else [])]
    assert digest(sorted((each.path, list(each.shape)) for each in variables)) == expected


def test_missing_or_wrong_weights_are_an_error(tmp_path, monkeypatch):
    monkeypatch.setenv("TUMORLAB_WEIGHTS", str(tmp_path))
    source = Source("some/model", "main", "0" * 64)
    with pytest.raises(InputError, match="are missing"):
        fetch(source)
    (tmp_path / "some/model").mkdir(parents=True)
    (tmp_path / "some/model/model.safetensors").write_text("not weights")
    with pytest.raises(InputError, match="is damaged"):
        fetch(source)


def test_damaged_weights_are_downloaded_again(tmp_path):
    script = """
from tumorlab.models.pretrained import fetch
from tumorlab.models.registry import ARCHITECTURES
source = ARCHITECTURES["dinov2"].weights
link = fetch(source)
for delete in (True, False):
    link.resolve().write_bytes(b"damaged")
    if delete:
        link.unlink()
    assert fetch(source).stat().st_size > 10**7
"""
    succeed("python", "-c", script, HF_HUB_CACHE=str(tmp_path))
