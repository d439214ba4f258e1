"""Where tumorlab keeps what it writes."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Workspace:
    """`root` holds the runs, studies and caches, and `project` params.yaml and data/raw. They are
    one folder, except that `dvc exp run --temp` makes a copy of the project."""

    root: Path
    project: Path

    @classmethod
    def find(cls, given: str | os.PathLike[str] | None = None) -> Self:
        """The given folder, else the nearest with a params.yaml, else the current one."""
        if given is not None:
            folder = Path(given).expanduser().resolve()
            return cls(folder, folder)
        here = Path.cwd()
        project = next((p for p in (here, *here.parents) if (p / "params.yaml").is_file()), here)
        return cls(Path(os.environ.get("DVC_ROOT") or project).resolve(), project)

    def local(self, name: str) -> Path:
        """A folder for what stays on this machine. Git ignores it, in any repository."""
        local = self.root / ".tumorlab"
        (local / name).mkdir(parents=True, exist_ok=True)
        if not (local / ".gitignore").exists():
            (local / ".gitignore").write_text("*\n")
        return local / name


def sqlite_uri(database: Path) -> str:
    """SQLAlchemy decodes `%20` in a path, and ends the path at a `?`."""
    return "sqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")
