import numpy as np
import pytest

from tumorlab.models.blueprint import Blueprint
from tumorlab.models.patch_head import patch_head

GRID, WIDTH, SLICES = 6, 16, 3


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("masks", [False, True])
@pytest.mark.parametrize("components", [0, WIDTH])
def test_dropout_factors_act_as_on_each_slices_own_features(classes, masks, components):
    blueprint = Blueprint("dinov2", classes, 56, 1, 0, "int8", masks=masks, components=components)
    head, random = patch_head(blueprint, GRID, WIDTH, 0.1), np.random.default_rng(0)
    head.set_weights([random.normal(0, 0.05, each.shape) for each in head.weights])
    features = random.integers(-40, 1, (SLICES, *head.inputs[0].shape[1:]), np.int8)
    factors = 2 * random.integers(0, 2, (SLICES, WIDTH), np.int8)
    scaled, ones = features.copy(), np.ones((1, WIDTH), np.float32)
    scaled[..., :WIDTH] *= factors[:, None, None]

    dropped = head([features, factors.astype(np.float32)])
    for name, expected in head([scaled, ones]).items():
        np.testing.assert_allclose(dropped[name], expected, rtol=1e-4, atol=1e-5)
    assert not np.allclose(dropped["logits"], head([features, ones])["logits"], atol=0.01)
