"""Makes the bare `mlflow run . -e orbital` work: no conda needed, and the same store as the CLI.

MLflow loads this on import, through the `mlflow.default_experiment_provider` entry point. It has no
setting for a default environment manager or store, so its `local` backend and its choice of an
experiment are replaced. That is not public API, which is why pyproject.toml caps MLflow's version.
Other projects are untouched.
"""

import contextlib
import os
import sqlite3
import sys
from pathlib import Path
from typing import Any

from mlflow.tracking.default_experiment.abstract_context import DefaultExperimentProvider
from mlflow.utils.import_hooks import register_post_import_hook

from tumorlab.common.surroundings import borrowed_process
from tumorlab.common.workspace import Workspace
from tumorlab.tracking.moves import follow_move

_MARKER = Path("src", "tumorlab", "tracking", "plugin.py")
_UNTIL_EXIT = contextlib.ExitStack()


class ProjectExperiment(DefaultExperimentProvider):
    """What the entry point must name. Importing this module is all that counts."""

    def in_context(self) -> bool:
        return False

    def get_experiment_id(self) -> str:
        raise NotImplementedError


def _launched_project() -> Path | None:
    import click

    command = click.get_current_context(silent=True)
    if command is None or command.info_name != "run":
        return None
    project = Path(command.params.get("uri") or ".")
    return project.resolve() if (project / _MARKER).is_file() else None


def _workspace_of(project: Path) -> Workspace:
    with contextlib.chdir(project):
        return Workspace.find()


def _choose_experiments(cli: Any) -> None:
    """Open the workspace's store before `mlflow run` can create one of its own elsewhere."""
    mlflows_own = cli.projects._resolve_experiment_id

    def resolve(experiment_name: str | None = None, experiment_id: str | None = None) -> str:
        project = _launched_project()
        if project is None:
            return mlflows_own(experiment_name, experiment_id)

        import mlflow

        from tumorlab.tracking.store import Store

        # This process and the one that it launches are tumorlab's.
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        with borrowed_process():
            store = Store(_workspace_of(project), experiment=experiment_name)
            opened = store.experiment_id
        mlflow.set_tracking_uri(store.uri)
        return experiment_id or opened

    cli.projects._resolve_experiment_id = resolve


def _replace_local_backend(loader: Any) -> None:
    class Backend(loader.LocalBackend):
        def run(self, uri: str, *request: Any) -> Any:
            if Path(uri, _MARKER).is_file():
                _prepare_launch(uri, *request)
            return super().run(uri, *request)

    loader.MLFLOW_BACKENDS["local"] = Backend


def _prepare_launch(
    uri: str,
    entry_point: str,
    params: Any,
    version: str | None,
    config: dict[str, Any],
    tracking_uri: str,
    experiment_id: str,
) -> None:
    from mlflow.projects import utils

    from tumorlab.tracking.runs import held_open
    from tumorlab.tracking.store import Store

    if config[utils.PROJECT_ENV_MANAGER] is None:
        config[utils.PROJECT_ENV_MANAGER] = "local"
        own_python = str(Path(sys.executable).parent)
        os.environ["PATH"] = os.pathsep.join([own_python, os.environ.get("PATH", "")])
    # Made here and not by MLflow, so that the next command closes it if this one never does.
    folder = utils.fetch_and_validate_project(uri, version, entry_point, params)
    given = config.get(utils.MLFLOW_LOCAL_BACKEND_RUN_ID_CONFIG)
    run = utils.get_or_create_run(given, uri, experiment_id, folder, version, entry_point, params)
    config[utils.MLFLOW_LOCAL_BACKEND_RUN_ID_CONFIG] = run.info.run_id
    with borrowed_process():
        _UNTIL_EXIT.enter_context(held_open(Store(_workspace_of(Path(uri))), run.info.run_id))


register_post_import_hook(_replace_local_backend, "mlflow.projects.backend.loader")
register_post_import_hook(_choose_experiments, "mlflow.cli")
# MLflow's own commands, such as `mlflow models serve`, may be the first in a workspace that moved.
with contextlib.suppress(sqlite3.Error, OSError):
    follow_move(Workspace.find())
