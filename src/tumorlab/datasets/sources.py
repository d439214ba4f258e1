"""Where the images of `--data` are: at a path, or in a named set that is made on first use."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from filelock import FileLock

from tumorlab.common.files import replacing
from tumorlab.common.progress import SILENT, Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.datasets import downloads

NAMES = ("demo", "navoneel", "cheng")
_SYNTHETIC_NOTE = "SYNTHETIC.txt"


def locate(source: str, experiment: str, workspace: Workspace, notify: Notifier = SILENT) -> Path:
    """Anything but the three names is a path. The project's data/raw comes before a local copy."""
    if source not in NAMES:
        return Path(source).expanduser()
    kind: Literal["orbital", "brain"] = "orbital" if experiment == "orbital" else "brain"
    versioned = workspace.project.joinpath("data", "raw", source)
    if source == "demo":
        versioned /= kind
    if versioned.exists():
        return versioned
    if source == "demo":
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
    return any((each / _SYNTHETIC_NOTE).is_file() for each in (folder, folder.parent))


def _draw_demo(folder: Path, kind: Literal["orbital", "brain"]) -> None:
    from tumorlab.datasets import demo

    demo.write_demo(folder, kind)
    (folder / _SYNTHETIC_NOTE).write_bytes(b"These images are drawn. They show no patient.\n")


def _made_once(folder: Path, make: Callable[[Path], None]) -> Path:
    with FileLock(folder.with_name(f"{folder.name}.lock")):
        if not folder.exists():
            with replacing(folder) as draft:
                draft.mkdir()
                make(draft)
    return folder
