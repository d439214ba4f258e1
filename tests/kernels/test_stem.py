"""The kernels give TensorFlow's own outputs and gradients."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tumorlab.kernels.stem import Stem
from tumorlab.models.backend import keras, tf
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.network import pool_then_relu
from tumorlab.training import trainer
from tumorlab.training.trainer import Batch, Trainer

BLOCKS = st.tuples(st.sampled_from([16, 48]), st.sampled_from(["same", "valid"]), st.booleans())


def model_of(side, channels, blocks):
    keras.utils.set_random_seed(0)
    pixels = keras.Input((side, side, channels))
    x = keras.layers.Rescaling(1 / 255)(pixels)
    for number, (filters, padding, pooled) in enumerate(blocks):
        options = {"activation": None if pooled else "relu", "bias_initializer": "random_normal"}
        x = keras.layers.Conv2D(filters, 3, padding=padding, **options)(x)
        x = pool_then_relu(x, number) if pooled else x
    return keras.Model(pixels, x)


def distance(ours, theirs):
    return np.linalg.norm(ours - theirs) / np.linalg.norm(theirs)


@settings(max_examples=25)
@given(
    st.integers(22, 37),
    st.sampled_from([1, 3]),
    st.lists(BLOCKS, min_size=1, max_size=3),
    st.integers(1, 6),
)
def test_any_stack_matches_tensorflow(side, channels, blocks, count):
    model, random = model_of(side, channels, blocks), np.random.default_rng(side)
    stem = Stem(model.layers[1:])
    # Twice, since the second batch finds the first one's values in every buffer.
    for images in (7, count):
        pixels = random.integers(0, 256, (images, side, side, channels), dtype=np.uint8)
        output = stem.forward(pixels, remember=True)
        upstream = random.random(output.shape, np.float32)
        gradients = stem.backward(upstream)
    with tf.GradientTape() as tape:
        expected = model(pixels)
    np.testing.assert_allclose(output, expected, atol=2e-5)
    theirs = tape.gradient(expected, [each.value for each in stem.variables], tf.constant(upstream))
    # Rounding may give a near tie in the pooling to the other pixel.
    assert max(map(distance, gradients, theirs, strict=True)) < 2e-3


def test_a_diverged_network_stays_visible():
    model = model_of(24, 1, [(16, "same", True)])
    model.layers[2].kernel.assign(np.full((3, 3, 1, 16), np.nan))
    assert np.isnan(Stem(model.layers[1:]).forward(np.ones((1, 24, 24, 1), np.uint8))).all()


def test_other_layers_are_refused():
    with pytest.raises(ValueError, match="not a convolution that the kernels can run"):
        Stem(model_of(24, 1, [(10, "same", True)]).layers[1:])


@pytest.mark.parametrize("model", ["orbital-cnn", "brain-cnn"])
def test_a_training_step_is_keras_own_also_in_shards(model, monkeypatch):
    monkeypatch.setattr(trainer, "_STEM_BYTES", 3_000_000)
    random, training = np.random.default_rng(0), Trainer(Blueprint(model, 2, 96, 1, 0, "float32"))
    network, labels = training.network, np.arange(10, dtype=np.int32) % 2
    training.start(random, learning_rate=1e-3, epsilon=1e-7)
    pixels = random.integers(0, 256, (10, 96, 96, 1), dtype=np.uint8)
    with tf.GradientTape() as tape:
        logits = network.infer(tf.constant(pixels)).logits
        loss = tf.reduce_sum(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
    expected = tape.gradient(loss, {name: v.value for name, v in network.variables.items()})
    owners, ones = np.arange(10, dtype=np.int32), np.ones(10, np.float32)
    np.testing.assert_allclose(training.probabilities(pixels, owners), tf.nn.softmax(logits), 1e-4)
    factors = np.ones((10, network.dropout_width), np.float32)
    training.step(Batch(pixels, factors, owners, labels, ones))
    # After one step, Adam's mean is a tenth of the gradient.
    for name, gradient in expected.items():
        assert distance(10 * training.state()[f"mean/{name}"], gradient) < 0.02, name
