"""One slice, saved in every way, reads the same."""

import itertools

import cv2
import h5py
import nibabel
import numpy as np
import pytest
import SimpleITK
from PIL import Image
from pydicom import uid
from pydicom.dataset import Dataset

from tests.exports import AXIAL, CORONAL, SAGITTAL, dicom, head, save, write_series
from tests.scans import laid, one_scan, slices_in
from tumorlab.common.errors import InputError
from tumorlab.reading import find_scans, pixel_hash
from tumorlab.reading.pixels import final_pixels, stretch

VOLUME = (head(np.random.default_rng(0), 4, 48)[:, :, :40] // 5).astype(np.uint8)
SLICE = VOLUME[1]
DEEP = SLICE.astype(np.uint16) * 13 + 300
LPS = np.diag([-1.0, -1, 1, 1])


def read(path):
    return [piece.pixels for piece in one_scan(path).read()]


def picture(values, kind, mode=None, **options):
    image = Image.fromarray(values)
    return lambda path: (image.convert(mode) if mode else image).save(path, kind, **options)


def tagged(values, **tags):
    return lambda path: save(dicom(values, **tags), path)


def turned_by_exif(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return picture(np.rot90(SLICE), kind, exif=exif)


def without_preamble(implicit):
    def write(path):
        dataset = dicom(DEEP)
        del dataset.file_meta
        dataset.save_as(path, implicit_vr=implicit, little_endian=True)

    return write


def run_length_encoded(path):
    dataset = dicom(DEEP)
    dataset.compress(uid.RLELossless, encoding_plugin="pydicom")
    save(dataset, path)


def cheng(path):
    with h5py.File(path, "w", userblock_size=512) as file:
        file["cjdata/image"] = DEEP.astype(np.int16).T
        file["cjdata/tumorMask"] = (SLICE > 150).astype(np.uint8).T
        file["cjdata/label"] = [[2.0]]
        file["cjdata/PID"] = np.array([[ord(letter)] for letter in "MR0123B"], np.uint16)
    with path.open("r+b") as stream:
        stream.write(b"MATLAB 7.3 MAT-file")


def nifti(kind):
    return lambda path: path.write_bytes(kind(SLICE.T * 0.37 - 5, LPS).to_bytes())


def itk(kind, ending, compressed):
    def write(path):
        image = SimpleITK.GetImageFromArray(DEEP[None])
        SimpleITK.WriteImage(image, path.with_suffix(ending), compressed, imageIO=kind)
        path.with_suffix(ending).rename(path)

    return write


def padded(path):
    values = np.where(SLICE == 0, -32768, SLICE.astype(np.int16))
    dataset = dicom(values)
    dataset.add_new("PixelPaddingValue", "SS", -32768)
    save(dataset, path)


WRITERS = {
    "png": picture(SLICE, "PNG"),
    "png-16": picture(DEEP, "PNG"),
    "png-rgb-16": lambda path: path.write_bytes(cv2.imencode(".png", np.dstack([DEEP] * 3))[1]),
    "tiff-rgb-16": lambda path: path.write_bytes(cv2.imencode(".tif", np.dstack([DEEP] * 3))[1]),
    **{f"png-{mode}": picture(SLICE, "PNG", mode) for mode in ("RGB", "RGBA", "LA", "P")},
    "png-exif": turned_by_exif("PNG"),
    "tiff-exif": turned_by_exif("TIFF"),
    "tiff-cmyk": picture(SLICE, "TIFF", "CMYK"),
    "tiff-big-endian": picture(DEEP.astype(">u2"), "TIFF"),
    "tiff-32": picture(DEEP.astype(np.int32) * 1000 - 10**6, "TIFF"),
    "tiff-float": picture(SLICE.astype(np.float32) / 256, "TIFF"),
    "bmp": picture(SLICE, "BMP"),
    "gif": picture(SLICE, "GIF"),
    "webp": picture(SLICE, "WEBP", lossless=True),
    "dicom": tagged(DEEP),
    "dicom-rgb": tagged(np.dstack([SLICE] * 3)),
    "dicom-signed": tagged(DEEP.astype(np.int16) - 2000),
    "dicom-monochrome1": tagged(4095 - DEEP, PhotometricInterpretation="MONOCHROME1"),
    "dicom-rescaled": tagged(4095 - DEEP, RescaleSlope=-1.7, RescaleIntercept=20),
    "dicom-turned": tagged(DEEP[::-1].T.copy(), ImageOrientationPatient=(0, -1, 0, 1, 0, 0)),
    "dicom-mirrored": tagged(DEEP[:, ::-1].copy(), ImageOrientationPatient=(-1, 0, 0, 0, 1, 0)),
    "dicom-bare-implicit": without_preamble(True),
    "dicom-bare-explicit": without_preamble(False),
    "dicom-rle": run_length_encoded,
    "nifti-1": nifti(nibabel.Nifti1Image),
    "nifti-2": nifti(nibabel.Nifti2Image),
    "nrrd": itk("NrrdImageIO", ".nrrd", compressed=False),
    "nrrd-gzip": itk("NrrdImageIO", ".nrrd", compressed=True),
    "metaimage": itk("MetaImageIO", ".mha", compressed=False),
    "metaimage-zlib": itk("MetaImageIO", ".mha", compressed=True),
    "dicom-padded": padded,
    "matlab": cheng,
}


@pytest.mark.parametrize("way", WRITERS)
def test_a_slice_reads_the_same_however_it_was_saved(tmp_path, way):
    path = tmp_path / "misnamed.JPG"
    WRITERS[way](path)
    (from_file,), (from_memory,) = one_scan(path).read(), slices_in(path.read_bytes())
    assert pixel_hash(from_file.pixels) == pixel_hash(from_memory.pixels)
    np.testing.assert_array_equal(from_file.pixels, stretch(SLICE))
    assert from_file.number is None


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("way", WRITERS)
def test_a_truncated_file_is_refused_or_intact_and_never_passed_over(tmp_path, way):
    path = tmp_path / "slice.dcm"
    WRITERS[way](path)
    content = path.read_bytes()
    for length in [*range(0, 480, 23), *range(480, len(content), len(content) // 9)]:
        path.write_bytes(content[:length])
        assert not find_scans([path]).passed_over, length
        try:
            (pixels,) = read(path)
        except InputError as error:
            assert str(path) in str(error)
        else:
            np.testing.assert_array_equal(pixels, stretch(SLICE))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("compression", [None, "tiff_adobe_deflate"])
def test_a_truncated_tiff_does_not_lose_pages_in_silence(tmp_path, compression):
    path = tmp_path / "volume.tif"
    first, *rest = map(Image.fromarray, VOLUME)
    first.save(path, save_all=True, append_images=rest, compression=compression)
    np.testing.assert_array_equal(read(path), [stretch(values) for values in VOLUME])
    content = path.read_bytes()
    for length in range(8, len(content) - 32, 29):
        path.write_bytes(content[:length])
        with pytest.raises(InputError):
            read(path)


@pytest.mark.parametrize(
    ("orientation", "plane"), [(AXIAL, "axial"), (CORONAL, "coronal"), (SAGITTAL, "sagittal")]
)
def test_a_series_equals_its_nifti_in_all_48_orientations(tmp_path, orientation, plane):
    expected = [stretch(values) for values in VOLUME]
    write_series(tmp_path / "series", VOLUME, orientation)
    np.testing.assert_array_equal(read(tmp_path / "series"), expected)
    affine = np.eye(4)
    across, down = orientation[:3], orientation[3:]
    affine[:3, :3] = np.column_stack([across, down, 4 * np.abs(np.cross(across, down))])
    image = nibabel.Nifti1Image(VOLUME.T, LPS @ affine)
    for axes in itertools.permutations(range(3)):
        for signs in itertools.product((1, -1), repeat=3):
            slices = slices_in(image.as_reoriented(np.column_stack([axes, signs])).to_bytes())
            np.testing.assert_array_equal([piece.pixels for piece in slices], expected)
    assert [(piece.number, piece.details["plane"]) for piece in slices[:2]] == [
        (1, plane),
        (2, plane),
    ]


def test_enhanced_frames_take_their_own_position_and_slope(tmp_path):
    stored, groups = [2, 0, 3, 1], []
    for place in stored:
        group, position, turn, scale = Dataset(), Dataset(), Dataset(), Dataset()
        position.ImagePositionPatient = [0, 0, place]
        turn.ImageOrientationPatient = list(AXIAL)
        scale.RescaleSlope, scale.RescaleIntercept = -1, 255
        group.PlanePositionSequence, group.PlaneOrientationSequence = [position], [turn]
        group.PixelValueTransformationSequence = [scale]
        groups.append(group)
    path = save(
        dicom(255 - VOLUME[stored], PerFrameFunctionalGroupsSequence=groups), tmp_path / "a"
    )
    np.testing.assert_array_equal(read(path), [stretch(values) for values in VOLUME])
    assert [piece.number for piece in one_scan(path).read([4, 2])] == [4, 2]
    with pytest.raises(InputError, match="no slice 5; choose from 1 to 4"):
        one_scan(path).read([5])


def test_oblong_pixels_become_square_alike_in_every_format(tmp_path):
    save(dicom(DEEP, PixelSpacing=(1.5, 1)), tmp_path / "a.dcm")
    nibabel.save(nibabel.Nifti1Image(SLICE.T, LPS * [1, 1.5, 1, 1]), tmp_path / "a.nii.gz")
    Image.fromarray(SLICE).save(tmp_path / "a.tif", dpi=(300, 200))
    first, *others = (read(path)[0] for path in tmp_path.glob("a.*"))
    assert first.shape == laid(tmp_path / "a.nii.gz", tmp_path / "a.dcm")[0].shape == (72, 40)
    np.testing.assert_array_equal(others, [first, first])


def test_chengs_files_bring_label_patient_and_mask(tmp_path):
    cheng(tmp_path / "1.mat")
    (piece,) = one_scan(tmp_path / "1.mat").read()
    assert (piece.label, one_scan(tmp_path / "1.mat").patient) == ("glioma", "MR0123")
    np.testing.assert_array_equal(piece.mask, SLICE > 150)


def test_chroma_noise_is_grey_but_a_red_arrow_is_colour(tmp_path):
    noise = np.random.default_rng(0).integers(-6, 7, (*SLICE.shape, 3))
    noisy = np.clip(SLICE[..., None] + noise, 0, 255).astype(np.uint8)
    Image.fromarray(noisy).save(tmp_path / "noisy.jpg", quality=90)
    noisy[10:13, 10:20] = (255, 0, 0)
    Image.fromarray(noisy).save(tmp_path / "arrow.jpg", quality=90)
    assert read(tmp_path / "noisy.jpg")[0].shape == SLICE.shape
    assert read(tmp_path / "arrow.jpg")[0].shape == (*SLICE.shape, 3)


@pytest.mark.parametrize("seed", range(40))
def test_the_contrast_rule_is_idempotent(seed):
    rng = np.random.default_rng(seed)
    shape = (*rng.integers(1, 90, 2), *([3] if seed % 3 == 0 else []))
    values = rng.lognormal(0, rng.uniform(0, 3), shape) * (rng.random(shape) < rng.random() ** 6)
    values.flat[0] = (np.nan, np.inf, -50, 0)[seed % 4]
    once = final_pixels(values, rng.choice([1, 0.7, 2]))
    assert once.dtype == np.uint8
    np.testing.assert_array_equal(final_pixels(once, 1), once)


def test_one_hot_pixel_does_not_darken_a_slice():
    hot = DEEP.copy()
    hot[0, 0] = 65535
    assert stretch(hot).mean() == pytest.approx(stretch(DEEP).mean(), rel=0.03)


def test_details_identify_no_one(tmp_path):
    dataset = dicom(DEEP, PatientName="PLANTED^NAME", PatientID="007", PatientAge="101Y")
    (piece,) = one_scan(save(dataset, tmp_path / "a")).read()
    assert one_scan(tmp_path / "a").patient == "007"
    assert piece.details.keys() == {"format", "bytes_per_pixel", "age"}
    assert piece.details["age"] == 90
