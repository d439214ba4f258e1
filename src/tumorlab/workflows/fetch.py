"""DVC's first stage: put named data under data/raw, record it, and list what later stages use."""

import hashlib
import shutil
import subprocess
import sys
from pathlib import Path

from tumorlab.cohorts import source_files
from tumorlab.common.errors import InputError
from tumorlab.common.files import digest, replacing, write_json
from tumorlab.common.progress import Notifier
from tumorlab.common.workspace import Workspace
from tumorlab.datasets.sources import NAMES, locate
from tumorlab.models.registry import model_digest
from tumorlab.settings.schema import Settings

_DEMO_KINDS = ("orbital", "brain")


def fetch_and_list(
    settings: Settings, manifests: Path, workspace: Workspace, notify: Notifier
) -> None:
    raw = workspace.project / "data" / "raw"
    source = settings.data.source
    if not raw.exists():
        _restore(raw, workspace)
    if source == "demo":
        _place_demo(raw, workspace)
    elif source in NAMES:
        _place(locate(source, settings.experiment, workspace, notify), raw / source)
    location = locate(source, settings.experiment, workspace, notify)
    # Names can identify patients, yet a moved file changes its label: so they are hashed too.
    images = sorted(
        digest(Path(file).as_posix().removeprefix(location.as_posix()), _content_hash(file))
        for file in source_files(location)
    )
    if location.resolve().is_relative_to(raw):
        _dvc(workspace, "commit", "--force", "data.dvc")
    models = {name: model_digest(name) for name in settings.training.models}
    write_json(manifests / "images.json", images)
    write_json(manifests / "models.json", models)


def _restore(raw: Path, workspace: Workspace) -> None:
    """In a new clone, data.dvc must describe the demo, or else data that only a remote holds."""
    _place_demo(raw, workspace)
    if _dvc(workspace, "status", "data.dvc", check=False) and _dvc(
        workspace, "commit", "data.dvc", check=False
    ):
        shutil.rmtree(raw)
        raise InputError("The data of data.dvc is not on this machine. Run `dvc pull data.dvc`.")


def _place_demo(raw: Path, workspace: Workspace) -> None:
    for kind in _DEMO_KINDS:
        _place(locate("demo", kind, workspace), raw / "demo" / kind)


def _place(made: Path, target: Path) -> None:
    if not target.exists():
        with replacing(target) as draft:
            shutil.copytree(made, draft)


def _content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _dvc(workspace: Workspace, *arguments: str, check: bool = True) -> int:
    command = [sys.executable, "-m", "dvc", *arguments, "--quiet"]
    folder = workspace.project
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=check).returncode
