"""The imported cohort on disk: pixels with no tags, and one table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pandas as pd
from PIL import Image

from tumorlab.common.errors import InputError, listing
from tumorlab.common.files import write_csv
from tumorlab.ownership import publishing, purposes
from tumorlab.reading import Scan, read_parallel

_TABLE = "labels.csv"
_FROM_TAGS = ("age", "sex", "manufacturer", "scanner", "field_strength")


@dataclass(frozen=True)
class Entry:
    """A series and its row of `labels.csv`, whose `path` says where it is written."""

    scan: Scan
    row: dict[str, str]


def write_cohort(entries: Sequence[Entry], out: Path) -> None:
    """Whole or not at all: every damaged file is named, and an earlier cohort stays as it was."""
    entries = sorted(entries, key=lambda entry: entry.row["path"])
    with publishing(out, purposes.COHORT) as draft:
        results = list(read_parallel(partial(_write_series, draft), entries))
        if problems := [str(result) for result in results if isinstance(result, InputError)]:
            raise InputError(
                "These files cannot be read. Replace them, or set their series' include to no:"
                + listing(problems)
            )
        write_csv(draft / _TABLE, pd.DataFrame(results).fillna(""))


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
