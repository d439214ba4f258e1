"""The table that gives a cohort its labels, and the column that holds them."""

from pathlib import Path

import pandas as pd

from tumorlab.cohorts.classes import spelling_key
from tumorlab.cohorts.entries import is_clutter, some, subfolders
from tumorlab.cohorts.patients.places import Place
from tumorlab.cohorts.tables import Required, Sheet, read_table, without_placeholders
from tumorlab.common.errors import InputError
from tumorlab.reading.values import NO_VALUE
from tumorlab.settings.schema import DataSettings

_TABLE_NAMES = ("labels.csv", "labels.xlsx")
_TABLE_ENDINGS = (".csv", ".tsv", ".xlsx")
_MOST_CLASSES = 20


def table_of(source: Path, settings: DataSettings) -> tuple[Path | None, Path]:
    """The table, if there is one, and the folder at which paths start."""
    if not source.exists():
        raise InputError(
            f"{source} does not exist. Give --data a folder, a label table, "
            "or one of the names demo, demo-scans, navoneel and cheng."
        )
    if source.suffix.lower() == ".zip" and source.is_file():
        raise InputError(f"{source} is an archive. Unpack it, or give it to tumorlab import.")
    if settings.labels:
        if not source.is_dir():
            raise InputError(f"With --labels, --data is the folder of the scans, not {source}.")
        return Path(settings.labels).expanduser(), source
    table = _label_table(source) or (_only_table(source) if settings.target else None)
    return table, table.parent if table else source


def read_labelled(
    path: Path, target: str | None, patient: Place | None, required: Required = ("label",)
) -> Sheet:
    """With the `target` as its `label`, which is empty where it only says that nothing is known."""
    chosen = ["patient"] if patient and patient.kind in ("column", "none") else []
    if not target:
        return read_table(path, required, chosen=chosen)
    sheet = read_table(path, [target], chosen=[*chosen, "label"]).with_label(target)
    labels = without_placeholders(sheet.cells["label"])
    labels = labels.mask(labels.str.fullmatch(NO_VALUE, case=False), "")
    sheet.cells["label"] = (
        labels if "+" in set(labels) else labels.replace(r"^[-–]+$", "", regex=True)
    )
    _check_classes(sheet.cells["label"], target)
    return sheet


def _check_classes(labels: pd.Series, target: str) -> None:
    """Class names are logged, so a column of names or record numbers must not become them."""
    known = labels[labels != ""].map(spelling_key)
    if known.empty:
        raise InputError(f"The column '{target}' is empty. Fill it in, or choose another --target.")
    if known.nunique() > _MOST_CLASSES or (known.nunique() > 4 and known.is_unique):
        raise InputError(
            f"The column '{target}' has {known.nunique()} different values, too many for classes. "
            "Add a column that sorts them into a few, and give that as --target."
        )


def _label_table(source: Path) -> Path | None:
    """`source` if it is a file, else the labels.csv or labels.xlsx in it or in its one wrapper."""
    if not source.is_dir():
        return source
    tables = sorted(path for path in source.iterdir() if path.name.lower() in _TABLE_NAMES)
    if len(tables) > 1:
        raise InputError(
            f"{source} holds both {tables[0].name} and {tables[1].name}. "
            "Give the path of the one to use."
        )
    if tables:
        return tables[0]
    inside = subfolders(source)
    return _label_table(inside[0]) if len(inside) == 1 else None


def _only_table(folder: Path) -> Path:
    files = [path for path in folder.iterdir() if not is_clutter(path)]
    tables = [path for path in files if path.suffix.lower() in _TABLE_ENDINGS]
    if len(tables) != 1:
        has = f"holds {some(table.name for table in tables)}" if tables else "holds no table"
        raise InputError(f"--target is a column, and {folder} {has}. Name the table with --labels.")
    return tables[0]
