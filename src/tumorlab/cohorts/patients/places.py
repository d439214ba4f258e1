"""The places where a patient's ID can be, as `--patient` spells them."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Self

from tumorlab.cohorts.entries import Entry
from tumorlab.common.errors import InputError
from tumorlab.reading.identifiers import tidy_id

_FORMS = "column:HEADER, folder:N (1 is the file's own), name:REGEX (with a group) or none"


@dataclass(frozen=True)
class Place:
    kind: str
    detail: str = ""

    @classmethod
    def parse(cls, text: str) -> Self:
        kind, _, detail = text.partition(":")
        place = cls(kind.strip().lower(), detail)
        if not place._is_well_formed():
            raise InputError(f"--patient (data.patient) is '{text}', but must be {_FORMS}.")
        return place

    def _is_well_formed(self) -> bool:
        if self.kind == "folder":
            return self.detail.strip().isdecimal() and int(self.detail) > 0
        if self.kind == "name":
            try:
                return re.compile(self.detail).groups > 0
            except re.error:
                return False
        return self.kind == ("column" if self.detail.strip() else "none")

    def __str__(self) -> str:
        return f"{self.kind}:{self.detail}" if self.detail else self.kind

    @property
    def described(self) -> str:
        if self.kind == "column":
            return f"the column '{self.detail}'"
        if self.kind == "folder":
            own = self.detail.strip() == "1"
            return "the folders that hold the files" if own else f"the folders {self.detail} up"
        return "the names of files or folders"

    def id_of(self, entry: Entry) -> str:
        """Empty if the entry has none here."""
        if self.kind == "column":
            return tidy_id(entry.cells[self.detail])
        if self.kind == "folder":
            folders = PurePosixPath(entry.path).parent.parts[::-1]
            level = int(self.detail)
            return tidy_id(folders[level - 1]) if level <= len(folders) else ""
        match = re.search(self.detail, entry.path) if self.kind == "name" else None
        return tidy_id(next(filter(None, match.groups()), "")) if match else ""
