"""A folder per patient, with a file or series per sequence and a mask."""

import numpy as np
import pytest
from PIL import Image

from tests.exports import head, rtstruct, save, write_series
from tests.scans import ball, grid, save_nifti, tissue

THICK, THIN = grid((1, 1, 5)), grid((1, 1, 2.5), (0, 0, 0.5))
BY_TABLE = {"target": "IDH status", "slices": "mask"}


@pytest.fixture
def hospital(folder, tmp_path):
    def write(*names, table=None):
        """Each lesion lies 20 to 25 mm up. Files with `thin` in their name are on another grid."""
        for seed, name in enumerate(names):
            shape, affine = ((32, 32, 16), THIN) if "thin" in name else ((32, 32, 8), THICK)
            is_mask = any(word in name for word in ("mask", "seg", "roi", "labels", "Smith"))
            values = ball(shape, affine, (9, 9, 22.5), 4) if is_mask else tissue(shape, seed)
            save_nifti(folder.path(name), values, affine)
        rows = table or ["Patient ID;IDH status;Age", "P01;mutant;40", "P02;wildtype;60"]
        (tmp_path / "t.csv").write_text("\n".join(rows))
        return BY_TABLE | {"labels": str(tmp_path / "t.csv")}

    return write


def summary(cohort):
    return cohort.table.groupby(["patient", "label", "sequence"]).size().to_dict()


LAYOUTS = {
    "plain": ["{0}/t1.nii.gz", "{0}/flair.nii.gz", "{0}/mask.nii.gz"],
    "brats": ["all/{0}/{0}_t1.nii.gz", "all/{0}/{0}_flair.nii.gz", "all/{0}/{0}_seg.nii.gz"],
    "flat": ["{0}_T1.nii", "{0}-FLAIR.nii", "{0}_roi.nii"],
    "by sequence": ["t1/{0}.nii", "flair/{0}.nii", "masks/{0}.nii"],
    "a folder each": ["{0}/t1/image.nii", "{0}/flair/image.nii", "{0}/flair/image_mask.nii"],
    "a reader's name": ["{0}/t1.nii", "{0}/flair.nii", "{0}/Smith.nii", "{0}/brain_mask.nii"],
    "dated": ["{0}_2019/t1.nii", "{0}_2019/flair.nii", "{0}_2019/labels.nii"],
    "bids": [
        "sub-{0}/ses-1/anat/sub-{0}_ses-1_T1.nii.gz",
        "sub-{0}/ses-1/anat/sub-{0}_ses-1_FLAIR.nii.gz",
        "sub-{0}/ses-1/func/sub-{0}_ses-1_task-rest_bold.nii.gz",
        "derivatives/prep/sub-{0}/ses-1/anat/sub-{0}_ses-1_desc-preproc_T1w.nii.gz",
        "derivatives/manual/sub-{0}/ses-1/anat/sub-{0}_ses-1_label-lesion_mask.nii.gz",
    ],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_cohort(folder, hospital, layout):
    settings = hospital(*(name.format(p) for p in ("P01", "P02") for name in LAYOUTS[layout]))
    cohort = folder.load(**settings)
    assert summary(cohort) == {
        (patient, label, sequence): 2
        for patient, label in (("P01", "mutant"), ("P02", "wildtype"))
        for sequence in ("flair", "t1")
    }
    assert cohort.table.path.str.fullmatch(".*#[56]").all()
    assert list(cohort.traits) == ["age"]


def test_one_mask_serves_sequences_on_other_grids_and_a_rule_goes_before_it(folder, hospital):
    names = [f"{p}/{name}.nii" for p in ("P01", "P02") for name in ("t1_thin", "flair", "mask")]
    settings = hospital(*names)
    paths = [path for (path,) in folder.rows("path", **settings) if path.startswith("P01")]
    assert paths == [
        *(f"P01/flair.nii#{n}" for n in (5, 6)),
        *(f"P01/t1_thin.nii#{n}" for n in range(8, 12)),
    ]
    assert len(folder.load(**settings | {"slices": "middle:3"}).table) == 12


def test_everyone_is_accounted_for_and_only_counts_are_logged(folder, hospital):
    names = [
        f"{p}/{n}.nii" for p in ("P01", "P02", "P03", "P04", "P4") for n in ("t1", "t2", "mask")
    ]
    table = [
        "Study",
        "",
        "Nr\tIDH status",
        "P01\tMutant",
        "P02\twildtype",
        "P03\tNA",
        "P04\tmutant",
        "P09\tmutant",
    ]
    cohort = folder.load(**hospital(*(n for n in names if n != "P04/t2.nii"), table=table))
    assert set(cohort.table.patient) == {"P01", "P02", "P04"}
    remarks = " ".join(cohort.remarks)
    for said in (
        "without a scan: P09",
        "no row in the table: P4",
        "Missing: P04 (t2)",
        "no 'IDH status': P03",
    ):
        assert said in remarks
    assert sum("Left out: 1 patient" in note for note in cohort.notes) == 3
    assert "P0" not in " ".join(cohort.notes) + cohort.patient_source


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (["patient,IDH status", "1,a", "2,b"], "but there is 001: were zeros"),
        (["patient,IDH status", "001,a", "001,b", "002,b"], "lines 2 and 3 differ"),
        (["patient,grade", "001,a", "002,b"], "no column 'IDH status', but grade, patient"),
        (["weight,IDH status", "001,a", "002,b"], 'Add --patient "column:weight"'),
        (["who,IDH status", "x,a", "y,b"], "--patient column:HEADER"),
        (["patient,IDH status", *(f"00{n},name{n}" for n in range(9))], "too many for classes"),
    ],
)
def test_a_table_that_does_not_fit_is_refused_with_the_cause(folder, hospital, table, cause):
    assert cause in folder.refusal(**hospital("001/t1.nii", "002/t1.nii", table=table))


def test_a_mask_stays_with_its_visit(folder, hospital):
    visits = [f"{p}/{v}/t1.nii" for p in ("P01", "P02") for v in ("first", "second")]
    settings = hospital(*visits, "P01/first/mask.nii") | {"slices": "mask,middle"}
    masked = folder.load(**settings).table.query("lesion != ''").path
    assert masked.tolist() == ["P01/first/t1.nii#5", "P01/first/t1.nii#6"]
    hospital("P02/mask.nii")
    assert "P02/mask.nii: is a mask, but of no one scan or visit" in folder.refusal(**settings)
    assert not folder.load(**settings | {"segment": "none"}).table.lesion.any()


def test_two_masks_or_two_runs_are_not_chosen_between(folder, hospital):
    settings = hospital(
        *(f"{p}/{n}.nii" for p in ("P01", "P02") for n in ("t1", "a_mask", "b_mask"))
    )
    assert "has the masks P01/a_mask.nii, P01/b_mask.nii" in folder.refusal(**settings)
    assert len(folder.load(**settings, segment="b").table) == 4
    hospital("P01/t1_run-2.nii")
    assert "may differ in sequence" in folder.refusal(**settings, segment="b")


def test_a_files_name_becomes_a_sequence_only_if_many_share_it(folder, hospital):
    names = [f"{p}/{n}.nii" for p in ("P01", "P02") for n in ("T1CE", "ciss", "mask")]
    cohort = folder.load(**hospital(*names, "P01/jones.nii", "P02/dwi.nii"))
    assert set(cohort.table.sequence) == {"t1ce", "ciss"}
    assert "P01/jones.nii" in cohort.remarks[-2] and "dwi" in cohort.remarks[-1]


def test_dicom_series_with_contours_need_no_import(folder, hospital):
    rng = np.random.default_rng(0)
    for patient in ("P01", "P02"):
        tags = {
            "PatientID": f"x{patient}",
            "StudyDate": "20200101",
            "FrameOfReferenceUID": f"1.{patient[-1]}",
        }
        for name in ("AX T1", "AX T1 +C", "3-plane loc"):
            write_series(
                folder.root / patient / name[::-1], head(rng, 6, 32), SeriesDescription=name, **tags
            )
        save(rtstruct({"GTV": [(4.5, 4.5, 9, 8)]}, **tags), folder.path(f"{patient}/RS.dcm"))
    cohort = folder.load(**hospital())
    assert sorted(cohort.table.sequence) == ["t1", "t1", "t1-contrast", "t1-contrast"]
    assert [cohort.mask(row).sum() for row in range(4)] == [81] * 4


def test_class_folders_hold_sequences_and_masks_as_brats_has_them(folder, hospital):
    words = ("t1", "t1ce", "t2", "flair", "seg")
    hospital(
        *(f"{c}/Case_{n}/Case_{n}_{w}.nii.gz" for n, c in enumerate(("HGG", "LGG")) for w in words)
    )
    table = folder.load().table
    assert table.groupby("sequence").size().to_dict() == dict.fromkeys(words[:4], 4)
    assert table.lesion.all()


def test_a_picture_takes_the_mask_of_its_name(folder):
    folder.images("yes/a.png", "yes/b.png", "no/a.png")
    Image.fromarray(np.eye(16, dtype=np.uint8)).save(folder.path("yes/a_mask.png"))
    assert [bool(lesion) for (lesion,) in folder.rows("lesion")] == [False, True, False]
    folder.images("yes/c_mask.png")
    assert "yes/c_mask.png: is a mask, but of no one scan" in folder.refusal()


def test_a_table_names_the_volumes_of_one_file_and_any_column_as_the_label(folder):
    for seed, name in enumerate("abc"):
        save_nifti(folder.path(f"{name}.nii"), tissue((32, 32, 8, 2), seed), THICK)
    rows = ["path,patient,grade,sequence", 'a.nii,1,G2,"flair, t1"', "b.nii#volume1#3,2,G3,flair"]
    folder.table(*rows, "b.nii#volume2,2,G3,t1", "c.nii,3,,flair;t1")
    cohort = folder.load(target="Grade", slices="middle")
    assert cohort.table[["path", "sequence"]].to_numpy().tolist() == [
        ["a.nii#volume1#4", "flair"],
        ["b.nii#volume1#3", "flair"],
        ["a.nii#volume2#4", "t1"],
        ["b.nii#volume2#4", "t1"],
    ]
    assert "grade" not in cohort.traits
    folder.table("path,label,patient", "a.nii,yes,1", "b.nii,no,2")
    assert set(folder.load(slices="middle").table.sequence) == {"volume1", "volume2"}


def test_no_range_reaches_past_a_gap_unless_it_counts_as_preview_does(folder):
    write_series(folder.root / "s", head(np.random.default_rng(0), 9, 16))
    folder.path("s/IM0006").unlink()
    folder.images("b.png")

    def table(cell):
        folder.table("path,label,patient,slices", f"s,yes,1,{cell}", "b.png,no,2,")
        return folder

    assert "slices are missing (8 mm between slices 3 and 4)" in table("3-4").refusal()
    assert "8 mm between slices 3 and 4" in table("2-3").load().remarks[-1]
    assert table("#3-4").rows("path")[1:] == [["s/IM0007"], ["s/IM0005"]]


def test_volumes_that_nothing_tells_apart_are_neither_pooled_nor_dropped(folder, hospital):
    hospital("yes/P01/SE1/a.nii", "yes/P01/SE2/a.nii", "no/P02/a.nii", "no/P03/a.nii")
    assert "may differ in sequence" in folder.refusal(slices="middle")
    folder.path("yes/P01/SE2/a.nii").unlink()
    save_nifti(folder.path("no/P03/a.nii"), tissue((32, 32, 8, 2)), THICK)
    assert "no/P03/a.nii#volume1, no/P03/a.nii#volume2: " in folder.refusal(slices="middle")
