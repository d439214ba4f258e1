"""Makes the bare `mlflow run . -e orbital` work: no conda needed, and the same store as the CLI.

MLflow loads this on import, through the `mlflow.default_experiment_provider` entry point. It has no
setting for a default environment manager, so its `local` backend is replaced with a subclass. That
is not public API, which is why pyproject.toml caps MLflow's version. Other projects are untouched.
"""

import contextlib
import os
import sys
from pathlib import Path
from typing import Any

from mlflow.tracking.default_experiment.abstract_context import DefaultExperimentProvider
from mlflow.utils.import_hooks import register_post_import_hook

_MARKER = Path("src", "tumorlab", "tracking", "plugin.py")
_UNTIL_EXIT = contextlib.ExitStack()


class ProjectExperiment(DefaultExperimentProvider):
    """Opens the workspace's store before `mlflow run` can create one of its own elsewhere."""

    def in_context(self) -> bool:
        return _launched_project() is not None

    def get_experiment_id(self) -> str:
        from tumorlab.tracking import store

        with contextlib.chdir(_launched_project() or "."):
            return store.connect()[1]


def _launched_project() -> Path | None:
    import click

    command = click.get_current_context(silent=True)
    if command is None or command.info_name != "run":
        return None
    project = Path(command.params.get("uri") or ".")
    return project.resolve() if (project / _MARKER).is_file() else None


def _use_this_environment(loader: Any) -> None:
    class Backend(loader.LocalBackend):
        def run(self, uri: str, entry_point: str, params: Any, *others: Any) -> Any:
            _version, config, *_ = others
            if not Path(uri, _MARKER).is_file():
                return super().run(uri, entry_point, params, *others)
            if config["ENV_MANAGER"] is None:
                config["ENV_MANAGER"] = "local"
                own_python = str(Path(sys.executable).parent)
                os.environ["PATH"] = os.pathsep.join([own_python, os.environ.get("PATH", "")])
            submitted = super().run(uri, entry_point, params, *others)
            from tumorlab.tracking.runs import held_open

            with contextlib.chdir(uri):
                _UNTIL_EXIT.enter_context(held_open(submitted.run_id))
            return submitted

    loader.MLFLOW_BACKENDS["local"] = Backend


register_post_import_hook(_use_this_environment, "mlflow.projects.backend.loader")
