import gzip
import io
import struct
import subprocess
import sys
import zlib

import nibabel
import numpy as np
import pytest
from PIL import Image
from pydicom import uid

from tests.exports import CORONAL, dicom, head, save, write_series
from tests.scans import slices_in
from tumorlab.common.errors import InputError
from tumorlab.reading import find_scans, read_parallel

VOLUME = head(np.random.default_rng(0), 3, 32)


def put(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def png():
    buffer = io.BytesIO()
    Image.fromarray(VOLUME[0]).save(buffer, "PNG")
    return buffer.getvalue()


def test_junk_is_passed_over_and_counted(tmp_path):
    hidden = [".DS_Store", "._a.png", "__MACOSX/b/a.png", "Thumbs.db", ".checkpoints/a.png"]
    put(tmp_path, dict.fromkeys(hidden, png()))
    put(tmp_path, {"a.png": png(), "DICOMDIR": b"\0", "README": b"BMI notes", "todo.txt": b""})
    put(tmp_path, {"labels.csv": b"a,b", "viewer.exe": b"MZ\0\0"})
    save(dicom(None, uid.BasicTextSRStorage), tmp_path / "report.dcm")
    found = find_scans([tmp_path, tmp_path / "a.png"])
    assert [scan.name.name for scan in found.scans] == ["a.png"]
    assert not found.problems
    assert found.passed_over == {
        "hidden and system files": 5,
        "DICOMDIR indexes": 1,
        "notes": 2,
        "tables": 1,
        "other files that are not images": 1,
        "DICOM objects with no pixels": 1,
    }


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("empty.png", b"", "empty"),
        ("1.2.840.113619", b"", "empty"),
        ("IM0001", bytes(500), "content is not"),
        ("page.JPG", b"<html>Not found</html>", "content is not"),
        ("photo.dat", b"\0\0\0\x18ftypheic", "not supported"),
        ("volume.nrrd", b"NRRD0004\n", "damaged"),
        ("old.mat", b"MATLAB 5.0 MAT-file", "not supported"),
        ("far.mhd", b"NDims = 2\nDimSize = 2 2\nElementDataFile = ../a.raw\n", "beside it"),
        ("far.nhdr", b"NRRD0004\ndimension: 2\ndata file: /a.raw\n", "beside it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_image_that_cannot_be_used_is_a_problem(tmp_path, name, content, cause):
    put(tmp_path, {name: content})
    found = find_scans([tmp_path, tmp_path / "missing.png"])
    assert cause in found.problems[tmp_path / name]
    assert "no such file" in found.problems[tmp_path / "missing.png"]
    with pytest.raises(InputError, match="cannot be read"):
        slices_in(content)


def test_sizes_past_the_limit_are_refused_from_the_header_alone(tmp_path):
    for side in (8000, 60000):
        chunk = b"IHDR" + struct.pack(">II", side, side) + png()[24:29]
        patched = png()[:12] + chunk + struct.pack(">I", zlib.crc32(chunk)) + png()[33:]
        put(tmp_path, {f"{side}.png": patched})
    header = nibabel.Nifti1Header()
    header.set_data_shape((2000, 2000, 2000))
    put(tmp_path, {"a.nii.gz": gzip.compress(header.binaryblock + bytes(4))})
    save(dicom(VOLUME[0], Rows=60000, Columns=60000), tmp_path / "wide.dcm")
    save(dicom(VOLUME[0], NumberOfFrames=10**6), tmp_path / "deep.dcm")
    problems = find_scans([tmp_path]).problems
    assert ["past the limit" in problem for problem in problems.values()] == [True] * 5


def test_files_are_stacked_by_series_and_plane_and_failures_named_together(tmp_path):
    write_series(tmp_path / "a", VOLUME, SeriesInstanceUID="1.2")
    for name, series in (("other-plane-so-a-localiser", "1.2"), ("other-series", "1.3")):
        tags = {"SeriesInstanceUID": series, "ImageOrientationPatient": CORONAL}
        save(dicom(VOLUME[0], **tags), tmp_path / "a" / name)
    stack, *others = find_scans([tmp_path]).scans
    assert [file.name for file in stack.files] == ["IM0003", "IM0002", "IM0001"]
    assert [scan.count for scan in others] == [1]
    for file in stack.files[1:]:
        file.write_bytes(file.read_bytes()[:-10])
    with pytest.raises(InputError, match=r"IM0002: .*\n.*IM0001: "):
        stack.read()


def test_links_are_followed_but_not_in_circles(tmp_path):
    put(tmp_path, {"elsewhere/a.png": png(), "cohort/b.png": png()})
    (tmp_path / "cohort/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "cohort/circle").symlink_to(tmp_path / "cohort")
    (tmp_path / "cohort/broken.png").symlink_to(tmp_path / "gone.png")
    found = find_scans([tmp_path / "cohort"])
    assert [scan.name.name for scan in found.scans] == ["b.png", "a.png"]
    assert [path.name for path in found.problems] == ["broken.png"]


def test_parallel_reading_keeps_order_and_runs_little_ahead():
    items = iter(range(1000))
    results = read_parallel(lambda item: -item, items)
    assert [next(results) for _ in range(5)] == [0, -1, -2, -3, -4]
    assert next(items) < 30
    results.close()


def test_reading_imports_no_heavy_library():
    heavy = "{'pandas', 'sklearn', 'pydicom', 'nibabel', 'h5py', 'SimpleITK'}"
    code = f"import sys, tumorlab.reading; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
