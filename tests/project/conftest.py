import shutil
import subprocess

import pytest

from tests.running import REPOSITORY

FILES = [
    "MLproject",
    "conda.yaml",
    "dvc.yaml",
    "data.dvc",
    "params.yaml",
    ".gitignore",
    ".dvcignore",
]


@pytest.fixture
def clone(tmp_path, monkeypatch):
    """The project as a new user has it: committed, and without data, runs or caches."""
    folder = tmp_path / "a clone"
    local = shutil.ignore_patterns("__pycache__", "cache", "tmp", "config.local", "dvc.lock")
    for name in ("src", ".dvc", "tuning"):
        shutil.copytree(REPOSITORY / name, folder / name, ignore=local)
    for name in FILES:
        shutil.copy(REPOSITORY / name, folder)
    monkeypatch.chdir(folder)
    for command in (
        "init -q",
        "config user.name test",
        "config user.email test@example.invalid",
        "add .",
        "commit -qm start",
    ):
        subprocess.run(["git", *command.split()], check=True)
    return folder
