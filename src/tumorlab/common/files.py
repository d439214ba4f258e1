"""Writing files so that they are whole or absent, and safe to open."""

import hashlib
import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

# Starts the name of what is still being written, or was when its process was killed.
PARTIAL = ".partial-"
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path at which to make a file or folder, which then takes `target`'s place."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=PARTIAL) as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.move(target, Path(scratch) / ".replaced")
        draft.replace(target)


def write_json(path: Path, content: Any) -> None:
    with replacing(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def write_csv(path: Path, table: pd.DataFrame) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    with replacing(path) as draft:
        table.astype(object).map(_as_text).rename(columns=_as_text).to_csv(
            draft, index=False, lineterminator="\n"
        )


def digest(*parts: object) -> str:
    """A short, stable name for any values that JSON can hold."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:20]


@cache
def code_digest(*patterns: str) -> str:
    """Of the package's files that match: in a cache's key, it retires what older code computed."""
    package = Path(__file__).parents[1]
    matches = [sorted(package.glob(pattern)) for pattern in patterns]
    assert all(matches), patterns
    return digest([file.read_text(encoding="utf-8") for files in matches for file in files])


def _as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.startswith(_FORMULA_STARTS) else cell
