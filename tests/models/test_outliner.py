import numpy as np
import pytest
from scipy.special import expit

from tumorlab.models.backend import keras
from tumorlab.models.blueprint import Blueprint
from tumorlab.models.outliner import DETAIL, Outliner

GRID, SIZES = 12, np.array([3, 2])


@pytest.fixture(scope="module")
def outliner():
    keras.utils.set_random_seed(0)
    return Outliner(Blueprint("dinov2", 2, 48, 1, 0, "float32", whole_scans=True, components=8))


@pytest.mark.parametrize("seed", range(6))
def test_a_possible_patch_is_drawn_as_if_the_whole_slice_were(outliner, seed):
    random, slices, side = np.random.default_rng(seed), SIZES.sum(), GRID * DETAIL
    features = random.integers(-30, 30, (slices, GRID, GRID, 8), np.int8)
    images = random.integers(256, size=(slices, side, side, 1), dtype=np.uint8)
    possible = np.zeros((slices, GRID, GRID), bool)
    possible[*random.integers(possible.shape, size=(1 + seed % 2, 3)).T] = True

    found = outliner.outlines(features, SIZES, images, np.where(possible, 0.0, -9.0))

    whole = expit(outliner.model([features, outliner.around(SIZES), images.astype("float32")])[1])
    pixels = possible.repeat(DETAIL, axis=1).repeat(DETAIL, axis=2)
    np.testing.assert_allclose(found[pixels], np.asarray(whole)[..., 0][pixels], atol=1e-5)
    assert not found[~possible.any(axis=(1, 2))].any()
