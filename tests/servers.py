"""Servers that tests start on 127.0.0.1."""

import contextlib
import os
import signal
import socket
from pathlib import Path

from tests.running import start, wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_tree(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextlib.contextmanager
def serving(port, *command, **options):
    # To a file, since a server stops once nobody empties its pipe.
    with Path(f"server-{port}.log").open("w") as log:
        process = start(*command, output=log, **options)
    try:
        wait_for(lambda: answers(port), process)
        yield process
    finally:
        kill_tree(process)


def mlflow_server(folder, port):
    options = ["--host", "127.0.0.1", "--port", port, "--workers", 1]
    options += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    options += ["--artifacts-destination", folder / "artifacts"]
    return serving(port, "mlflow", "server", *options, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
