import json
import re
import unicodedata
from pathlib import Path

import numpy as np
import pytest

from tests.exports import head as volume_of
from tests.exports import write_series
from tests.heads import head
from tests.promises.helpers import audited, contents, draw, first_model, result, save, table, train
from tests.running import run, runs_in, slice_of, store_of

SURNAMES = [f"Planted{letter}" for letter in "abcdefghijkl"]


def assert_grouped(found, rows):
    found = found.merge(rows, on="path", suffixes=("", "_drawn"))
    pairs = set(zip(found.group, found.patient_drawn, strict=True))
    assert len(pairs) == found.group.nunique() == found.patient.nunique() == rows.patient.nunique()


def offered(capsys):
    return re.findall(r'--patient "(.+)"   ', capsys.readouterr().err)


def neighbours(seed, count):
    """Slices of one scan: each is half the last, and half new."""
    slices = [head(seed, 112).astype(float)]
    while len(slices) < count:
        slices.append(0.55 * slices[-1] + 0.45 * head(seed + len(slices), 112))
    return [pixels.astype(np.uint8) for pixels in slices]


@pytest.mark.parametrize(
    ("layout", "source"),
    [
        ("{label}/P{patient:03}_slice{slice}.png", "names of files"),
        ("{label}/sub-{patient:03}_z{slice}.png", "names of files"),
        ("{label}/axial/case{patient}/{slice}.png", "folders that hold the files"),
        ("{label}/batch{slice}/x{patient}y/a.png", "folders that hold the files"),
        ("{label}/P{patient:03}_202{slice}/a.png", "folders that hold the files"),
        ("sub-{patient}/{label}/{slice}.png", "folders 2 up"),
    ],
)
def test_a_plain_id_is_used_and_named(layout, source, capsys):
    rows = draw(layout)
    assert_grouped(audited(), rows)
    assert source in capsys.readouterr().out


@pytest.mark.parametrize(
    "layout",
    [
        "{label}/1004{patient:02}_{slice}.png",
        lambda label, patient, slice: f"{label}/{SURNAMES[patient]} ({slice}).png",
        lambda label, patient, slice: f"{label}/{'xy'[slice]}town/{SURNAMES[patient]}/a.png",
    ],
)
def test_a_doubtful_id_is_asked_about(layout, capsys):
    rows = draw(layout)
    assert run("audit", "--data", "data") == 2
    assert_grouped(audited("data", "--patient", offered(capsys)[0]), rows)


@pytest.mark.parametrize("header", ["Pt ID", "case_no", "Patienten-ID", "ID", "Study ID", "wer"])
def test_a_column_is_used_or_asked_about(header, capsys):
    rows = draw(lambda label, patient, slice: f"{2 * patient + slice}.png")
    rows.drop(columns="slice").rename(columns={"patient": header}).to_csv(
        "data/labels.csv", index=False
    )
    options = []
    if header in ("ID", "Study ID", "wer"):
        assert run("audit", "--data", "data") == 2
        options = ["--patient", *offered(capsys)]
        assert set(audited("data", "--patient", "none").patient) == {""}
    assert_grouped(audited("data", *options), rows)
    assert f"the column '{header}'" in capsys.readouterr().out


def test_spellings_of_an_id_are_one_patient():
    def layout(label, patient, slice):
        name = unicodedata.normalize(("NFC", "NFD")[slice], f"Müller{patient}")
        return f"{label}/{name if patient % 3 else f'P0{patient}' + ' ' * slice}/{slice}.png"

    rows = draw(layout)
    assert_grouped(audited(), rows)


def test_without_ids_neighbours_and_a_volumes_slices_share_a_group():
    random = np.random.default_rng(0)
    for scan in range(12):
        for pixels in neighbours(100 * scan, 3):
            save(pixels, f"data/{('no', 'yes')[scan % 2]}/{random.integers(10**9)}.png")
    write_series(Path("data/yes"), volume_of(random, 4, 64), PatientID="ANONYMOUS")
    assert sorted(audited("data", "--slices", "all").group.value_counts()) == [3] * 12 + [4]


def test_without_ids_nothing_claims_a_patient():
    draw("{label}/{patient}.png", patients=20, slices=1)
    train("data")
    client = store_of(Path.cwd())
    assert not [n for each in runs_in(client) for n in each.data.metrics if n.startswith("patient")]
    methods = result("out/orbital-cnn")["about"]["methods"]
    assert "per patient" not in methods
    assert "no patient IDs" in methods
    assert json.loads(Path("out/orbital-cnn/metrics.json").read_text())["patient_level"] is None
    for latex in Path("out").rglob("*.tex"):
        assert "No patient IDs" in latex.read_text()
    assert "No patient IDs" in first_model().description


def write_people(**tags):
    for number in range(6):
        own = {name: values[number % len(values)] for name, values in tags.items()}
        volume = np.stack([slice_of(10 * number + n, "tumor") for n in range(2)]).astype(np.uint16)
        write_series(Path(f"export/{number}"), volume, AccessionNumber=f"A{number}", **own)


@pytest.mark.parametrize(
    "tags",
    [
        {"PatientID": ["ANONYMOUS"]},
        {
            "PatientID": ["1", "1", "2", "2", "3", "3"],
            "IssuerOfPatientID": ["NORTH", "SOUTH"],
            "PatientBirthDate": ["19500101", "19800101"],
        },
    ],
)
def test_different_people_stay_apart(tags, trained):
    write_people(**tags)
    assert run("predict", trained / "out/orbital-cnn", "export", "--out", "p") == 0
    assert table("p/patients.csv").case.nunique() == 6
    Path("t.csv").write_text("accession,label\n" + "".join(f"A{n},{n % 2}\n" for n in range(6)))
    assert run("import", "export", "--labels", "t.csv", "--out", "cohort") == 0
    assert table("cohort/labels.csv").patient.nunique() == 6


def test_one_row_for_an_id_with_two_birth_dates_is_refused(capsys):
    write_people(PatientID=["7"], PatientBirthDate=["19500101", "19800101"])
    Path("t.csv").write_text("patient,label\n7,tumor\n")
    assert run("import", "export", "--labels", "t.csv", "--out", "cohort") == 2
    assert "different birth dates" in capsys.readouterr().err


def test_only_known_and_named_columns_are_logged(capsys):
    rows = draw("{patient}-{slice}.png", patients=11)
    columns = {
        "Paciente": rows.patient.map(SURNAMES.__getitem__),
        "Befunder": rows.patient.map(lambda n: SURNAMES[n % 3]),
        "Smoker": rows.patient % 3 == 0,
        "age_at_diagnosis": 30 + 30 * (rows.label == "tumor") + rows.patient,
    }
    rows[["path", "label"]].assign(**columns).to_csv("data/labels.csv", index=False)
    train("data")
    stored = b"".join([*contents("mlruns").values(), Path("mlflow.db").read_bytes()])
    assert b"planted" not in stored.lower()
    assert "'Befunder', 'Smoker'" in capsys.readouterr().out
    assert set(table("out/tables/table1.csv").Characteristic) == {"Patients", "age_at_diagnosis"}
    train("data", "--traits", "smoker")
    assert "Smoker" in set(table("out/tables/table1.csv").Characteristic)


def test_age_under_another_header_is_checked_as_a_shortcut(capsys):
    rows = draw("{patient}.png", patients=40, slices=1)
    rows.assign(age_at_diagnosis=30 + 40 * (rows.label == "tumor")).to_csv("data/labels.csv")
    audited()
    assert "age and sex (AUC 1.00)" in capsys.readouterr().out


@pytest.mark.parametrize("names", [SURNAMES[:4], [name.lower() for name in SURNAMES[:4]]])
def test_patients_folders_are_no_classes(names, capsys):
    for number, name in enumerate(names):
        for index, pixels in enumerate(neighbours(100 * number, 5)):
            save(pixels, f"data/{name}/{index}.png")
    assert run("audit", "--data", "data") == 2
    assert "each looks like one patient" in capsys.readouterr().err
    assert audited("data", "--patient", "none").label.nunique() == 4


def test_a_number_of_slices_is_no_shortcut(capsys):
    draw("{label}/p{patient}/0.png", patients=40, slices=1)
    for patient in range(1, 40, 2):
        save(slice_of(9000 + patient, "tumor"), f"data/tumor/p{patient}/1.png")
    audited()
    assert "slice count" not in capsys.readouterr().out
