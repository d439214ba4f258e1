import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.exports import head, write_export, write_series
from tests.scans import one_scan
from tumorlab.cohorts import load_cohort
from tumorlab.cohorts.pacs import Request, import_export
from tumorlab.common.errors import InputError
from tumorlab.common.workspace import Workspace
from tumorlab.reading import pixel_hash
from tumorlab.settings.schema import DataSettings

OUT = Path("cohort")
SETTINGS = DataSettings(
    source="cohort", positive=None, sequences=None, slices=None, max_groups=None, control="none"
)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return write_export(tmp_path_factory.mktemp("pacs"), side=32)


@pytest.fixture
def run(original, tmp_path):
    shutil.copytree(original.folder.parent, tmp_path, dirs_exist_ok=True)

    def run(sheet=None, slices=None, out=OUT):
        if sheet:
            Path("patients.csv").write_text(sheet)
        return import_export(
            Path("export"), Path("patients.csv"), out, Workspace.find(), Request(slices=slices)
        )

    return run


def table(path=OUT / "labels.csv"):
    return pd.read_csv(path, dtype=str, keep_default_na=False)


def edit(summary, where, **cells):
    rows = table(summary.series_table)
    rows.loc[rows.eval(where), list(cells)] = list(cells.values())
    rows.to_csv(summary.series_table, index=False, sep=";")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_messy_export_becomes_a_cohort_with_the_same_pixels(run, original):
    before = contents(Path("export"))
    summary = run(slices="2-3")
    cohort, _ = load_cohort(OUT, SETTINGS, np.mean)
    real_ids = table(summary.pseudonym_table).set_index("pseudonym")["patient"]
    expected = {
        (patient, label, "t1", pixel_hash(piece.pixels))
        for patient, label in original.labels.items()
        for piece in one_scan(next(Path("export").glob(f"*{patient}/*/SE1"))).read([2, 3])
    }
    rows = cohort.table.assign(patient=cohort.table["patient"].map(real_ids))
    assert set(map(tuple, rows[["patient", "label", "sequence", "image"]].values)) == expected
    assert {"age", "sex", "site"} <= set(cohort.traits)
    assert {"scanner", "field_strength"} <= {*cohort.traits, *cohort.details}
    assert summary.left_out == {
        "localisers": 12,
        "screen captures": 1,
        "DICOM objects with no pixels": 1,
        "images in series marked as having burned-in text": 2,
        "DICOMDIR indexes": 1,
        "notes": 1,
    }
    assert contents(Path("export")) == before


def test_nothing_planted_reaches_the_cohort(run, original):
    summary = run()
    written = b"".join(bytes(path) + content for path, content in contents(OUT).items()).lower()
    assert [word for word in original.secrets if word.lower().encode() in written] == []
    assert summary.columns_left_out == ["name", "date_of_birth"]
    for private in (summary.series_table, summary.pseudonym_table):
        assert private.is_relative_to(Path(".tumorlab").resolve())
        assert str(private) in "\n".join(summary.lines())


def test_a_rerun_writes_the_same_bytes_and_another_key_other_names(run):
    run()
    first, patients = contents(OUT), set(table()["patient"])
    run()
    assert contents(OUT) == first
    shutil.rmtree(".tumorlab")
    shutil.rmtree(OUT)
    run()
    assert patients.isdisjoint(table()["patient"])


def test_training_refuses_volumes_until_slices_are_chosen(run):
    assert any("No slices are chosen for 4 series" in line for line in run().lines())
    with pytest.raises(InputError, match="has 3 slices"):
        load_cohort(OUT, SETTINGS, np.mean)


def test_edits_are_read_back_and_planes_stay_apart(run):
    summary = run()
    assert summary.series == {"t1": 4}
    edit(summary, "sequence == 't2'", include="Yes")
    assert run().series == {"t1": 4, "t2": 4}
    edit(summary, "plane == 'coronal'", include="x")
    assert run().series == {"t1-axial": 4, "t2-axial": 4, "t1-contrast-coronal": 4}


def test_a_deleted_row_stays_out_and_edits_outlast_a_slip_in_the_spreadsheet(run):
    summary, sheet = run(), Path("patients.csv").read_text()
    edit(summary, "patient == '0086420101'", slices="2")
    rows = pd.read_csv(summary.series_table, sep=";", dtype=str)
    rows[rows["patient"] != "0086420100"].to_csv(summary.series_table, index=False)
    run(sheet.replace("0086420101", "86420101"))
    assert run(sheet).rows_without_series == ["line 4: patient 0086420100"]
    assert sorted(table()["slices"]) == ["", "", "2"]


def test_slices_come_from_the_series_table_then_the_spreadsheet_then_the_argument(run):
    summary = run("MRN,Label,Slices\n0086420100,a,1-2\n0086420101,b,2-3\n0086420102,c,")
    edit(summary, "patient == '0086420100'", slices="3")
    run(slices="middle")
    assert dict(table()[["label", "slices"]].values) == {"a": "3", "b": "2-3", "c": "middle"}
    edit(summary, "plane == 'coronal'", include="yes")
    with pytest.raises(InputError, match=r"line 3: the slices '2-3' cannot hold"):
        run()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"include": "maybe"}, "include is 'maybe'"),
        ({"sequence": ""}, "write a name like t1"),
        ({"plane": "oblique"}, "write axial"),
        ({"slices": "2-9"}, "within 1-3"),
        ({"slices": "12-Aug"}, "are a date"),
        ({"include": "no"}, "includes no series"),
    ],
)
def test_bad_edits_are_refused(run, cells, message):
    edit(run(), "include == 'yes'", **cells)
    with pytest.raises(InputError, match=message):
        run()


def test_both_sides_of_a_failed_match_are_listed(run):
    summary = run("id,label\n0086420100,a\n86420101,b\n0086420102,N/A\n5,b\n")
    zeros, unlabelled, absent = summary.unmatched_rows
    assert "line 3" in zeros and "0086420101 is: leading zeros lost?" in zeros
    assert "has no label" in unlabelled and "no usable series" in absent
    assert len(summary.unmatched_studies) == 2
    assert summary.patients == {"a": 1}


def test_007_is_not_7_and_only_the_first_study_is_suggested(run):
    volume = head(np.random.default_rng(1), 2, 32)
    for patient, date in (("007", "20210101"), ("007", "20190101"), ("7", "20200101")):
        tags = {"PatientID": patient, "StudyDate": date, "SeriesDescription": "PLANTED^NAME"}
        write_series(Path("export", date), volume, **tags)
    shutil.copytree("export/20200101", "export/again")
    summary = run("patient,label\n007,a\n7,b\n")
    rows = table(summary.series_table).query("include == 'yes'")
    assert dict(rows[["patient", "date"]].values) == {"007": "20190101", "7": "20200101"}
    assert table()["patient"].nunique() == 2
    assert table()["sequence"].str.fullmatch("unnamed-d[0-9a-f]{6}").all()
    assert summary.left_out["images exported twice"] == 2


def test_rows_join_on_accession_number_alone(run):
    summary = run("Accession No,Class\nPLANTEDACC000,a\nPLANTEDACC003,b\n")
    assert set(table(summary.pseudonym_table)["patient"]) == {"0086420100", "0086420103"}


@pytest.mark.parametrize(
    ("sheet", "message"),
    [
        ("patient,label\n0086420100,a\n0086420100,b", "lines 2 and 3 differ"),
        ("patient,accession,label\n0086420100,PLANTEDACC001,a", "belongs to patient 0086420101"),
        ("patient,label\n86420100,a", "(?s)No row of .* leading zeros"),
    ],
)
def test_an_ambiguous_or_unrelated_spreadsheet_is_refused(run, sheet, message):
    with pytest.raises(InputError, match=message):
        run(sheet)


def test_damaged_files_are_named_together_and_the_earlier_cohort_stays(run):
    run()
    before = contents(OUT)
    for path in sorted(Path("export").glob("*/*/SE1/IM0002"))[:2]:
        path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match=r"(?s)ACC000/SE1/IM0002") as refusal:
        run()
    assert "ACC001/SE1/IM0002" in str(refusal.value)
    assert contents(OUT) == before


@pytest.mark.parametrize("changed", ["images/*/*.nii.gz", "labels.csv"])
def test_a_users_work_in_the_cohort_is_never_overwritten(run, changed):
    run()
    (OUT / "images/notes.txt").write_text("notes")
    run()
    edited = next(OUT.glob(changed))
    edited.write_text("mine")
    with pytest.raises(InputError, match="was edited"):
        run()
    assert (edited.read_text(), (OUT / "images/notes.txt").read_text()) == ("mine", "notes")


@pytest.mark.parametrize(
    ("out", "message"),
    [(".", "did not write"), ("export/new", "inside the export"), ("patients.csv", "is a file")],
)
def test_unsafe_destinations_are_refused(run, out, message):
    with pytest.raises(InputError, match=message):
        run(out=Path(out))
