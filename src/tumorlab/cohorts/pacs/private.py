"""The local folder with a cohort's series table and real IDs. It follows a cohort that moves."""

import shutil
from collections.abc import Collection
from pathlib import Path, PurePath

from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.cohorts.tables import read_table
from tumorlab.common import workspace
from tumorlab.common.errors import InputError
from tumorlab.common.files import digest, read_json, write_json
from tumorlab.ownership import owned_files, purposes

PSEUDONYM_TABLE = "pseudonyms.csv"
_KEY = "pseudonyms.key"
_PLACE = "cohort.json"


def open_key(cohort: Path) -> Pseudonyms:
    key_file = workspace.local_folder("imports") / _KEY
    if _series_in(cohort) and not key_file.exists():
        raise _lost_key(cohort)
    return Pseudonyms(key_file)


def check_key(cohort: Path, pseudonyms: Pseudonyms, exported: Collection[str]) -> None:
    """Refuse to rename everybody in a cohort that another key made. `exported` are series keys."""
    present = _series_in(cohort)
    if not present or present.intersection(exported):
        return
    for folder in _folders():
        for row in _listed(folder):
            if (
                row["series"] in present
                and pseudonyms.name("p", row["patient"]) == row["pseudonym"]
            ):
                return
    raise _lost_key(cohort)


def private_folder(cohort: Path) -> Path:
    place, folders = _place_of(cohort), _folders()
    if known := [folder for folder in folders if _place_noted(folder) == place]:
        return known[0]
    own = workspace.local_folder("imports") / f"{cohort.name}-{digest(str(cohort))[:6]}"
    earlier = None if own.exists() else _before_a_move(cohort, folders)
    if earlier and _serves_another(earlier, cohort):
        shutil.copytree(earlier, own)
    elif earlier:
        own = earlier
    write_json(own / _PLACE, place)
    return own


def _before_a_move(cohort: Path, folders: list[Path]) -> Path | None:
    """The latest folder that lists this cohort's series or, if it is gone, names its place."""
    present, parts = _series_in(cohort), PurePath(_place_of(cohort)).parts
    for folder in sorted(folders, key=lambda each: not each.name.startswith(f"{cohort.name}-")):
        rows = _listed(folder)
        if present and present == {row["series"] for row in rows}:
            return folder
        if rows and not present and _place_noted(folder) is None:
            written = _written_to(rows[0])
            is_inside = written.is_relative_to(workspace.root())
            if not is_inside and written.parts[-len(parts) :] == parts:
                return folder
    return None


def _serves_another(folder: Path, cohort: Path) -> bool:
    if place := _place_noted(folder):
        return (workspace.root() / place).exists()
    written = _written_to(_listed(folder)[0])
    return written.exists() and written.is_relative_to(workspace.root()) and written != cohort


def _folders() -> list[Path]:
    found = [path for path in workspace.local_folder("imports").iterdir() if path.is_dir()]
    return sorted(found, key=lambda folder: -folder.stat().st_mtime)


def _place_of(cohort: Path) -> str:
    root = workspace.root()
    return (cohort.relative_to(root) if cohort.is_relative_to(root) else cohort).as_posix()


def _place_noted(folder: Path) -> str | None:
    return read_json(folder / _PLACE) if (folder / _PLACE).exists() else None


def _listed(folder: Path) -> list[dict]:
    if not (folder / PSEUDONYM_TABLE).exists():
        return []
    table = read_table(folder / PSEUDONYM_TABLE, ("patient", "pseudonym", "series", "path"))
    return table.cells.to_dict("records")


def _written_to(row: dict) -> Path:
    return Path(row["path"].replace("\\", "/")).parents[2]


def _series_in(cohort: Path) -> set[str]:
    files = [cohort / name for name in owned_files(cohort, purposes.COHORT)]
    return {file.stem for file in files if file.suffix == ".tif" and file.exists()}


def _lost_key(cohort: Path) -> InputError:
    imports = workspace.local_folder("imports")
    return InputError(
        f"The key that made the pseudonyms in {cohort} is lost, so importing again would give "
        f"every patient a new one. Restore {imports / _KEY} from a backup, with the series tables "
        f"beside it. To start afresh, give another --out or delete {cohort}."
    )
