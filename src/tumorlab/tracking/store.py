"""The one MLflow store that every way in shares. MLflow's own global state is left alone."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import mlflow
import platformdirs
from filelock import FileLock
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from tumorlab.common.cache import Cache
from tumorlab.common.errors import InputError, TrackingError
from tumorlab.common.files import replacing
from tumorlab.common.surroundings import hush
from tumorlab.common.workspace import Workspace, sqlite_uri
from tumorlab.tracking.moves import EXPERIMENT, follow_move

FAULTS = (MlflowException, SQLAlchemyError, sqlite3.Error)
_CACHE_BYTES = 2**24


class Store:
    """It is opened, and made if it is new, when first used. `launched_run` is a run that exists
    already, as under `mlflow run`, and which the first run started here takes over."""

    def __init__(
        self, workspace: Workspace, launched_run: str | None = None, experiment: str | None = None
    ) -> None:
        hush("mlflow")
        self.workspace, self.launched_run, self._experiment = workspace, launched_run, experiment
        own = sqlite_uri(workspace.root / "mlflow.db")
        self.uri = os.environ.get("MLFLOW_TRACKING_URI") or own
        self.is_workspaces = self.uri == own

    @cached_property
    def client(self) -> mlflow.MlflowClient:
        with self._opening():
            if self.is_workspaces:
                self._create_database()
            follow_move(self.workspace)
            client = mlflow.MlflowClient(self.uri, self.uri)
            # Asking also finds out whether a server answers. By its own experiment, a workspace's
            # store knows where it was made.
            if not client.get_experiment_by_name(EXPERIMENT) and self.is_workspaces:
                self._create_experiment(client, EXPERIMENT)
            return client

    @cached_property
    def experiment_id(self) -> str:
        """Of the experiment that runs go to."""
        client = self.client
        if not self._experiment and (chosen := os.environ.get("MLFLOW_EXPERIMENT_ID")):
            # A notebook's `mlflow.set_experiment` may have meant another store.
            with suppress(MlflowException):
                return client.get_experiment(chosen).experiment_id
        name = self._experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT
        with self._opening():
            found = client.get_experiment_by_name(name)
            if found is None:
                return self._create_experiment(client, name)
        if found.lifecycle_stage == "deleted":
            raise InputError(
                f"The MLflow experiment {name!r} was deleted. Bring it back with `mlflow "
                f"experiments restore -x {found.experiment_id}`, or drop it with `mlflow gc`."
            )
        return found.experiment_id

    def search_runs(self, condition: str) -> Iterator[mlflow.entities.Run]:
        experiments = [each.experiment_id for each in self.client.search_experiments()]
        yield from (page := self.client.search_runs(experiments, condition))
        while page.token:
            page = self.client.search_runs(experiments, condition, page_token=page.token)
            yield from page

    @contextmanager
    def _opening(self) -> Iterator[None]:
        try:
            with FileLock(self.workspace.local("locks") / "store.lock"):
                yield
        except FAULTS as fault:
            raise InputError(
                f"Cannot open MLflow's records: {_first_line(fault)}\nCheck MLFLOW_TRACKING_URI, "
                "or unset it to use the workspace's mlflow.db."
            ) from fault

    def _create_database(self) -> None:
        """Built aside and moved in, because a half-migrated database never opens again."""
        database = self.workspace.root / "mlflow.db"
        if database.exists():
            return
        # MLflow's migrations take seconds, and give the same empty tables every time.
        cache = Cache(platformdirs.user_cache_path("tumorlab") / "mlflow", _CACHE_BYTES)
        key = f"empty/{mlflow.__version__}"
        with replacing(database) as draft:
            if kept := cache.read([key]):
                draft.write_bytes(kept[key])
            else:
                _create_tables(draft)
                cache.write({key: memoryview(draft.read_bytes())})

    def _create_experiment(self, client: mlflow.MlflowClient, name: str) -> str:
        local = self.uri.startswith("sqlite")
        artifacts = (self.workspace.root / "mlruns").as_uri() if local else None
        # The tag makes the UI open on the runs and not on its GenAI pages.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        return client.create_experiment(name, artifacts, tags)


def _create_tables(database: Path) -> None:
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import create_engine, event

    engine = create_engine(sqlite_uri(database))
    event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=OFF"))
    _initialize_tables(engine)
    engine.dispose()


@contextmanager
def store_faults() -> Iterator[None]:
    try:
        yield
    except FAULTS as fault:
        raise TrackingError(f"MLflow could not record the run: {_first_line(fault)}") from fault


def _first_line(fault: Exception) -> str:
    return str(fault).partition("\n")[0][:300]
