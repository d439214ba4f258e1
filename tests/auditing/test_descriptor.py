import cv2
import numpy as np
import pytest

from tests.heads import head
from tumorlab.auditing.descriptor import POSES, describe, posed, posed_spectra


def test_the_poses_are_the_eight_turns_and_mirrorings():
    square = np.arange(9).reshape(3, 3)
    expected = {np.rot90(side, k).tobytes() for side in (square, square.T) for k in range(4)}
    assert {posed(square, pose).tobytes() for pose in range(POSES)} == expected


@pytest.mark.parametrize("pose", range(POSES))
def test_a_posed_spectrum_is_the_spectrum_of_the_posed_picture(pose):
    picture = np.random.default_rng(pose).normal(size=(8, 8))
    expected = cv2.dct(posed(picture, pose).copy())
    np.testing.assert_allclose(posed_spectra(cv2.dct(picture), pose), expected, atol=1e-9)


@pytest.mark.parametrize("shape", [(1, 1), (1, 500), (3, 2), (700, 5), (40, 40, 3)])
def test_any_shape_gives_finite_numbers(shape):
    result = describe(np.random.default_rng(0).integers(0, 256, shape, np.uint8))
    assert result.blank == (shape == (1, 1))
    assert np.isfinite(result.outlines).all()


def test_a_caption_or_faint_noise_leaves_a_slice_blank_and_a_dark_head_is_not():
    captioned = np.zeros((256, 256), np.uint8)
    captioned[4:12, 4:12] = 255
    assert describe(captioned).blank
    assert describe(np.random.default_rng(0).integers(0, 3, (256, 256), np.uint8)).blank
    assert not describe(head(0) // 16).blank
