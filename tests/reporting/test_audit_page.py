import re

import pandas as pd

from tests.heads import COPIES, audited, head
from tumorlab.reporting import audit_page
from tumorlab.reporting.audit_page import write_audit


def written(tmp_path, images):
    audit = audited(tmp_path / "data", images, shortcuts=False)
    write_audit(audit, audit.warnings + audit.cohort.notes, tmp_path / "out")
    table = pd.read_csv(tmp_path / "out/cohort.csv", dtype=str, keep_default_na=False)
    return table, (tmp_path / "out/audit.html").read_text(encoding="utf-8")


def test_findings_are_shown_under_their_real_paths(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/notes.txt").write_text("scanned on two days")
    table, page = written(
        tmp_path,
        {
            "no/blank.png": head(0) * 0,
            "no/first.png": head(0),
            "yes/other.png": head(1),
            "yes/second.png": COPIES["turned"](head(0)),
        },
    )
    for advice in ("one of those labels is wrong", "These show nothing", "Give each patient a"):
        assert advice in page
    assert list(table)[:6] == ["path", "label", "patient", "group", "sequence", "image"]
    assert table["copy_set"].tolist() == ["", "1", "", "1"]
    assert table["odd"].tolist() == ["blank", "", "", ""]
    sections = dict(re.findall(r"<h2>(.*?)</h2>(.*?)(?=<h2>|</body>)", page, re.DOTALL))
    assert "Set 1: different labels" in sections["Copies"]
    assert re.findall(r'alt="(.*?)"', sections["Copies"]) == ["no/first.png", "yes/second.png"]
    assert "no/blank.png" in sections["Blank and odd images"]
    assert "<td>1</td>" in sections["Files passed over"]
    assert set(re.findall(r'(?:src|href)="(.{10})', page)) == {"data:image"}


def test_names_stay_text(tmp_path):
    table, page = written(tmp_path, {"no/=1+1/<script>.png": head(0), "yes/b/1.png": head(1)})
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert table["patient"][0] == "'=1+1"


def test_the_page_is_bounded_and_the_table_is_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(audit_page, "_MOST_SETS", 2)
    monkeypatch.setattr(audit_page, "_MOST_ON_SHEETS", 6)
    images = {f"no/{copy}{seed}.png": head(seed) for seed in range(5) for copy in "ab"}
    table, page = written(tmp_path, images | {"yes/1.png": head(4)})
    assert len(table) == 11
    assert "2 of 5 sets are shown" in page
    assert page.index("Set 5: different labels") < page.index("Set 1")
    assert page.count("<img") == 3 + 2 + 3 + 1
