"""Compressed DICOM, made here and from real scanners."""

import io

import gdcm
import numpy as np
import pydicom
import pytest
from pydicom.encaps import encapsulate, get_frame

from tests.exports import dicom, head, save
from tests.scans import laid, one_scan, slices_in
from tumorlab.common.errors import InputError
from tumorlab.reading import pixel_hash
from tumorlab.reading.pixels import stretch

VOLUME = head(np.random.default_rng(0), 2, 64)


def compressed(folder, values, encoding):
    reader, change, writer = (
        gdcm.ImageReader(),
        gdcm.ImageChangeTransferSyntax(),
        gdcm.ImageWriter(),
    )
    reader.SetFileName(str(save(dicom(values), folder / "plain")))
    assert reader.Read()
    change.SetTransferSyntax(gdcm.TransferSyntax(getattr(gdcm.TransferSyntax, encoding)))
    change.SetInput(reader.GetImage())
    assert change.Change()
    writer.SetFileName(str(folder / "packed"))
    writer.SetFile(reader.GetFile())
    writer.SetImage(change.GetOutput())
    assert writer.Write()
    assert pydicom.dcmread(folder / "packed").file_meta.TransferSyntaxUID.is_compressed
    return (folder / "packed").read_bytes()


def with_stream(content, change):
    dataset, buffer = pydicom.dcmread(io.BytesIO(content)), io.BytesIO()
    dataset.PixelData = encapsulate([change(get_frame(dataset.PixelData, 0, number_of_frames=1))])
    dataset.save_as(buffer)
    return buffer.getvalue()


@pytest.mark.parametrize(
    "encoding", ["JPEGLosslessProcess14_1", "JPEGLSLossless", "JPEG2000Lossless"]
)
def test_lossless_frames_decode_and_a_short_stream_is_refused(tmp_path, encoding):
    slices = slices_in(compressed(tmp_path, VOLUME, encoding))
    np.testing.assert_array_equal([s.pixels for s in slices], [stretch(v) for v in VOLUME])
    content = compressed(tmp_path, VOLUME[0], encoding)
    with pytest.raises(InputError, match="cut short"):
        slices_in(with_stream(content, lambda stream: stream[: len(stream) // 2]))


def test_a_stream_on_which_gdcm_aborts_is_an_error_and_reading_goes_on(tmp_path):
    content = compressed(tmp_path, VOLUME[0], "JPEGLosslessProcess14_1")
    impossible_precision = with_stream(content, lambda stream: stream[:6] + b"\x6f" + stream[7:])
    with pytest.raises(InputError, match="damaged"):
        slices_in(impossible_precision)
    np.testing.assert_array_equal(slices_in(content)[0].pixels, stretch(VOLUME[0]))


def test_nine_real_encodings_read_the_same(real_data):
    files = sorted((real_data / "formats/one-image-nine-encodings").iterdir())
    stored = pydicom.dcmread(files[0]).pixel_array
    assert stored.sum() == 38_036_663
    hashes = [pixel_hash(one_scan(file).read()[0].pixels) for file in files]
    assert hashes == [pixel_hash(stretch(stored))] * 9


@pytest.mark.parametrize(
    ("name", "count", "plane"),
    [
        ("series", 12, "sagittal"),
        ("enhanced-multiframe.dcm", 40, "axial"),
        ("head-psr.nii.gz", 120, "axial"),
    ],
)
def test_real_volumes(real_data, name, count, plane):
    slices = one_scan(real_data / "formats" / name).read()
    assert [piece.details["plane"] for piece in slices] == [plane] * count


def test_a_real_mask_marks_consecutive_slices(real_data):
    masks = laid(real_data / "formats/tumor-mask.nii.gz", real_data / "formats/tumor.nii.gz")
    assert [number for number, mask in enumerate(masks, 1) if mask.any()] == list(range(10, 19))
