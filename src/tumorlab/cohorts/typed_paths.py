"""Finding the files that a table's cells name."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

from tumorlab.cohorts.entries import is_clutter
from tumorlab.common.errors import InputError
from tumorlab.reading.masks import Mask


class Finder:
    """Finds paths that were typed on a system with backslashes and without letter case."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._contents: dict[Path, dict[str, list[Path]]] = {}

    def image(self, cell: str, slices: str) -> tuple[Path, str, str]:
        """The path, its volume and its slices. Results name a slice `dixon.dcm#water#12`."""
        found, marks = self.split(cell)
        if found is None:
            raise InputError(
                "not found. Paths start at the table's folder; correct or delete the row."
            )
        if marks and marks[-1].isdigit():
            slices = f"#{marks.pop()}"
        return found, "#".join(marks).lower(), slices

    def mask(self, cell: str, segments: Sequence[str]) -> Mask | None:
        """`outlines.dcm#GTV` names its own segments."""
        found, marks = self.split(cell)
        if cell and not found:
            raise InputError(f"its mask {cell} is not found. Correct the path, or empty the cell.")
        wanted = tuple(marks or segments)
        return Mask(found, wanted) if found and "none" not in wanted else None

    def split(self, cell: str) -> tuple[Path | None, list[str]]:
        """The longest start that is a path, and what follows it after each #."""
        pieces = cell.split("#")
        for length in range(len(pieces), 0, -1):
            if found := self.find("#".join(pieces[:length])):
                return found, pieces[length:]
        return None, []

    def find(self, cell: str) -> Path | None:
        if not cell:
            return None
        typed = Path(cell.replace("\\", "/"))
        try:
            if (self._folder / typed).exists():
                return self._folder / typed
            found = self._folder
            for part in typed.parts:
                matches = [found / part] if (found / part).exists() else self._alike(found, part)
                if len(matches) != 1:
                    return None
                found = matches[0]
        except OSError:
            return None
        return found

    def _alike(self, folder: Path, name: str) -> list[Path]:
        if folder not in self._contents:
            contents = self._contents[folder] = {}
            for path in folder.iterdir():
                if not is_clutter(path):
                    contents.setdefault(_folded(path.name), []).append(path)
        return self._contents[folder].get(_folded(name), [])


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
