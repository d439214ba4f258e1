from pathlib import Path

import pandas as pd
import pytest

from tests.heads import audit_source
from tests.promises.helpers import save
from tests.running import run, slice_of
from tests.scans import save_nifti
from tests.whole import SHAPE, SPACING, centred, whole_head, write_whole_cohort
from tumorlab.cohorts.cases import as_cases
from tumorlab.common.errors import InputError


def write(paths):
    for seed, path in enumerate(paths):
        save_nifti(Path("data", path), whole_head(seed, False)[0], centred(SHAPE, SPACING))


def cases_of(source="data"):
    cohort = as_cases(audit_source(Path(source), shortcuts=False, whole_scans=True).cohort)
    return sorted(zip(cohort.table.patient, cohort.details.sequences, strict=True))


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/{patient}/{sequence}.nii",
        "{sequence}/{label}/{patient}/scan.nii",
        "{label}/{patient}/{sequence}/scan.nii",
        "{label}/{patient}_{sequence}.nii",
    ],
)
def test_a_patients_sequences_are_one_case_in_any_layout(layout):
    patients = {f"P{number:03}": ("normal", "tumor")[number % 2] for number in range(6)}
    write(
        layout.format(label=label, patient=patient, sequence=sequence)
        for patient, label in patients.items()
        for sequence in ("flair", "t1")
    )
    assert cases_of() == [(patient, "flair, t1") for patient in patients]


def test_two_sides_and_two_visits_are_cases_of_their_own():
    rows = [
        (f"{folder}{sequence}.nii", label, patient, sequence)
        for folder, label, patient in [
            *[("a-left-", "tumor", "A"), ("a-right-", "tumor", "A")],
            *[("b/2019/", "normal", "B"), ("b/2021/", "normal", "B")],
        ]
        for sequence in ("flair", "t1")
    ]
    write(row[0] for row in rows)
    table = pd.DataFrame(rows, columns=["path", "label", "patient", "sequence"])
    table.to_csv("data/labels.csv", index=False)
    assert cases_of() == [(patient, "flair, t1") for patient in "AABB"]


def test_a_lone_slice_among_whole_scans_is_named():
    write(f"{('normal', 'tumor')[n % 2]}/P{n:03}/scan.nii" for n in range(4))
    save(slice_of(0, "tumor"), "data/tumor/P009/slice.png")
    with pytest.raises(InputError, match=r"slice\.png: is a single slice among whole scans"):
        cases_of()


def test_the_audit_finds_a_scan_under_two_names_however_it_was_saved():
    folder = write_whole_cohort(Path("data"), 12, sequences=["flair"], masks=False)
    shape = (84, 96, 48)
    thin = centred(shape, (2, 2, 2))
    save_nifti(
        folder / "PLANTED-002/flair.nii.gz", whole_head(0, False, "flair", shape, thin)[0], thin
    )
    shorter = whole_head(1, True)[0][..., 4:] * 2
    save_nifti(folder / "PLANTED-003/flair.nii.gz", shorter, centred(SHAPE, SPACING))
    audit = audit_source(folder, whole_scans=True)
    assert audit.copies == [[0, 2], [1, 3]]
    assert audit.cohort.table.group.nunique() == 10
    assert not audit.oddities


def test_the_audit_flags_what_a_model_of_whole_scans_can_see_besides_anatomy(capsys):
    for number in range(24):
        tumor = number % 2
        shape = (56, 64, 14 + 12 * tumor)
        affine = centred(shape, (3, 3, 8 - 2 * tumor))
        for sequence in ("flair", "t1") if tumor or number == 0 else ("flair",):
            path = Path("data", ("normal", "tumor")[tumor], f"P{number:03}", f"{sequence}.nii")
            save_nifti(path, whole_head(number, False, sequence, shape, affine)[0], affine)
    assert run("audit", "--data", "data", "--out", "audit") == 0
    said = capsys.readouterr().out
    for family in ("slice count", "coverage", "spacing", "missing sequences"):
        assert f"{family} (AUC" in said
    assert "blank" not in said
    assert len(pd.read_csv("audit/cohort.csv")) == 37


def test_a_mask_chooses_slices_only_if_asked_or_for_a_papers_model(capsys):
    folder = write_whole_cohort(Path("data"), 6, sequences=["flair"])
    in_masks = sum(whole_head(seed, True)[1].any(axis=(0, 1)).sum() for seed in (1, 3, 5))
    for options, rows, said in [
        ([], 6, "taken whole"),
        (["--slices", "all"], 72, "chosen by the rule all"),
        (["--slices", "mask,middle"], in_masks + 3, "chosen by masks"),
    ]:
        assert run("audit", "--data", folder, *options, "--out", "audit") == 0
        assert said in capsys.readouterr().out
        assert len(pd.read_csv("audit/cohort.csv")) == rows
    assert run("brain", "--data", folder) == 2
    assert "papers' models and your own need chosen slices" in capsys.readouterr().err
