"""A volume is one image at each position, in one plane."""

from pathlib import Path

import numpy as np
import pydicom
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from tests.exports import AXIAL, SAGITTAL, dicom, enhanced, head, item, save
from tests.scans import grid, one_scan, save_nifti, slices_in, tissue
from tumorlab.reading import find_scans, find_volumes, scans_in_bytes
from tumorlab.reading.pixels import stretch
from tumorlab.reading.sequences import are_alike, sequence_in_name

VOLUMES = head(np.random.default_rng(0), 12, 16).reshape(3, 4, 16, 16)
SPIN_ECHO = {"ScanningSequence": "SE", "RepetitionTime": 3500, "SeriesDescription": "pd+t2"}


def write(name, pixels, height, **tags):
    place = {"ImageOrientationPatient": AXIAL, "ImagePositionPatient": (0, 0, height)}
    dataset = dicom(pixels, **{"SeriesInstanceUID": "1.2", "PixelSpacing": (1, 1)} | place | tags)
    return save(dataset, Path("series", name))


def volumes(path=Path("series")):
    return {scan.part: [piece.pixels for piece in scan.read()] for scan in find_volumes(path)}


def assert_are(found, parts):
    assert set(found) == set(parts)
    for part, volume in zip(parts, VOLUMES, strict=False):
        np.testing.assert_array_equal(found[part], [stretch(each) for each in volume])


@pytest.mark.parametrize(
    ("keyword", "values", "parts"),
    [
        ("DiffusionBValue", (0.0, 1000.0), ("b0", "b1000")),
        ("EchoNumbers", (1, 2, 3), ("echo1", "echo2", "echo3")),
        ("EchoTime", (5, 10), ("echo1", "echo2")),
        ("ImageType", (("ORIGINAL", "M"), ("ORIGINAL", "P")), ("magnitude", "phase")),
        ("ImageType", (("ORIGINAL", "PLANTED"), ("ORIGINAL", "SMITH")), ("type1", "type2")),
        ("TemporalPositionIdentifier", (1, 2, 10), ("time1", "time2", "time3")),
        ("ImageComments", ("", ""), ("repeat1", "repeat2")),
    ],
)
def test_interleaved_volumes_are_told_apart(keyword, values, parts):
    for place in range(4):
        for which, value in enumerate(values):
            number = place * len(values) + which
            tags = {keyword: value, "InstanceNumber": number}
            write(f"{99 - number}", VOLUMES[which, place], 5 * place, **tags)
    assert_are(volumes(), parts)


@pytest.mark.parametrize(
    ("creator", "group", "element", "kind", "values"),
    [
        ("SIEMENS MR HEADER", 0x19, 0x0C, "IS", (0, 1000)),
        ("GEMS_PARM_01", 0x43, 0x39, "IS", ([0, 8, 0, 0], [1000001000, 8, 0, 0])),
        ("Philips Imaging DD 001", 0x2001, 0x03, "FL", (0.0, 1000.0)),
    ],
)
def test_vendors_own_b_values(creator, group, element, kind, values):
    for which, place in np.ndindex(2, 4):
        path = write(f"{which}{place}", VOLUMES[which, place], place, SeriesDescription="DWI")
        dataset = pydicom.dcmread(path)
        dataset.private_block(group, creator, create=True).add_new(element, kind, values[which])
        dataset.file_meta.TransferSyntaxUID = uid.ImplicitVRLittleEndian
        dataset.save_as(path)
    assert_are(volumes(), ["b0", "b1000"])
    low, high = (scan.sequence for scan in find_volumes(Path("series")))
    assert are_alike(high, sequence_in_name("dwi-b1000")) and are_alike(high, "dwi")
    assert not are_alike(low, high)


def test_a_double_echo_is_two_sequences_and_a_drifting_tag_splits_nothing():
    for which, place in np.ndindex(2, 4):
        tags = {"EchoTime": (10, 95)[which], "FlipAngle": 90 + place} | SPIN_ECHO
        write(f"{which}{place}", VOLUMES[which, place], place, **tags)
    assert_are(volumes(), ["pd", "t2"])


def test_an_enhanced_file_is_split_by_frame_type_and_loses_its_localiser():
    frames = [(60, SAGITTAL, {})]
    for place, kind in np.ndindex(4, 3):
        code = ("WATER", "FAT", "IN_PHASE")[kind]
        frames.append(
            (place, AXIAL, {"MRImageFrameTypeSequence": {"FrameType": ("DERIVED", code)}})
        )
    stored = np.concatenate([VOLUMES[0, :1], VOLUMES.swapaxes(0, 1).reshape(12, 16, 16)])
    path = save(enhanced(stored, frames), Path("dixon.dcm"))
    assert_are(volumes(path), ["water", "fat", "inphase"])
    assert find_scans([path]).passed_over == {"localisers": 1}
    assert find_volumes(path)[0].slice_path(2) == "dixon.dcm#fat#2"
    assert [scan.count for scan in scans_in_bytes(path.read_bytes())] == [4, 4, 4]


def test_enhanced_contrast_comes_from_its_own_tags():
    agent = {"SeriesDescription": "t1", "ContrastBolusAgentSequence": [item(CodeMeaning="Gd")]}
    for used, sequence in (("YES", "t1-contrast"), ("NO", "t1")):
        usage = {"ContrastBolusUsageSequence": {"ContrastBolusAgentAdministered": used}}
        dataset = enhanced(VOLUMES[0], [(z, AXIAL, usage) for z in range(4)], **agent)
        assert one_scan(save(dataset, Path("a"))).sequence == sequence


def test_a_series_with_a_uid_for_each_file_is_joined_but_other_peoples_slices_are_not():
    for place in range(4):
        write(f"{place}", VOLUMES[0, place], place, SeriesInstanceUID=uid.generate_uid())
    assert_are(volumes(), [""])
    for place in range(4):
        elsewhere = {"ImagePositionPatient": (7 * place, 0, place)}
        write(f"{place}", VOLUMES[0, place], 0, SeriesInstanceUID=uid.generate_uid(), **elsewhere)
    assert [scan.count for scan in find_scans([Path("series")]).scans] == [1] * 4


def test_localisers_and_second_copies_are_left_out_of_any_folder():
    for place in range(4):
        path = write(f"{place}", VOLUMES[0, place], place)
    Path("series/again").write_bytes(path.read_bytes())
    write("scout", VOLUMES[1, 0], 0, SeriesInstanceUID="1.3", SeriesDescription="AAHead_Scout")
    found = find_scans([Path("series")])
    assert found.passed_over == {"localisers": 1, "images exported twice": 1}
    assert [scan.count for scan in found.scans] == [4]


def test_positions_that_an_anonymiser_zeroed_give_way_to_the_numbers():
    for place in range(4):
        write(f"{9 - place}", VOLUMES[0, place], 0, InstanceNumber=place)
    assert_are(volumes(), [""])
    assert one_scan(Path("series")).header.affines is None


@given(st.sets(st.integers(0, 12)), st.integers(0, 12), st.sampled_from([0.8, 4, 6.5]))
def test_every_gap_is_reported(places, pair, step):
    places = sorted({*places, pair, pair + 1})
    frames = [(place * step, AXIAL, {}) for place in places]
    dataset = enhanced(np.zeros((len(places), 4, 4), np.uint8), frames)
    gaps = one_scan(save(dataset, Path("a"))).gaps
    expected = [(after, d * step) for after, d in enumerate(np.diff(places), 1) if d > 1]
    assert [(gap.after, pytest.approx(gap.millimetres)) for gap in gaps] == expected


def test_a_file_of_four_dimensions_holds_a_volume_each():
    values = tissue((16, 16, 4, 3))
    found = volumes(save_nifti(Path("four.nii.gz"), values, grid()))
    assert list(found) == ["volume1", "volume2", "volume3"]
    np.testing.assert_array_equal(found["volume2"], [stretch(each) for each in values[..., 1].T])


def test_twelve_bit_jpeg_is_read():
    samples = Path(pydicom.__file__).parent / "data/test_files"
    (piece,) = slices_in((samples / "JPGExtended.dcm").read_bytes())
    (other,) = slices_in((samples / "JPEG2000.dcm").read_bytes())  # the same picture
    assert np.corrcoef(piece.pixels.ravel(), other.pixels.ravel())[0, 1] > 0.95
