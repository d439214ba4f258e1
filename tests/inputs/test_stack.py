import nibabel
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from tests.scans import one_scan, save_nifti
from tests.whole import SHAPE, SPACING, centred, lesion_centre, whole_head
from tumorlab.inputs.stack import Layout, stack_of
from tumorlab.reading.whole import read_volume
from tumorlab.settings.schema import Preprocessing

INPUT = Preprocessing(region=None, crop="canny", size=96)


def volume(folder, shape=SHAPE, affine=None, sequence="flair", change=lambda values: values):
    affine = centred(shape, SPACING) if affine is None else affine
    values = change(whole_head(3, True, sequence, shape, affine)[0])
    return read_volume(one_scan(save_nifti(folder / f"{sequence}.nii", values, affine)))


def stacked(**volumes):
    return stack_of(volumes, Layout(("flair", "t1"), "axial"), INPUT)


def centre(stack, marked):
    return nibabel.affines.apply_affine(stack.lattice.affine, np.argwhere(marked).mean(0)[::-1])


@settings(max_examples=12)
@given(
    st.tuples(*[st.floats(-20, 20)] * 3),
    st.permutations([(60, 3.2), (50, 3.8), (25, 7.5)]),
    st.tuples(*[st.sampled_from([-1, 1])] * 3),
)
def test_sequences_on_any_two_grids_show_the_lesion_at_its_true_place(tmp_path, turn, axes, signs):
    shape, spacing = np.transpose(axes)
    shape = tuple(shape.astype(int))
    turned = nibabel.affines.from_matvec(Rotation.from_euler("xyz", turn, degrees=True).as_matrix())
    other = volume(tmp_path, shape, turned @ centred(shape, spacing * signs))
    for stack in (stacked(flair=other), stacked(flair=other, t1=volume(tmp_path, sequence="t1"))):
        assert centre(stack, stack.pixels[..., 0] > 160) == pytest.approx(lesion_centre(3), abs=3)
        assert np.abs(stack.lattice.affine[:3, 2]).argmax() == 2


def test_thin_slices_cost_and_show_about_what_thick_ones_do(tmp_path):
    thick, thin = (
        stacked(
            flair=volume(
                tmp_path, (56, 64, 120 // step), centred((56, 64, 120 // step), (3, 3, step))
            )
        )
        for step in (4, 1)
    )
    assert abs(len(thin.pixels) - len(thick.pixels)) <= 1
    views = [each.pixels[..., 0].max(axis=0).ravel() for each in (thick, thin)]
    assert np.corrcoef(views)[0, 1] > 0.98


@pytest.mark.parametrize(
    "change",
    [lambda v: v * 7.5 - 300, lambda v: np.pad(v[1:], [(1, 0), (0, 0), (0, 0)], constant_values=0)],
)
def test_contrast_is_the_volumes_whatever_its_unit(tmp_path, change):
    plain, changed = volume(tmp_path).values, volume(tmp_path, change=change).values
    assert np.abs(plain.astype(int) - changed).max() <= 1
    assert np.median(plain[plain > 0]) == pytest.approx(101, abs=3)


def test_noise_beyond_the_head_stays_dark_and_is_left_out(tmp_path):
    shape = (56, 64, 24)
    noisy = volume(
        tmp_path, shape, change=lambda v: v + np.random.default_rng(0).uniform(0, 25, shape)
    )
    assert noisy.values[0].max() < 10
    stack = stacked(flair=noisy)
    assert len(stack.pixels) in (12, 13, 14)
    assert (stack.used, stack.pixels[..., 1].any()) == (("flair",), False)


def test_a_stripped_brain_scaled_to_a_mean_of_zero_keeps_black_air(tmp_path):
    scaled = volume(tmp_path, change=lambda v: np.where(v > 0, (v - 400) / 70, 0)).values
    assert not scaled[:, 0].any()


def test_a_sequence_that_lies_elsewhere_counts_as_missing(tmp_path):
    values, affine = whole_head(3, True, "t1")[0], centred(SHAPE, SPACING)
    affine[2, 3] += 500
    far = read_volume(one_scan(save_nifti(tmp_path / "far.nii", values, affine)))
    assert stacked(flair=volume(tmp_path), t1=far).used == ("flair",)
