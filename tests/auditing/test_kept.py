import os
import shutil

import pytest

from tests.running import PATIENT, write_cohort
from tumorlab.auditing import kept as kept_audit
from tumorlab.common.workspace import Workspace
from tumorlab.inputs.prepared import prepare
from tumorlab.settings.loading import load_settings


@pytest.fixture
def folder(tmp_path):
    return write_cohort(tmp_path / "cohort", patients=6)


def read(folder, **changes):
    return prepare(load_settings("train", {"source": str(folder)} | changes), Workspace.find())


def test_an_unchanged_cohort_is_not_read_again(folder, monkeypatch):
    first = read(folder)
    monkeypatch.delattr(kept_audit, "audit_cohort")
    again = read(folder)
    assert again.cohort.table.equals(first.cohort.table)
    assert again.audit.summary == first.audit.summary
    assert (again.cohort.pixels(3) == first.cohort.pixels(3)).all()


def test_a_changed_moved_or_removed_file_is_seen_and_so_is_a_setting(folder):
    first, second = (folder / "normal" / PATIENT.format(n) / "0.png" for n in (0, 2))
    # Of one size, so that only the time of the change tells.
    size = max(file.stat().st_size for file in (first, second))
    for file in (first, second):
        os.truncate(file, size)
    assert read(folder).cohort.table.group.nunique() == 6

    before = first.stat()
    shutil.copyfile(second, first)
    os.utime(first, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert read(folder).cohort.table.group.nunique() == 5

    first.rename(folder / "tumor" / PATIENT.format(1) / "9.png")
    assert (read(folder).cohort.table.label == "tumor").sum() == 7
    second.unlink()
    assert len(read(folder).cohort.table) == 11
    assert read(folder, positive="normal").cohort.classes == ("tumor", "normal")
