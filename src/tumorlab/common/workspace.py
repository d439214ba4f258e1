"""Where tumorlab keeps what it writes."""

import os
from pathlib import Path


def root() -> Path:
    """`DVC_ROOT`, else the nearest folder with a params.yaml, else the current one."""
    if dvc_root := os.environ.get("DVC_ROOT"):
        return Path(dvc_root).resolve()
    return project_folder()


def project_folder() -> Path:
    """The nearest folder with a params.yaml: under `dvc exp run --temp`, a copy of the root."""
    here = Path.cwd()
    return next((path for path in (here, *here.parents) if (path / "params.yaml").is_file()), here)


def local_folder(name: str) -> Path:
    """A folder for what stays on this machine. Git ignores it, in any repository."""
    local = root() / ".tumorlab"
    (local / name).mkdir(parents=True, exist_ok=True)
    if not (local / ".gitignore").exists():
        (local / ".gitignore").write_text("*\n")
    return local / name


def sqlite_uri(database: Path) -> str:
    """SQLAlchemy decodes `%20` in a path, and ends the path at a `?`."""
    return "sqlite:///" + database.as_posix().replace("%", "%25").replace("?", "%3F")
