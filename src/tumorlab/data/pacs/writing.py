"""The imported cohort on disk: pixels with no tags, and one table."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from PIL import Image

from tumorlab.data.reading import Scan, read_parallel
from tumorlab.errors import InputError, listing
from tumorlab.files import read_json, replacing, write_csv, write_json

_TABLE = "labels.csv"
_RECEIPT = ".tumorlab-import.json"
_FROM_TAGS = ("age", "sex", "manufacturer", "scanner", "field_strength")
_MADE_BY_FILE_BROWSERS = (".DS_Store", "Thumbs.db", "desktop.ini")


@dataclass(frozen=True)
class Entry:
    """A series and its row of `labels.csv`, whose `path` says where it is written."""

    scan: Scan
    row: dict[str, str]


def check_replaceable(out: Path) -> None:
    """Refuse an `out` that holds anything but what an earlier import wrote."""
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file; give a new or empty folder for the cohort")
    receipt = read_json(out / _RECEIPT) if (out / _RECEIPT).is_file() else {"files": []}
    ours = {out / name for name in receipt["files"]}
    for path in sorted(out.rglob("*")):
        ignorable = path.name in _MADE_BY_FILE_BROWSERS or path.name.startswith("._")
        if not (path in ours or ignorable or (ours and path.is_dir() and not path.is_symlink())):
            raise InputError(
                f"{out} holds {path.relative_to(out)}, which import did not write and would "
                "delete; give a new or empty folder for the cohort"
            )
    if (out / _TABLE).is_file() and _checksum(out / _TABLE) != receipt["table"]:
        raise InputError(
            f"{out / _TABLE} was edited, and import would undo that; make the edits in the "
            "spreadsheet or the series table and delete it, or give another folder"
        )


def write_cohort(entries: Sequence[Entry], out: Path) -> None:
    """Whole or not at all: every damaged file is named, and an earlier cohort stays as it was."""
    entries = sorted(entries, key=lambda entry: entry.row["path"])
    with replacing(out) as draft:
        results = list(read_parallel(partial(_write_series, draft), entries))
        if problems := [str(result) for result in results if isinstance(result, InputError)]:
            raise InputError(
                "These files cannot be read. Replace them, or set their series' include to no:"
                + listing(problems)
            )
        write_csv(draft / _TABLE, pd.DataFrame(results).fillna(""))
        files = [_RECEIPT, _TABLE, *(entry.row["path"] for entry in entries)]
        write_json(draft / _RECEIPT, {"table": _checksum(draft / _TABLE), "files": files})


def _write_series(folder: Path, entry: Entry) -> dict[str, str] | InputError:
    try:
        slices = entry.scan.read()
    except InputError as error:
        return error
    path = folder / entry.row["path"]
    path.parent.mkdir(parents=True, exist_ok=True)
    first, *rest = (Image.fromarray(piece.pixels) for piece in slices)
    first.save(path, "TIFF", save_all=True, append_images=rest, compression="tiff_adobe_deflate")
    details = slices[0].details
    tagged = {name: _as_text(details[name]) for name in _FROM_TAGS if name in details}
    return entry.row | {name: text for name, text in tagged.items() if name not in entry.row}


def _as_text(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _checksum(path: Path) -> str:
    """Line endings do not count: git changes them on Windows."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
