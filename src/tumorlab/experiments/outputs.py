"""The folders that commands write: work in progress, and what `--out` asks for."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from tumorlab.common import workspace
from tumorlab.common.errors import TrackingError
from tumorlab.common.files import write_csv
from tumorlab.ownership import publishing
from tumorlab.ownership.purposes import Purpose
from tumorlab.results.result import Result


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


def copy_result(
    result: Result, target: Path, purpose: Purpose, tables: dict[str, pd.DataFrame]
) -> None:
    """Copy a result's folder, with `tables` that name real paths in place of its own."""
    with publishing(target, purpose) as draft:
        shutil.copytree(result.folder, draft, dirs_exist_ok=True)
        for name, table in tables.items():
            write_csv(draft / name, table)
