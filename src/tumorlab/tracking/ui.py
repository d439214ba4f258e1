import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable

import psutil

from tumorlab.common.errors import InputError
from tumorlab.tracking.runs import close_abandoned_runs
from tumorlab.tracking.store import Store

_HOST = "127.0.0.1"
_NAME = "attributes.`Run Name`"
_COLUMNS = ("accuracy", "balanced_accuracy", "roc_auc", "train_seconds")


def serve_ui(store: Store, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted, announcing the runs' link. A tracking server is its own UI."""
    client, experiment_id, workspace = store.client, store.experiment_id, store.workspace
    close_abandoned_runs(store)
    # A shared view, because the UI's own shows no metrics, and cuts the names short.
    view = {
        "selectedColumns": ["attributes.`Dataset`", *(f"metrics.`{name}`" for name in _COLUMNS)],
        "columnOrder": [_NAME],
        "columnWidths": {_NAME: 380},
    }
    client.set_experiment_tag(experiment_id, "mlflow.sharedViewState.tumorlab", json.dumps(view))
    query = "workflowType=machine_learning&viewStateShareKey=tumorlab"
    page = f"/#/experiments/{experiment_id}/runs?{query}"
    uri = store.uri
    if uri.startswith("http"):
        announce(uri.rstrip("/") + page)
        return
    if _answers(port):
        raise InputError(f"Port {port} is in use. Choose another with --port.")
    log = workspace.local("logs") / "ui.log"
    options = ["--backend-store-uri", uri, "--host", _HOST, "--port", str(port), "--workers", "1"]
    with log.open("wb") as output:
        server = psutil.Popen(
            [sys.executable, "-m", "mlflow", "server", *options],
            cwd=workspace.root,
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            stdout=output,
            stderr=subprocess.STDOUT,
        )
    try:
        while not _answers(port) and server.poll() is None:
            psutil.wait_procs([server], timeout=0.3)
        if server.poll() is None:
            announce(f"http://{_HOST}:{port}{page}")
            server.wait()
        raise OSError(f"The MLflow UI stopped. Its messages are in {log}")
    finally:
        if server.poll() is None:
            for process in (*server.children(recursive=True), server):
                process.kill()


def _answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
