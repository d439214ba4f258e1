import csv
import datetime
import random

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tumorlab.cohorts import tables
from tumorlab.cohorts.tables import read_table
from tumorlab.common.errors import InputError
from tumorlab.common.files import write_csv


def read(tmp_path, content, required=("path", "label")):
    path = tmp_path / "table.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, required).cells


@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_text_as_people_save_it(tmp_path, separator, newline):
    header = " File Name ,CLASS,PatientID,Age (years),"
    lines = [
        "\ufeffOur study",
        "",
        header,
        'a.png, NA ,="007",61,',
        ",,,,",
        header,
        "b.png,no\u200b,7",
    ]
    table = read(tmp_path, newline.join(lines).replace(",", separator))
    assert table.to_dict("index") == {
        4: {"path": "a.png", "label": "NA", "patient": "007", "age": "61"},
        7: {"path": "b.png", "label": "no", "patient": "7", "age": ""},
    }


@given(
    st.lists(
        st.text('aZ09 äßéñÇø€\u2019,;"', min_size=1).map(lambda cell: f"x{cell}x"), min_size=1
    ),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_encoding_of_excels_gives_the_same_cells(tmp_path, cells, encoding, separator, quoting):
    table = pd.DataFrame({"path": cells, "label": cells[::-1]})
    text = table.to_csv(index=False, sep=separator, quoting=quoting, lineterminator="\r\n")
    assert read(tmp_path, text.encode(encoding)).to_dict("list") == table.to_dict("list")


@pytest.mark.parametrize("seed", range(5))
def test_what_write_csv_wrote_comes_back(tmp_path, seed):
    draw = random.Random(seed)
    cells = ["".join(draw.choices('=+-@,;"é0', k=4)) + "x" for _ in range(40)]
    write_csv(tmp_path / "t.csv", pd.DataFrame({"path": cells, "label": cells[::-1]}))
    table = read_table(tmp_path / "t.csv", ["path", "label"]).cells
    assert table.to_dict("list") == {"path": cells, "label": cells[::-1]}


def test_a_workbook_reads_as_it_is_shown(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["A sheet of notes"])
    sheet = book.create_sheet("Patients")
    for row in (["Title"], [], ["MRN", "Label", "Slices"], [7, 1.0, datetime.date(2024, 8, 12)]):
        sheet.append(row)
    sheet["A4"].number_format = "000"
    book.save(tmp_path / "t.xlsx")
    table = read_table(tmp_path / "t.xlsx", [("patient", "accession"), "label"]).cells
    assert table.to_dict("index") == {4: {"patient": "007", "label": "1", "slices": "2024-08-12"}}
    book.copy_worksheet(sheet)
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(InputError, match="each hold such a table"):
        read_table(tmp_path / "t.xlsx", ["label"])


def test_the_clearer_header_wins(tmp_path):
    table = read(tmp_path, "Patient,Patient ID,Diagnosis,Label\nPLANTED,1,glioma,yes", ["label"])
    assert list(table) == ["patient_1", "patient", "diagnosis", "label"]


def test_a_bare_id_is_a_patient_only_where_one_is_required(tmp_path):
    assert "patient" in read(tmp_path, "ID,label\n1,no", [("patient", "accession")])
    assert "patient" not in read(tmp_path, "ID,label\n1,no", ["label"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no column 'path'"),
        ("path;finding\na;b", "has no column 'label'"),
        ("path,label", "no rows"),
        ("path,label,Label\na,b,c", "both mean 'label'"),
        ("path,label\na,1.png,yes", "line 2: there are more cells"),
        ('path,label\na,"yes\nb,no\nc,no', "quotation mark"),
        ("path,label\né,no".encode("utf-16")[:-1], "is damaged"),
        (b"PK\x05\x06" + bytes(18), "not a readable xlsx"),
    ],
)
def test_refusals_name_the_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)


def test_a_missing_or_oversized_table_is_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="No such file"):
        read_table(tmp_path / "gone.csv", ["label"])
    monkeypatch.setattr(tables, "MAX_TABLE_BYTES", 10)
    with pytest.raises(InputError, match="the limit"):
        read(tmp_path, "path,label\na,b")
