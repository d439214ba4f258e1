"""Servers that tests start on 127.0.0.1."""

import contextlib
import socket

import psutil

from tests.running import start, wait_for


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def answers(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def kill_tree(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        parent = psutil.Process(process.pid)
        for member in (*parent.children(recursive=True), parent):
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    process.communicate()


@contextlib.contextmanager
def serving(port, *command, **options):
    process = start(*command, **options)
    try:
        wait_for(lambda: answers(port), process)
        yield process
    finally:
        if process.returncode is None:
            kill_tree(process)


def mlflow_server(folder, port):
    options = ["--host", "127.0.0.1", "--port", port, "--workers", 1]
    options += ["--backend-store-uri", f"sqlite:///{folder}/server.db"]
    options += ["--artifacts-destination", folder / "artifacts"]
    return serving(port, "mlflow", "server", *options, MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false")
