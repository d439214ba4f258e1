"""Folders of format 1 have no receipt, so tumorlab's files are known there by their content."""

import hashlib
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tumorlab.common.files import read_json
from tumorlab.ownership import purposes
from tumorlab.ownership.purposes import Purpose

_OPENING_BYTES = 4096
_IMPORT_RECEIPT = ".tumorlab-import.json"
_LONE_FILES = {
    "audit.html": (purposes.AUDIT, r"(?s).*<title>Audit of the cohort</title>"),
    "cohort.csv": (purposes.AUDIT, r"path,label,patient,group,sequence,image,copy_set,odd\r?\n"),
    "patients.csv": (purposes.PREDICTIONS, r"case,slices,predicted(,p_[^,\n]+)+\r?\n"),
    "predictions.csv": (
        purposes.PREDICTIONS,
        r"path,label,predicted,.*,threshold,answered_by,patient,scan(,explanation)?\r?\n",
    ),
}


def recognised_files(folder: Path) -> dict[Path, Purpose]:
    found = _report(folder) | _result(folder) | _study(folder) | _cohort(folder)
    for name, (purpose, opening) in _LONE_FILES.items():
        if re.match(opening, _opening(folder / name)):
            found[folder / name] = purpose
    if found.get(folder / "predictions.csv") is purposes.PREDICTIONS:
        pictures = folder.glob("explanations/[0-9][0-9][0-9][0-9][0-9]-*.png")
        found |= dict.fromkeys(pictures, purposes.PREDICTIONS)
    return {file: purpose for file, purpose in found.items() if file.is_file()}


def _files(purpose: Purpose, folder: Path) -> list[Path]:
    patterns = {*purpose.patterns, *purposes.ONLY_FORMAT_1} - set(purposes.SINCE_FORMAT_1)
    return replace(purpose, patterns=tuple(patterns)).files_in(folder)


def _opening(file: Path) -> str:
    if not file.is_file():
        return ""
    with file.open("rb") as stream:
        return stream.read(_OPENING_BYTES).decode(errors="replace")


def _report(folder: Path) -> dict[Path, Purpose]:
    page = _opening(folder / "report.html")
    if "For research use only. The tables are also in" not in page:
        return {}
    purpose = purposes.REPORT if "<title>tumorlab runs</title>" in page else purposes.SUMMARY
    files = [folder / "report.html"]
    for latex in folder.glob("tables/*.tex"):
        if _opening(latex).startswith(r"\begin{table} % needs \usepackage{booktabs}"):
            files += [latex, latex.with_suffix(".csv")]
    return dict.fromkeys(set(files) & set(_files(purposes.SUMMARY, folder)), purpose)


def _result(folder: Path) -> dict[Path, Purpose]:
    try:
        evaluated = read_json(folder / "result.json")["about"]["experiment"] == "evaluate"
    except OSError, ValueError, KeyError, TypeError:
        return {}
    if evaluated:
        return dict.fromkeys(_files(purposes.EVALUATION, folder), purposes.EVALUATION)
    files = [*_files(purposes.RESULT, folder), *folder.glob("model/code/tumorlab/**/*")]
    return dict.fromkeys(files, purposes.RESULT)


def _study(folder: Path) -> dict[Path, Purpose]:
    if not _opening(folder / "trials.csv").startswith("trial,objective,"):
        return {}
    return dict.fromkeys(purposes.STUDY.files_in(folder), purposes.STUDY)


def _cohort(folder: Path) -> dict[Path, Purpose]:
    with suppress(OSError, ValueError, KeyError, TypeError):
        receipt, table = read_json(folder / _IMPORT_RECEIPT), folder / "labels.csv"
        listed = {folder / name for name in receipt["files"]}
        files = [folder / _IMPORT_RECEIPT, *listed.intersection(folder.glob("images/*/*.tif"))]
        content = table.read_bytes().replace(b"\r\n", b"\n") if table.is_file() else b""
        if hashlib.sha256(content).hexdigest() == receipt["table"]:
            files.append(table)
        return dict.fromkeys(files, purposes.COHORT)
    return {}
