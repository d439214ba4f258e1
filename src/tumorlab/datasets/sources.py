"""Where the images of `--data` are: at a path, or in a named set that is made on first use."""

import hashlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from filelock import FileLock

from tumorlab.common.files import replacing
from tumorlab.common.progress import SILENT, Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.datasets import downloads

Kind = Literal["orbital", "brain", "scans"]

NAMES = ("demo", "demo-scans", "navoneel", "cheng")
SYNTHETIC_NOTE = "SYNTHETIC.txt"
# The digests of the sets that released versions drew into data/raw.
_EARLIER_DEMOS = ("4a3a506c49d229f5c527", "cd6ae107bd2a83ff833f")


def locate(source: str, experiment: str, workspace: Workspace, notify: Notifier = SILENT) -> Path:
    """Anything but `NAMES` is a path. The project's data/raw comes before a local copy."""
    if source not in NAMES:
        return Path(source).expanduser()
    kind: Kind = "orbital" if experiment == "orbital" else "brain"
    if source == "demo-scans":
        kind = "scans"
    versioned = workspace.project.joinpath("data", "raw", source)
    if source == "demo":
        versioned /= kind
    if versioned.exists() and not (source == "demo" and is_earlier_demo(versioned)):
        return versioned
    if source.startswith("demo"):
        from tumorlab.datasets import demo

        return _made_once(
            workspace.local("data") / f"demo-{demo.VERSION}-{kind}", partial(_draw_demo, kind=kind)
        )
    fetch = downloads.fetch_navoneel if source == "navoneel" else downloads.fetch_cheng
    return _made_once(
        workspace.local("data") / source, partial(fetch, workspace.local("downloads"), notify)
    )


def is_demo(location: Path) -> bool:
    """By a note that travels with the folder, so that a copy of the demo is known too."""
    folder = location.resolve()
    return any((each / SYNTHETIC_NOTE).is_file() for each in (folder, folder.parent))


def demo_digest(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(folder.rglob("*"), key=Path.as_posix):
        if path.is_file() and path.name not in (SYNTHETIC_NOTE, ".DS_Store"):
            digest.update(path.relative_to(folder).as_posix().encode() + path.read_bytes())
    return digest.hexdigest()[:20]


def is_earlier_demo(folder: Path) -> bool:
    """Exactly as an earlier release drew it. One that the user changed is theirs."""
    return demo_digest(folder) in _EARLIER_DEMOS


def _draw_demo(folder: Path, kind: Kind) -> None:
    from tumorlab.datasets import demo

    if kind == "scans":
        demo.write_scans(folder)
    else:
        demo.write_demo(folder, kind)
    (folder / SYNTHETIC_NOTE).write_bytes(b"These images are drawn. They show no patient.\n")


def _made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not folder.exists():
            with replacing(folder) as draft:
                draft.mkdir()
                make(draft)
    return folder
