"""The folders that commands write: work in progress, and what `--out` asks for."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from tumorlab.cohorts import Cohort
from tumorlab.common.errors import TrackingError
from tumorlab.common.files import write_csv
from tumorlab.common.workspace import Workspace
from tumorlab.evaluation.outlines import dice
from tumorlab.experiments.design import Arm, Design
from tumorlab.ownership import publishing
from tumorlab.ownership.purposes import Purpose
from tumorlab.reporting.errors import code_of, wrong_answers
from tumorlab.results.result import Result


@contextmanager
def work_folder(workspace: Workspace, key: str) -> Iterator[Path]:
    """Kept if the command fails, so that the same command goes on from it; deleted otherwise."""
    for number in count(1):
        folder = workspace.local("work") / f"{key}-{number}"
        lock = FileLock(workspace.local("locks") / f"{folder.name}.lock", timeout=0)
        with suppress(Timeout):
            lock.acquire()
            break
    try:
        folder.mkdir(exist_ok=True)
        yield folder
        shutil.rmtree(folder)
    except TrackingError as error:
        raise TrackingError(
            f"{error}\nWhat was trained is safe in {folder}. Once MLflow answers again, the same "
            "command logs it without training again."
        ) from error
    finally:
        lock.release()


def prediction_table(result: Result, cohort: Cohort | None = None) -> pd.DataFrame:
    """A row per test case. Without the cohort, images and patients are named by hash."""
    rows, names = result.predictions, dict(enumerate(result.classes))
    paths, patients = rows.image, rows.person
    if cohort is not None:
        own = cohort.table.reindex(rows.row)
        # An earlier run's files may have had other names, and so another order.
        if (own.image.to_numpy() != rows.image.to_numpy()).any():
            own = cohort.table.drop_duplicates("image").set_index("image").loc[rows.image]
        paths, patients = own.path, own.patient
    table = pd.DataFrame(
        {
            "path": paths.to_numpy(),
            "label": rows.label.map(names),
            "predicted": rows.predicted.map(names),
            **{f"p_{name}": rows[f"p{index}"] for index, name in names.items()},
            "fold": rows.fold,
            "patient": patients.to_numpy(),
        }
    )
    table = table.join(rows.filter(["key_slices", "sequences"]))
    if "lesion_size" in rows:
        table["dice"] = dice(rows.astype(dict.fromkeys(["overlap", "lesion_size"], float)))
    if "voxel_ml" in rows and rows.voxel_ml.notna().any():
        table["volume_ml"] = rows.outlined * rows.voxel_ml
    if rows.variant.any():
        table["filters"] = rows.filters
    return table.assign(code=rows.image.map(code_of))


def case_tables(result: Result, predictions: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """By file: a `prediction_table`, and its wrong answers with the worst first."""
    wrong = predictions.loc[wrong_answers(result).index]
    return {
        "predictions.csv": predictions,
        "errors.csv": wrong[["code", *wrong.columns.drop("code")]],
    }


def split_table(design: Design, arm: Arm, naming: str) -> pd.DataFrame:
    """`naming` is the cohort's column that fills `path`: `path` itself, or `image`."""
    units = design.units[design.units.sequence == arm.sequence]
    units = units.assign(path=design.prepared.cohort.table[naming][units.row].to_numpy())
    table = pd.concat(units.assign(fold=fold.number, split=fold.parts) for fold in design.folds)
    columns = ["path", "label", "group", "fold", "split"]
    if units.variant.any():
        columns.append("filters")
    return table[columns]


def copy_result(
    result: Result, target: Path, purpose: Purpose, tables: dict[str, pd.DataFrame]
) -> None:
    """Copy a result's folder, with `tables` that name real paths in place of its own."""
    with publishing(target, purpose) as draft:
        shutil.copytree(result.folder, draft, dirs_exist_ok=True)
        for name, table in tables.items():
            write_csv(draft / name, table)
