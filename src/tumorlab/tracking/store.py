"""The one MLflow store that every way in shares."""

import logging
import os
import sqlite3
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from tumorlab.common import workspace
from tumorlab.common.errors import InputError, TrackingError
from tumorlab.common.files import replacing
from tumorlab.tracking.moves import EXPERIMENT, follow_move

FAULTS = (MlflowException, SQLAlchemyError, sqlite3.Error)


def default_uri() -> str:
    return workspace.sqlite_uri(workspace.root() / "mlflow.db")


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or default_uri()


def connect(experiment: str | None = None) -> tuple[mlflow.MlflowClient, str]:
    """A client, and the ID of the experiment that runs go to. Makes the store if it is new."""
    uri = tracking_uri()
    mlflow.set_tracking_uri(uri)
    if experiment is None and (chosen := os.environ.get("MLFLOW_EXPERIMENT_ID")):
        return _open(uri, EXPERIMENT)[0], chosen
    return _open(uri, experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or EXPERIMENT)


def quiet_logs() -> None:
    logging.getLogger("mlflow").setLevel(logging.ERROR)
    # An input example would put a patient's image into the model.
    warnings.filterwarnings("ignore", ".*An input example was not provided")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")


@contextmanager
def store_faults() -> Iterator[None]:
    try:
        yield
    except FAULTS as fault:
        raise TrackingError(f"The MLflow store failed: {_first_line(fault)}") from fault


@cache
def _open(uri: str, experiment: str) -> tuple[mlflow.MlflowClient, str]:
    # MLflow would otherwise retry a server that is down for over four minutes.
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
    try:
        with FileLock(workspace.local_folder("locks") / "store.lock"):
            if uri == default_uri():
                _create_database()
            follow_move()
            client = mlflow.MlflowClient(uri, uri)
            # By its own experiment, a workspace's store knows where it was made.
            if uri == default_uri() and not client.get_experiment_by_name(EXPERIMENT):
                _experiment_id(client, uri, EXPERIMENT)
            return client, _experiment_id(client, uri, experiment)
    except FAULTS as fault:
        raise InputError(
            f"Cannot open the MLflow store: {_first_line(fault)}\nCheck MLFLOW_TRACKING_URI, or "
            "unset it to use the workspace's mlflow.db."
        ) from fault


def _create_database() -> None:
    """Built aside and moved in, because a half-migrated database never opens again."""
    from mlflow.store.db.utils import _initialize_tables
    from sqlalchemy import create_engine, event

    database = workspace.root() / "mlflow.db"
    if not database.exists():
        with replacing(database) as draft:
            engine = create_engine(workspace.sqlite_uri(draft))
            event.listen(engine, "connect", lambda db, _: db.execute("PRAGMA synchronous=OFF"))
            _initialize_tables(engine)
            engine.dispose()


def _experiment_id(client: mlflow.MlflowClient, uri: str, name: str) -> str:
    if experiment := client.get_experiment_by_name(name):
        if experiment.lifecycle_stage == "deleted":
            raise InputError(
                f"The MLflow experiment {name!r} was deleted. Bring it back with `mlflow "
                f"experiments restore -x {experiment.experiment_id}`, or drop it with `mlflow gc`."
            )
        return experiment.experiment_id
    artifacts = (workspace.root() / "mlruns").as_uri() if uri.startswith("sqlite") else None
    # The tag makes the UI open on the runs and not on its GenAI pages.
    tags = {"mlflow.experimentKind": "custom_model_development"}
    return client.create_experiment(name, artifacts, tags)


def _first_line(fault: Exception) -> str:
    return str(fault).partition("\n")[0][:300]
