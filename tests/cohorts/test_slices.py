import pytest

from tumorlab.cohorts.loading import LESION_NOTE


@pytest.fixture
def volume(folder):
    folder.images("a.png")
    folder.volume("v.nii")

    def with_cells(slices="", mask=""):
        folder.table("path,label,slices,mask", "a.png,no,,", f'v.nii,yes,"{slices}",{mask}')
        return folder

    return with_cells


def numbers(cohort):
    return [int(path.partition("#")[2]) for path in cohort.table["path"][1:]]


@pytest.mark.parametrize(
    ("cell", "expected", "noted"),
    [
        ("8-12", [8, 9, 10, 11, 12], True),
        ("3;5", [3, 5], True),
        ("9 – 10, 2, 9", [2, 9, 10], True),
        ("4.0", [4], True),
        ("ALL", list(range(1, 13)), False),
        ("middle", [6], False),
        ("middle:4", [5, 6, 7, 8], False),
        ("middle:99", list(range(1, 13)), False),
    ],
)
def test_the_table_chooses_before_the_setting(volume, cell, expected, noted):
    cohort = volume(cell).load(slices="middle:2")
    assert numbers(cohort) == expected
    assert cohort.notes == ((LESION_NOTE,) if noted else ())


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        *[(date, "date") for date in ("12-Aug", "Aug-12", "2024-08-12", "8/12/2024", "45516")],
        *[(span, "within 1-12") for span in ("0-3", "9-4", "13", "1-99999999999")],
        ("most", "must be ranges"),
        ("", "--slices RULE"),
    ],
)
def test_unusable_cells_are_refused(volume, cell, cause):
    assert cause in volume(cell).refusal()


def test_the_setting_takes_rules_only(volume):
    assert numbers(volume().load(slices="middle:2")) == [6, 7]
    assert "must be mask, all, middle or middle:N" in volume().refusal(slices="3-4")


def test_a_mask_chooses_slices(volume):
    folder = volume(mask="m.nii")
    folder.volume("m.nii", marked=[3, 4])
    cohort = folder.load(slices="all")
    assert (numbers(cohort), cohort.notes) == ([3, 4], (LESION_NOTE,))
    assert (cohort.table.lesion != "").tolist() == [False, True, True]
    assert cohort.mask(0) is None
    assert cohort.mask(1).sum() == 16


def test_an_empty_mask_chooses_nothing(volume):
    folder = volume(mask="m.nii")
    folder.volume("m.nii", marked=[])
    assert "an empty mask" in folder.refusal()
    assert "as in --slices mask,middle:5" in folder.refusal(slices="mask")
    assert len(folder.load(slices="mask,middle:2").table) == 3
