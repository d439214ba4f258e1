"""RTSTRUCT, DICOM SEG and Slicer's segmentations."""

from pathlib import Path

import numpy as np
import pytest
import SimpleITK
from pydicom import uid
from pydicom.pixels import pack_bits

from tests.exports import AXIAL, enhanced, head, item, rtstruct, save, write_series
from tests.scans import dice, grid, laid, marked_slices, save_nifti, tissue
from tumorlab.common.errors import InputError


@pytest.fixture
def series():
    """Six slices, 4 mm apart."""
    volume = head(np.random.default_rng(0), 6, 21)
    write_series(Path("series"), volume, SeriesInstanceUID="1.2", FrameOfReferenceUID="1.3")
    return Path("series")


def segmentation(kind, names, frames):
    """`frames` are (height, segment, values)."""
    values = np.array([each[2] for each in frames], np.uint8)
    groups = [
        (height, AXIAL, {"SegmentIdentificationSequence": {"ReferencedSegmentNumber": number}})
        for height, number, _ in frames
    ]
    dataset = enhanced(values, groups, Modality="SEG", SegmentationType=kind)
    dataset.SOPClassUID, dataset.MaximumFractionalValue = uid.SegmentationStorage, 255
    dataset.SegmentSequence = [
        item(SegmentNumber=n, SegmentLabel=name) for n, name in names.items()
    ]
    if kind == "BINARY":
        dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 1, 1, 0
        dataset.PixelData = pack_bits(values)
    return save(dataset, Path("seg.dcm"))


def test_contours_mark_the_pixels_within_and_leave_holes(series):
    squares = [(2.5, 4.5, 10, 8), (4.5, 6.5, 2, 8), (2.5, 4.5, 3, 20)]
    masks = laid(save(rtstruct({"GTV": squares}), Path("rs.dcm")), series)
    assert masks.sum(axis=(1, 2)).tolist() == [0, 0, 96, 0, 0, 9]
    assert masks[2, 5, 3] and not masks[2, 4, 3] and not masks[2, 7, 5]


def test_contours_reach_a_thinner_sequence_at_their_own_thickness():
    thin = save_nifti(Path("thin.nii"), tissue((64, 64, 20)), grid((1, 1, 1), (0, 0, 0.25)))
    outline = save(rtstruct({"GTV": [(2.5, 4.5, 9, 8), (2.5, 4.5, 9, 12)]}), Path("rs.dcm"))
    assert marked_slices(laid(outline, thin)) == list(range(7, 15))


def test_the_lesion_is_chosen_among_segments_or_asked_for(series):
    regions = {"BODY": [(0, 0, 20, 0)], "GTV_1": [(1, 1, 5, 4)], "point": []}
    outline = save(rtstruct(regions), Path("rs.dcm"))
    assert marked_slices(laid(outline, series)) == [2]
    save(rtstruct(regions | {"GTV edema": [(1, 1, 5, 8)]}), outline)
    with pytest.raises(InputError, match="dcm has the segments 'BODY', 'GTV_1', 'GTV edema'"):
        laid(outline, series)
    for wanted, expected in {"gtv edema": [3], "GTV*": [2, 3], "1": [1], "all": [1, 2, 3]}.items():
        assert marked_slices(laid(outline, series, wanted)) == expected
    with pytest.raises(InputError, match="no segment liver"):
        laid(outline, series, "liver")


def test_an_outline_of_another_examination_is_refused(series):
    outline = save(rtstruct({"a": [(1, 1, 5, 4)]}, FrameOfReferenceUID="9"), Path("rs.dcm"))
    with pytest.raises(InputError, match="another examination"):
        laid(outline, series)


@pytest.mark.parametrize(("kind", "mark"), [("BINARY", 1), ("FRACTIONAL", 200), ("LABELMAP", 2)])
def test_a_segmentation_holds_only_its_marked_frames(series, kind, mark):
    """At 21 × 21, frames of single bits start within a byte."""
    lesion = np.zeros((21, 21), np.uint8)
    lesion[3:9, 5:7] = mark
    faint = np.full_like(lesion, 1)
    frames = [(16, 2, lesion), (0, 1, faint), (8, 2, lesion)]
    masks = laid(segmentation(kind, {1: "Brain", 2: "Tumour"}, frames), series)
    assert marked_slices(masks) == [3, 5]
    np.testing.assert_array_equal(masks[[2, 4]], [lesion > 0] * 2)


def test_a_label_map_gives_all_values_or_the_chosen(series):
    values = np.zeros((21, 21, 6), np.uint8)
    values[4, 4, :3] = 1, 2, 4
    mask = save_nifti(Path("seg.nii"), values, grid((1, 1, 4)))
    assert marked_slices(laid(mask, series)) == [1, 2, 3]
    assert marked_slices(laid(mask, series, "1", "4")) == [1, 3]


@pytest.mark.parametrize("patient", ["STS_008", "STS_018", "STS_025"])
def test_real_contours_match_their_references(real_data, patient):
    folder = real_data / "formats/sts-rtstruct"
    series = folder / "dicom" / patient / "MR_T1"
    expected = laid(folder / "nifti" / patient / "MR_T1_mask.nii.gz", series / "image")
    assert dice(laid(series / "mask", series / "image"), expected) >= 0.98
    as_nifti = folder / "nifti" / patient / "MR_T1_image.nii.gz"
    assert laid(series / "mask", as_nifti).sum() == pytest.approx(expected.sum(), rel=0.02)


def test_a_real_segmentation_matches_its_reference(real_data):
    folder = real_data / "formats/dicom-seg"
    expected = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(folder / "liver_seg.nrrd")) > 0
    for mask in ("liver.dcm", "liver_seg.nrrd"):
        assert dice(laid(folder / mask, folder / "ct-3slice"), expected) >= 0.98


def test_slicers_overlapping_segments_are_read_by_layer(real_data):
    folder = real_data / "formats/slicer-seg-nrrd"
    overlapping = folder / "SegmentationOverlapping.seg.nrrd"
    layers = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(overlapping))[:, ::-1, ::-1]
    image = folder / "CTChest4.nrrd"
    for mask in (folder / "Segmentation.seg.nrrd", overlapping):
        assert dice(laid(mask, image, "right lung"), layers[..., 0] == 5) >= 0.98
    np.testing.assert_array_equal(laid(overlapping, image, "overlapping*"), layers[..., 1] == 1)
    np.testing.assert_array_equal(laid(overlapping, image, "all"), layers.any(axis=-1))
