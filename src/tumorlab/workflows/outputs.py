"""The folders that commands write: work in progress, and what `--out` asks for."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from tumorlab import workspace
from tumorlab.errors import InputError, TrackingError
from tumorlab.files import replacing, write_csv
from tumorlab.results import RESULT_FILE, Result


@contextmanager
def work_folder(key: str) -> Iterator[Path]:
    """Kept if the command fails, so that the same command goes on from it; deleted otherwise."""
    for number in count(1):
        folder = workspace.local_folder("work") / f"{key}-{number}"
        lock = FileLock(workspace.local_folder("locks") / f"{folder.name}.lock", timeout=0)
        with suppress(Timeout):
            lock.acquire()
            break
    try:
        folder.mkdir(exist_ok=True)
        yield folder
        shutil.rmtree(folder)
    except TrackingError as error:
        raise TrackingError(
            f"{error}\nWhat was trained is safe in {folder}. Once the store is back, the same "
            "command logs it without training again."
        ) from error
    finally:
        lock.release()


def refuse_writing_into(data: Path, target: Path, fix: str) -> None:
    if data.is_dir() and target.resolve().is_relative_to(data.resolve()):
        raise InputError(f"tumorlab would write to {target}, inside the data folder {data}. {fix}")


def check_out(out: Path, names: Iterable[str] = (), data: Path | None = None) -> None:
    """Refuse, before any training, a place that cannot be written or holds someone's own files."""
    if data:
        refuse_writing_into(data, out, "Choose another --out.")
    try:
        out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"Cannot write to {out}: {error.strerror}. Choose another --out."
        ) from None
    for target in (out / name for name in names):
        if target.exists() and not (target / RESULT_FILE).exists():
            raise InputError(f"{target} exists and is not a result. Choose another --out.")


def prediction_table(result: Result, paths: pd.Series) -> pd.DataFrame:
    rows, names = result.predictions, dict(enumerate(result.classes))
    return pd.DataFrame(
        {
            "path": paths.to_numpy(),
            "label": rows.label.map(names),
            "predicted": rows.predicted.map(names),
            **{f"p_{name}": rows[f"p{index}"] for index, name in names.items()},
            "fold": rows.fold,
        }
        | ({"filters": rows.filters} if rows.variant.any() else {})
    )


def copy_result(result: Result, target: Path, tables: dict[str, pd.DataFrame]) -> None:
    """Copy a result's folder, with `tables` that name real paths in place of its own."""
    with replacing(target) as draft:
        shutil.copytree(result.folder, draft)
        for name, table in tables.items():
            write_csv(draft / name, table)
