"""What is written is read back by ITK, or by the DICOM standard's own rules."""

from pathlib import Path

import nibabel
import numpy as np
import pydicom
import pytest
import SimpleITK
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import uid

from tests.exports import AXIAL, CORONAL, SAGITTAL, write_series
from tests.scans import ball, grid, one_scan, save_nifti, tissue
from tumorlab.predicting.dicom_seg import write_seg
from tumorlab.predicting.outline_files import measures, write_outline
from tumorlab.reading import find_scans


def brightest(scan):
    """Voxels that are told by their values, so that any reader can find them again."""
    values = np.array([frame.values for frame in scan.frames()])
    return values > np.quantile(values, 0.97)


def itk_places(path):
    image = SimpleITK.ReadImage(path)
    indices = np.argwhere(SimpleITK.GetArrayFromImage(image))[:, ::-1]
    axes = np.reshape(image.GetDirection(), (3, 3)) * image.GetSpacing()
    return indices @ axes.T + image.GetOrigin()


def dicom_places(datasets, marked):
    """Of the pixels that `marked` picks among all frames."""
    pixels, places = [], []
    for dataset in datasets:
        frames = dataset.pixel_array.reshape(-1, dataset.Rows, dataset.Columns)
        for number, frame in enumerate(frames):
            own = dataset.get("PerFrameFunctionalGroupsSequence", [dataset])[number]
            shared = dataset.get("SharedFunctionalGroupsSequence", [dataset])[0]

            def tag(group, name, own=own, shared=shared):
                return np.array((own.get(group) or shared.get(group) or [own])[0].get(name), float)

            axes = tag("PlaneOrientationSequence", "ImageOrientationPatient").reshape(2, 3)[::-1]
            steps = axes * tag("PixelMeasuresSequence", "PixelSpacing")[:, None]
            origin = tag("PlanePositionSequence", "ImagePositionPatient")
            places.append(np.moveaxis(np.indices(frame.shape), 0, -1) @ steps + origin)
            pixels.append(frame)
    return np.array(places)[marked(np.array(pixels))]


def assert_same_places(found, expected):
    from scipy.spatial import KDTree

    assert len(found) == len(expected) > 0
    assert KDTree(expected).query(found)[0].max() < 0.05


def assert_both_lie_on_the_source(scan):
    outline = list(brightest(scan))
    sources = [pydicom.dcmread(file) for file in scan.files]
    expected = dicom_places(sources, lambda pixels: pixels > np.quantile(pixels, 0.97))
    assert_same_places(itk_places(write_outline(scan, outline, Path("o"))), expected)
    write_seg(scan, outline, Path("seg.dcm"))
    seg = pydicom.dcmread("seg.dcm")
    assert_same_places(dicom_places([seg], lambda pixels: pixels > 0), expected)
    assert seg.StudyInstanceUID == sources[0].StudyInstanceUID


@pytest.mark.parametrize(
    "orientation", [AXIAL, CORONAL, SAGITTAL, (0, -1, 0, 1, 0, 0), (0, 0, 1, -1, 0, 0)]
)
def test_nifti_and_seg_lie_on_a_series_in_any_plane_and_orientation(orientation):
    tags = {name: uid.generate_uid() for name in ("StudyInstanceUID", "FrameOfReferenceUID")}
    tags |= {"PixelSpacing": (1.5, 1), "SliceThickness": 4}
    write_series(Path("series"), tissue((5, 20, 27)).astype(np.uint16), orientation, **tags)
    assert_both_lie_on_the_source(one_scan(Path("series")))


@pytest.mark.parametrize("source", ["series", "siemens-xa30-enhanced/In", "vendors"])
def test_they_lie_on_real_series(real_data, source):
    scans = find_scans([real_data / "formats" / source]).scans
    plain = [s for s in scans if s.header.tags and s.count > 1 and not s.part and not s.gaps]
    assert plain
    for scan in plain:
        assert_both_lie_on_the_source(scan)


@settings(max_examples=15)
@given(st.permutations(range(3)), st.tuples(*[st.sampled_from([-1, 1])] * 3), st.booleans())
def test_a_nifti_gets_an_outline_with_its_own_array_and_affine(order, signs, located):
    affine = grid(np.array([1, 1.4, 5]) * signs, (7, -3, 20))[:, [*order, 3]]
    values = tissue((18, 23, 5)).transpose(order)
    source = nibabel.load(save_nifti(Path("scan.nii"), values, affine if located else None))
    scan = one_scan(Path("scan.nii"))
    written = nibabel.load(write_outline(scan, list(brightest(scan)), Path("o")))
    np.testing.assert_array_equal(written.dataobj, values > np.quantile(values, 0.97))
    np.testing.assert_allclose(written.affine, source.affine, atol=1e-4)


def test_a_ball_has_its_volume_and_diameter():
    affine = grid((1, 0.5, 2))
    scan = one_scan(
        save_nifti(Path("b.nii"), ball((60, 120, 30), affine, (30, 30, 30), 20), affine)
    )
    found = measures(scan, [piece.pixels > 127 for piece in scan.read()])
    assert found["volume_ml"] == pytest.approx(4 / 3 * np.pi * 2**3, rel=0.03)
    assert found["longest_diameter_mm"] == pytest.approx(40, abs=1.5)
