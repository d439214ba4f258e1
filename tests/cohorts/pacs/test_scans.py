"""What `import` makes of discs, archives, doubtful series, masks and patients' folders."""

import gzip
import shutil
import zipfile
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pytest

from tests.cohorts.pacs.test_importing import SETTINGS, edit, table
from tests.exports import SAGITTAL, head, rtstruct, save, write_series
from tests.scans import TO_NIFTI, ball, grid, laid, one_scan, save_nifti, tissue
from tumorlab.cohorts import load_cohort
from tumorlab.cohorts.pacs import Request, import_export
from tumorlab.common.errors import InputError
from tumorlab.common.workspace import Workspace

EXPORT = Path("export")


def series(patient, name, count=4, **tags):
    volume = head(np.random.default_rng(list(f"{patient}{name}".encode())), count, 24)
    tags = {"PatientID": patient, "SeriesDescription": "AX T1", "StudyDate": "20190304"} | tags
    write_series(EXPORT / patient / name, volume, **tags)
    return EXPORT / patient / name


def run(sheet="patient,label\nA,tumor\nB,normal", export=EXPORT, **request):
    Path("t.csv").write_text(sheet)
    return import_export(
        export, Path("t.csv"), Path("cohort"), Workspace.find(), Request(**request)
    )


def written(column="path"):
    return Path("cohort", table().query("label == 'tumor'")[column].iloc[0])


@pytest.mark.parametrize("missing", [[], ["IM0020", "IM0021"]], ids=["whole", "with a gap"])
def test_a_thin_sagittal_series_keeps_its_plane_place_values_and_year(missing):
    scale = {"RescaleSlope": 1.37, "RescaleIntercept": -5, "PixelSpacing": (3, 4)}
    source = series("A", "1", count=30, orientation=SAGITTAL, **scale)
    for name in missing:
        (source / name).unlink()
    assert len(run().gaps) == bool(missing)
    before, after = one_scan(source), one_scan(written())
    assert (after.header.plane, after.gaps) == ("sagittal", before.gaps)
    np.testing.assert_allclose(after.header.affines, before.header.affines, atol=1e-3)
    for old, new in zip(before.read(), after.read(), strict=True):
        np.testing.assert_array_equal(new.pixels, old.pixels)
    elsewhere = nibabel.load(written())
    np.testing.assert_allclose(TO_NIFTI @ elsewhere.affine @ [0, 0, 29, 1], [116, 0, 0, 1])
    np.testing.assert_allclose(
        elsewhere.dataobj[..., 29].T, list(before.frames())[-1].values, atol=1e-3
    )
    assert table().year.tolist() == ["2019"]
    assert b"0304" not in gzip.decompress(written().read_bytes())[:1000]


def test_an_outline_becomes_a_mask_with_none_of_its_names():
    tags = {"PatientID": "A", "FrameOfReferenceUID": "1.3"}
    source = series("A", "1", **tags)
    regions = {"PLANTED gtv": [(2.5, 2.5, 5, 4)], "BODY": [(0, 0, 20, 0)]}
    outline = save(rtstruct(regions, **tags), EXPORT / "RS.dcm")
    series("B", "1")
    assert run().guessed_segments == ["'PLANTED gtv'"]
    np.testing.assert_array_equal(laid(written("mask"), written()), laid(outline, source))
    assert b"PLANTED" not in Path("cohort/labels.csv").read_bytes()
    save(rtstruct(regions | {"GTV2": [(1, 1, 4, 8)]}, **tags), outline)
    with pytest.raises(InputError, match="--segment NAME"):
        run()
    assert (run(segments=["gtv2"]).masks, run(segments=["none"]).masks) == (1, 0)


def test_patients_folders_give_the_same_cohort_after_import_under_any_target():
    for seed, patient in enumerate(("Smith 1", "Jones 2", "Brown 3")):
        for name in ("t1ce", "flair"):
            values = tissue((32, 32, 8), [seed, len(name)])
            save_nifti(EXPORT / patient / f"{patient}_{name}.nii.gz", values, grid())
        save_nifti(
            EXPORT / patient / "seg.nii.gz",
            ball((9, 9, 9), grid((2, 2, 3)), 12, 4),
            grid((2, 2, 3)),
        )
    sheet = "Code,IDH,Grade\nSmith 1,mutant,G2\nJones 2,wildtype,G3\nBrown 3,,G3"

    def rows(source, **changes):
        cohort, _ = load_cohort(source, SETTINGS.model_copy(update=changes), np.mean)
        return sorted(cohort.table[["label", "sequence", "image", "lesion"]].to_numpy().tolist())

    assert run(sheet, target="idh").unmatched_rows == ["line 4: patient Brown 3 has no label"]
    assert rows(Path("cohort")) == rows(EXPORT, labels="t.csv", target="idh", slices="mask")
    run(sheet.replace("Code", "Patient"))
    assert rows(Path("cohort"), target="grade") == rows(EXPORT, labels="t.csv", target="grade")
    everything = (
        " ".join(map(str, Path("cohort").rglob("*"))) + Path("cohort/labels.csv").read_text()
    )
    assert "smith" not in everything.lower()


@pytest.mark.parametrize("second", ["AX T1", "AX T1 efter"])
def test_two_t1_series_that_say_nothing_of_contrast_are_asked_about(second):
    series("A", "1", SeriesNumber=3)
    series("A", "2", SeriesNumber=9, SeriesDescription=second)
    series("B", "1")
    summary = run()
    assert summary.patients == {"normal": 1}
    assert sorted(summary.unknown_contrast) == ["patient A, series 3", "patient A, series 9"]
    edit(summary, "number == '3'", include="yes")
    with pytest.raises(InputError, match="contrast is 'unknown'; write yes or no"):
        run()
    rows = pd.read_csv(summary.series_table, sep=";", dtype=str)
    rows.replace("unknown", "no").to_csv(summary.series_table, index=False)
    assert run().series == {"t1": 2}


def test_an_exclusion_outlives_the_splitting_of_its_series():
    for patient in "AB":
        series(
            patient,
            "low",
            SeriesInstanceUID=f"1.{ord(patient)}",
            DiffusionBValue=0.0,
            SeriesDescription="DWI",
        )
    edit(run(), "patient == 'A'", include="no")
    for patient in "AB":
        series(
            patient,
            "high",
            SeriesInstanceUID=f"1.{ord(patient)}",
            DiffusionBValue=800.0,
            SeriesDescription="DWI",
        )
    for _ in range(2):
        summary = run()
        assert (summary.patients, summary.series) == ({"normal": 1}, {"dwi-b800": 1})
    assert sorted(table(summary.series_table).part) == ["b0", "b0", "b800", "b800"]


def test_a_viewer_on_the_disc_is_passed_over_but_a_damaged_slice_is_not():
    source = series("A", "1")
    for name in (
        "viewer.exe",
        "viewer/run.dll",
        "viewer/jre/cacerts",
        "viewer/icon.png",
        "logo.svg",
    ):
        (EXPORT / name).parent.mkdir(exist_ok=True)
        (EXPORT / name).write_bytes(b"\xfe\xed\0\0")
    assert run().series == {"t1": 1}
    (source / "IM0002").write_bytes(bytes(300))
    with pytest.raises(InputError, match="IM0002"):
        run()


def test_archives_within_archives_give_the_folders_cohort_and_leave_nothing_behind():
    series("A", "1"), series("B", "1")
    run()
    expected = Path("cohort/labels.csv").read_text()
    for patient in "AB":
        shutil.make_archive(str(EXPORT / patient), "zip", EXPORT / patient)
        shutil.rmtree(EXPORT / patient)
    for export in (EXPORT, Path(shutil.make_archive("all", "zip", EXPORT))):
        summary = run(export=export)
        assert (Path("cohort/labels.csv").read_text(), summary.left_out) == (expected, {})
        assert table(summary.series_table).first_file[0].endswith(f"{export.name}/A.zip/1/IM0004")
    assert not any(Path(".tumorlab/unpacked").iterdir())


@pytest.mark.parametrize(
    ("name", "size", "cause"),
    [
        ("../outside.dcm", 1, "would lie outside"),
        ("a\\..\\..\\outside.dcm", 1, "would lie outside"),
        ("/outside.dcm", 1, "would lie outside"),
        ("zeros", 260 * 10**6, "100 times an archive's size"),
        ("inner.zip", 10, "export.zip/inner.zip is damaged"),
    ],
)
def test_an_unsafe_archive_is_refused(name, size, cause):
    with zipfile.ZipFile("export.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(zipfile.ZipInfo(name), bytes(size), zipfile.ZIP_DEFLATED)
    with pytest.raises(InputError, match=cause):
        run(export=Path("export.zip"))
    assert not list(Path().rglob("outside.dcm"))
