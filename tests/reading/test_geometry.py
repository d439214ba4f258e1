"""A lesion stays on its anatomy, however its image and its mask are stored."""

import itertools
import tempfile
from pathlib import Path

import nibabel
import numpy as np
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import map_coordinates
from scipy.spatial.transform import Rotation

from tests.exports import dicom, save
from tests.scans import (
    TO_NIFTI,
    ball,
    centre_of,
    grid,
    laid,
    marked_slices,
    one_scan,
    save_nifti,
    tissue,
)
from tumorlab.common.errors import InputError
from tumorlab.inputs.crop import back_on_slice, input_affine, lesion_input
from tumorlab.settings.schema import Preprocessing

SIDE_MM, RADIUS_MM = 64, 9


@st.composite
def grids(draw):
    """The shape and affine of a cube around the origin, stored in any way, perhaps tilted."""
    spacing = [draw(st.floats(0.8, 2)), draw(st.floats(0.8, 2)), draw(st.floats(1, 5))]
    axes = np.eye(3)[:, draw(st.permutations(range(3)))]
    axes = axes * draw(st.sampled_from(list(itertools.product((1, -1), repeat=3))))
    tilt = Rotation.from_euler("xyz", draw(st.tuples(*[st.integers(-20, 20)] * 3)), degrees=True)
    matrix = tilt.as_matrix() @ axes * spacing
    shape = np.ceil(SIDE_MM / np.array(spacing)).astype(int)
    return tuple(shape), nibabel.affines.from_matvec(matrix, -matrix @ (shape - 1) / 2)


def as_nifti(path, values, affine):
    return save_nifti(path.with_suffix(".nii"), values, affine)


def as_itk(ending):
    def write(path, values, affine):
        image, spacing = SimpleITK.GetImageFromArray(values.T), nibabel.affines.voxel_sizes(affine)
        image.SetSpacing(spacing.tolist())
        image.SetOrigin(affine[:3, 3].tolist())
        image.SetDirection((affine[:3, :3] / spacing).ravel().tolist())
        SimpleITK.WriteImage(image, path.with_suffix(ending))
        return path.with_suffix(ending)

    return write


def as_series(path, values, affine):
    spacing = nibabel.affines.voxel_sizes(affine)
    cosines = (affine[:3, :2] / spacing[:2]).T.ravel().round(8).tolist()
    for k in range(values.shape[2]):
        tags = {
            "SeriesInstanceUID": "1.2",
            "ImageOrientationPatient": cosines,
            "ImagePositionPatient": (affine @ [0, 0, k, 1])[:3].round(5).tolist(),
            "PixelSpacing": spacing[1::-1].round(8).tolist(),
        }
        save(dicom(values[..., k].T.astype(np.uint16).copy(), **tags), path / f"{k}.dcm")
    return path


WRITERS = [as_nifti, as_itk(".nrrd"), as_itk(".nhdr"), as_itk(".mha"), as_itk(".mhd"), as_series]


@given(
    image=grids(),
    mask=grids(),
    writers=st.tuples(*[st.sampled_from(WRITERS)] * 2),
    origin=st.tuples(*[st.integers(-200, 200)] * 3),
    offset=st.tuples(*[st.integers(-6, 6)] * 3),
    crop=st.sampled_from(["none", "canny"]),
    region=st.sampled_from([None, (0.1, 0.05, 0.95, 0.9)]),
)
def test_a_lesion_keeps_its_place_to_the_models_input_and_back(
    image, mask, writers, origin, offset, crop, region
):
    centre, shift = np.add(origin, offset), nibabel.affines.from_matvec(np.eye(3), origin)
    (shape, affine), (mask_shape, mask_affine) = [(s, shift @ a) for s, a in (image, mask)]
    head = ball(shape, affine, origin, 29) * tissue(shape) // 4
    values = np.where(ball(shape, affine, centre, RADIUS_MM), 1000, head).astype(np.int16)
    with tempfile.TemporaryDirectory() as folder:
        image_file = writers[0](Path(folder, "image"), values, affine)
        marked = ball(mask_shape, mask_affine, centre, RADIUS_MM)
        masks = laid(writers[1](Path(folder, "mask"), marked, mask_affine), image_file)
        scan = one_scan(image_file)
        slices = scan.read()
    affines = [affine for _, affine in scan.grids()]
    assert np.linalg.norm(centre_of(masks, affines) - centre) < 2.5
    widest = int(masks.sum(axis=(1, 2)).argmax())
    pixels, outline = slices[widest].pixels, masks[widest]
    assert np.median(pixels[outline]) == 255

    preprocessing = Preprocessing(region=region, crop=crop, size=96)
    on_input = lesion_input(pixels, outline, preprocessing)[..., 0]
    seen_at = centre_of([on_input > 127], [input_affine(pixels, affines[widest], preprocessing)])
    assert np.linalg.norm(seen_at - centre_of([outline], [affines[widest]])) < 0.6
    back = back_on_slice(on_input, pixels, preprocessing) > 127
    assert (back != outline).sum() <= 0.1 * outline.sum()


@pytest.fixture
def image(tmp_path):
    return save_nifti(tmp_path / "image.nii", tissue((32, 32, 8)), grid(origin=(3, 4, 10)))


def block(shape, *where):
    values = np.zeros(shape, np.uint8)
    values[where] = 1
    return values


@pytest.mark.parametrize(
    ("values", "affine", "expected"),
    [
        (block((32, 32, 8), 5, 5, slice(0, 2)), grid(origin=(3, 4, 25)), [4, 5]),
        (np.ones((3, 3, 2), np.uint8), grid(origin=(9, 9, 25)), [4, 5]),
        (block((9, 9, 60), 5, 5, slice(23, 33)), grid((1, 1, 1)), [4, 5]),
        (block((9, 9, 60), 5, 5, 27), grid((1, 1, 1)), [4]),
        (block((9, 9, 4), 5, 5, 2), grid((1, 1, 12)), [3, 4]),
        (np.zeros((4, 4, 4), np.uint8), grid(origin=(500, 0, 0)), []),
    ],
    ids=["other origin", "cropped", "thinner", "between two centres", "thicker", "empty"],
)
def test_a_mask_on_another_grid_marks_the_slices_at_its_place(image, values, affine, expected):
    assert marked_slices(laid(save_nifti(Path("m.nii"), values, affine), image)) == expected


@pytest.mark.parametrize(
    ("affine", "cause"),
    [
        (grid(origin=(3, 4, 90)), "marks nothing inside the image"),
        (None, "does not say where it lies"),
        (grid((1, 1, 1)), "does not say where it lies"),
        (TO_NIFTI, "does not say where it lies"),
    ],
)
def test_a_mask_that_misses_or_has_lost_its_geometry_is_refused_by_name(image, affine, cause):
    save_nifti(Path("lesion.nii"), block((32, 32, 8), slice(4, 9), slice(4, 9), 7), affine)
    with pytest.raises(InputError, match=f"its mask lesion.nii {cause}"):
        laid(Path("lesion.nii"), image)


def test_without_geometry_a_mask_goes_by_size(image):
    marked = block((32, 32, 8), 5, 6, 2)
    first, *rest = (Image.fromarray(page * 255) for page in marked.T)
    first.save("pages.tif", save_all=True, append_images=rest)
    with pytest.raises(InputError, match="does not say where it lies"):
        laid(Path("pages.tif"), image)
    np.testing.assert_array_equal(laid(Path("pages.tif"), Path("pages.tif")), marked.T)
    on_pages = laid(save_nifti(Path("m.nii"), marked, grid()), Path("pages.tif"))
    np.testing.assert_array_equal(on_pages, marked.T)
    with pytest.raises(InputError, match="has 7 slices, and the image 8"):
        laid(save_nifti(Path("m.nii"), marked[..., 1:], grid()), Path("pages.tif"))
    Image.fromarray(marked.T[2]).save("one.png")
    assert laid(Path("one.png"), as_series(Path("s"), marked, grid()) / "2.dcm").sum() == 1


def test_metres_and_millimetres_agree(image):
    mask = nibabel.Nifti1Image(np.ones((3, 3, 2), np.uint8), TO_NIFTI @ grid(origin=(9, 9, 25)))
    mask = nibabel.Nifti1Image(mask.dataobj, np.diag([1e-3, 1e-3, 1e-3, 1]) @ mask.affine)
    mask.header.set_xyzt_units("meter")
    nibabel.save(mask, "m.nii")
    assert marked_slices(laid(Path("m.nii"), image)) == [4, 5]


@pytest.mark.parametrize(
    "vendor",
    [
        *("ge", "hitachi", "hyperfine", "philips", "philips_enhanced", "siemens"),
        *("siemens_multiframe", "xa30"),
    ],
)
def test_real_volumes_match_their_references_in_world_coordinates(real_data, vendor):
    folder = real_data / f"formats/vendors/{vendor}/anatomical"
    series, reference = folder / "001", folder / "001_ground_truth.nii.gz"
    if vendor == "xa30":
        folder = real_data / "formats/siemens-xa30-enhanced"
        series, reference = folder / "In", next(folder.glob("Ref/*.nii"))
    scan, expected = one_scan(series), nibabel.load(reference)
    assert scan.count * np.prod(scan.header.shape) == np.prod(expected.shape)
    for frame, affine in list(zip(scan.frames(), scan.header.affines, strict=True))[
        :: 1 + scan.count // 8
    ]:
        rows, columns = np.indices(scan.header.shape).reshape(2, -1)
        points = (
            np.linalg.inv(expected.affine)
            @ TO_NIFTI
            @ affine
            @ [columns, rows, 0 * rows, 0 * rows + 1]
        )
        assert np.abs(points - np.rint(points)).max() < 0.05
        there = map_coordinates(expected.get_fdata().squeeze(), points[:3], order=0, mode="nearest")
        np.testing.assert_allclose(frame.values.ravel(), there, rtol=1e-4, atol=0.51)
