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
from tumorlab.datasets.sources import NAMES, is_earlier_demo, locate
from tumorlab.models.registry import model_digest, read_whole_scans
from tumorlab.settings.loading import own_experiments
from tumorlab.settings.pipeline import outside_settings, read_pipeline
from tumorlab.settings.schema import Settings

_DEMO_KINDS = ("orbital", "brain")


def fetch_and_list(
    settings: Settings, manifests: Path, workspace: Workspace, notify: Notifier
) -> None:
    """Settings are listed as they apply, so that a stage reruns only for those that it uses."""
    pipeline = read_pipeline(settings.own_params)
    if settings.experiment == pipeline.experiments[0]:
        for name in sorted(own_experiments(settings.own_params) - set(pipeline.experiments)):
            notify.warn(
                f"DVC runs the experiment {name} once dvc.experiments in params.yaml has it."
            )
    raw = workspace.project / "data" / "raw"
    if not raw.exists():
        _restore(raw, workspace)
    images, outside = _fetched(settings, raw, workspace, notify), None
    if named := pipeline.outside.get(settings.experiment):
        its_settings = outside_settings(settings, named)
        scored_as = digest(its_settings.flat(), named.other_hospital)
        outside = [scored_as, *_fetched(its_settings, raw, workspace, notify)]
    used = settings.model_dump(mode="json", exclude={"own_params", "tuning"})
    prepared_as = digest(used["data"], used["pool"], read_whole_scans(settings.training.models))
    write_json(manifests / "images.json", [prepared_as, *images])
    models = {name: model_digest(name) for name in settings.training.models}
    write_json(manifests / "models.json", {"settings": digest(used), "code": models})
    write_json(manifests / "outside.json", outside)


def _fetched(settings: Settings, raw: Path, workspace: Workspace, notify: Notifier) -> list[str]:
    source = settings.data.source
    if source == "demo":
        _place_demo(raw, workspace)
    elif source in NAMES:
        _place(locate(source, settings.experiment, workspace, notify), raw / source)
    location = locate(source, settings.experiment, workspace, notify)
    # Names can identify patients, yet a moved file changes its label: so they are hashed too.
    images = sorted(
        digest(Path(file).as_posix().removeprefix(location.as_posix()), _content_hash(file))
        for file in source_files(location, settings.data)
    )
    if location.resolve().is_relative_to(raw):
        _dvc(workspace, "commit", "--force", "data.dvc")
    return images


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
    if not target.exists() or (target.parent.name == "demo" and is_earlier_demo(target)):
        with replacing(target) as draft:
            shutil.copytree(made, draft)


def _content_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _dvc(workspace: Workspace, *arguments: str, check: bool = True) -> int:
    command = [sys.executable, "-m", "dvc", *arguments, "--quiet"]
    folder = workspace.project
    return subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, check=check).returncode
