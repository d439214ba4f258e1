"""The local folder with a cohort's series table and real IDs. It follows a cohort that moves."""

import re
import shutil
from collections.abc import Collection
from pathlib import Path, PurePath

from tumorlab.cohorts.pacs.pseudonyms import Pseudonyms
from tumorlab.cohorts.tables import read_table
from tumorlab.common.errors import InputError
from tumorlab.common.files import digest, read_json, write_json
from tumorlab.common.workspace import Workspace
from tumorlab.ownership import owned_files, purposes

PSEUDONYM_TABLE = "pseudonyms.csv"
_SERIES = re.compile(r"(s[\da-f]+)\.(tif|nii\.gz)")
_KEY = "pseudonyms.key"
_PLACE = "cohort.json"


class PrivateFiles:
    def __init__(self, cohort: Path, workspace: Workspace) -> None:
        self._cohort, self._root = cohort, workspace.root
        self._imports = workspace.local("imports")
        inside = cohort.is_relative_to(self._root)
        self._place = (cohort.relative_to(self._root) if inside else cohort).as_posix()
        files = [cohort / name for name in owned_files(cohort, purposes.COHORT)]
        self._series = {
            named[1] for file in files if file.exists() and (named := _SERIES.fullmatch(file.name))
        }

    def open_key(self) -> Pseudonyms:
        if self._series and not (self._imports / _KEY).exists():
            raise self._lost_key()
        return Pseudonyms(self._imports / _KEY)

    def check_key(self, pseudonyms: Pseudonyms, exported: Collection[str]) -> None:
        """Refuse to rename everybody in a cohort that another key made. `exported` are series."""
        if not self._series or self._series.intersection(exported):
            return
        own = [row for f in self._folders() for row in _listed(f) if row["series"] in self._series]
        if not any(pseudonyms.name("p", row["patient"]) == row["pseudonym"] for row in own):
            raise self._lost_key()

    def folder(self) -> Path:
        if known := [each for each in self._folders() if _place_noted(each) == self._place]:
            return known[0]
        own = self._imports / f"{self._cohort.name}-{digest(str(self._cohort))[:6]}"
        earlier = None if own.exists() else self._before_a_move()
        if earlier and self._serves_another(earlier):
            shutil.copytree(earlier, own)
        elif earlier:
            own = earlier
        write_json(own / _PLACE, self._place)
        return own

    def _before_a_move(self) -> Path | None:
        """The latest folder that lists this cohort's series or, if it is gone, names its place."""
        parts, prefix = PurePath(self._place).parts, f"{self._cohort.name}-"
        for folder in sorted(self._folders(), key=lambda each: not each.name.startswith(prefix)):
            rows = _listed(folder)
            if self._series and self._series == {row["series"] for row in rows}:
                return folder
            if rows and not self._series and _place_noted(folder) is None:
                written = _written_to(rows[0])
                if not written.is_relative_to(self._root) and written.parts[-len(parts) :] == parts:
                    return folder
        return None

    def _serves_another(self, folder: Path) -> bool:
        if place := _place_noted(folder):
            return (self._root / place).exists()
        written = _written_to(_listed(folder)[0])
        return written.exists() and written.is_relative_to(self._root) and written != self._cohort

    def _folders(self) -> list[Path]:
        found = [path for path in self._imports.iterdir() if path.is_dir()]
        return sorted(found, key=lambda folder: -folder.stat().st_mtime)

    def _lost_key(self) -> InputError:
        return InputError(
            f"The key that made the pseudonyms in {self._cohort} is lost, so importing again would "
            f"give every patient a new one. Restore {self._imports / _KEY} from a backup, with the "
            "series tables beside it. To start afresh, give another --out or delete the cohort."
        )


def _place_noted(folder: Path) -> str | None:
    return read_json(folder / _PLACE) if (folder / _PLACE).exists() else None


def _listed(folder: Path) -> list[dict]:
    if not (folder / PSEUDONYM_TABLE).exists():
        return []
    table = read_table(folder / PSEUDONYM_TABLE, ("patient", "pseudonym", "series", "path"))
    return table.cells.to_dict("records")


def _written_to(row: dict) -> Path:
    return Path(row["path"].replace("\\", "/")).parents[2]
