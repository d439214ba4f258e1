"""MLflow runs that end as FINISHED, FAILED or KILLED, even if their process does not get to."""

import getpass
import os
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock, Timeout
from mlflow.entities import Metric, Param, RunTag

from tumorlab.common.files import code_digest, digest
from tumorlab.common.version import __version__
from tumorlab.tracking.store import FAULTS, Store, store_faults


@dataclass(frozen=True)
class Run:
    store: Store
    id: str

    @property
    def client(self) -> mlflow.MlflowClient:
        return self.store.client

    def log(
        self,
        params: Mapping[str, Any] | None = None,
        metrics: Mapping[str, Any] | None = None,
        tags: Mapping[str, Any] | None = None,
        curves: Iterable[tuple[str, int, float]] = (),
    ) -> None:
        """`curves` are (name, step, value). A metric that is None is undefined, and left out."""
        now = int(time.time() * 1000)
        # `mlflow run` has logged what the user typed, and a parameter cannot be logged twice.
        taken = self.client.get_run(self.id).data.params if params else {}
        points = [(name, 0, value) for name, value in (metrics or {}).items() if value is not None]
        self.client.log_batch(
            self.id,
            [Metric(name, float(value), now, step) for name, step, value in (*points, *curves)],
            [Param(key, str(value)) for key, value in (params or {}).items() if key not in taken],
            [RunTag(key, str(value)) for key, value in (tags or {}).items()],
        )

    def log_files(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.client.log_artifact(self.id, str(path))


@contextmanager
def start_run(
    under: Store | Run, name: str, started: float | None = None, tags: dict[str, str] | None = None
) -> Iterator[Run]:
    """A run of its own in a store, or the child of another."""
    store = under.store if isinstance(under, Run) else under
    client, experiment_id = store.client, store.experiment_id
    tags = {"mlflow.runName": name, "tumorlab.version": __version__} | _provenance() | (tags or {})
    with store_faults():
        if isinstance(under, Run):
            tags["mlflow.parentRunId"] = under.id
        else:
            close_abandoned_runs(store)
        run_id, store.launched_run = store.launched_run, None
        if run_id:
            Run(store, run_id).log(tags=tags)
        else:
            start_time = int(started * 1000) if started else None
            run_id = client.create_run(experiment_id, start_time, tags).info.run_id
        with held_open(store, run_id):
            try:
                yield Run(store, run_id)
            except BaseException as reason:
                status = "FAILED" if isinstance(reason, Exception) else "KILLED"
                with suppress(*FAULTS):
                    client.set_terminated(run_id, status)
                raise
            client.set_terminated(run_id)


@contextmanager
def held_open(store: Store, run_id: str) -> Iterator[None]:
    """Leave a note that outlives a failure, locked for as long as this process lives."""
    note = _open_runs(store) / f"{run_id}.{os.getpid()}"
    with FileLock(f"{note}.lock"):
        note.touch()
        yield
        note.unlink()
    Path(f"{note}.lock").unlink(missing_ok=True)


def close_abandoned_runs(store: Store) -> None:
    for note in [note for note in _open_runs(store).iterdir() if note.suffix != ".lock"]:
        with suppress(Timeout):
            with FileLock(f"{note}.lock", timeout=0), suppress(*FAULTS):
                if store.client.get_run(note.stem).info.status == "RUNNING":
                    store.client.set_terminated(note.stem, "KILLED")
            note.unlink(missing_ok=True)
            Path(f"{note}.lock").unlink(missing_ok=True)


def _open_runs(store: Store) -> Path:
    return store.workspace.local(f"open-runs/{'own' if store.is_workspaces else digest(store.uri)}")


@cache
def _provenance() -> dict[str, str]:
    """The commit is that of the code that runs, wherever the workspace is. A wheel has none."""
    tags = {"mlflow.source.name": "tumorlab", "tumorlab.code": code_digest("**/*.py")}
    with suppress(OSError, KeyError):
        tags["mlflow.user"] = getpass.getuser()
    with suppress(OSError, subprocess.CalledProcessError):
        _git("ls-files", "--error-unmatch", "__init__.py")
        tags["mlflow.source.git.commit"] = _git("rev-parse", "HEAD")
        changes = _git("status", "--porcelain", "--", ".", "../../params.yaml")
        tags["tumorlab.uncommitted_changes"] = str(bool(changes)).lower()
    return tags


def _git(*arguments: str) -> str:
    command = ["git", "-C", str(Path(__file__).parents[1]), *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()
