"""MLflow records where a run's files are as absolute paths. These follow a workspace that moved."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from urllib.parse import unquote
from urllib.request import url2pathname

from tumorlab.common.workspace import Workspace, sqlite_uri

EXPERIMENT = "tumorlab"
_PLACES = (
    ("runs", "artifact_uri"),
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
    ("experiments", "artifact_location"),
)


def follow_move(workspace: Workspace) -> None:
    """Point the store in use at the `mlruns` beside it, if it was made somewhere else."""
    database = _database(workspace)
    if database is None:
        return
    here = database.with_name("mlruns")
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        query = "SELECT artifact_location FROM experiments WHERE name = ?"
        (before,) = connection.execute(query, [EXPERIMENT]).fetchone() or [""]
        if before.startswith("file:") and before.endswith("/mlruns") and before != here.as_uri():
            for table, column in _PLACES:
                _move_column(connection, table, column, before, here)


def _database(workspace: Workspace) -> Path | None:
    own = workspace.root / "mlflow.db"
    uri = os.environ.get("MLFLOW_TRACKING_URI") or sqlite_uri(own)
    database = Path(unquote(uri.removeprefix("sqlite:///"))).absolute()
    in_a_workspace = database == own or database.with_name(".tumorlab").is_dir()
    return database if in_a_workspace and database.name == own.name and database.is_file() else None


def _move_column(
    connection: sqlite3.Connection, table: str, column: str, before: str, here: Path
) -> None:
    old_root = as_path(before)
    for row, place in connection.execute(f"SELECT rowid, {column} FROM {table}").fetchall():
        old = as_path(place or "")
        if old.is_relative_to(old_root):
            new = here / old.relative_to(old_root)
            # Files that were left behind stay within reach.
            if table == "experiments" or new.exists() or not old.exists():
                update = f"UPDATE {table} SET {column} = ? WHERE rowid = ?"
                connection.execute(update, [new.as_uri(), row])


def as_path(place: str) -> Path:
    return Path(url2pathname(place.removeprefix("file://")) if place.startswith("file:") else place)
