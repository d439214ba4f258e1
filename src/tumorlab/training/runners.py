"""Where tasks run: in this process, in local workers, or on a Ray cluster."""

import logging
import multiprocessing
import os
import signal
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from typing import Any
from urllib.parse import urlsplit

import psutil

from tumorlab.common import cores
from tumorlab.common.errors import InputError
from tumorlab.common.processes import end_with
from tumorlab.common.surroundings import set_up_process

_CONNECT_SECONDS = 3


@dataclass(frozen=True)
class Runner:
    """`slots` tasks can run at once. Only `in_process` can tasks be given callbacks."""

    submit: Callable[..., Future[Any]]
    slots: int = 1
    in_process: bool = False
    shares_disk: bool = True


@contextmanager
def open_runner(workers: int = 1, ray_address: str | None = None) -> Iterator[Runner]:
    if ray_address:
        yield from _on_ray(ray_address, workers)
    elif workers > 1:
        yield from _in_workers(workers)
    else:
        yield IN_PROCESS


def _run_now(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    future: Future[Any] = Future()
    future.set_result(function(*arguments))
    return future


IN_PROCESS = Runner(_run_now, in_process=True)


def _in_workers(workers: int) -> Iterator[Runner]:
    context = multiprocessing.get_context("spawn")
    cards = context.SimpleQueue()
    for card in islice(cycle(cores.card_names() or [""]), workers):
        cards.put(card)
    pool = ProcessPoolExecutor(
        workers,
        context,
        initializer=_start_worker,
        initargs=(max(1, cores.count() // workers), os.getpid(), cards),
    )
    callers = set(multiprocessing.active_children())
    try:
        yield Runner(pool.submit, workers)
    finally:
        # A task goes on from its checkpoint, so there is nothing to wait for.
        for child in set(multiprocessing.active_children()) - callers:
            child.kill()
        pool.shutdown(cancel_futures=True)


def _start_worker(own_cores: int, parent: int, cards: Any) -> None:
    if card := cards.get():
        os.environ["CUDA_VISIBLE_DEVICES"] = card
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    end_with(psutil.Process(parent), signal.SIGTERM)
    os.environ |= _worker_environment(own_cores)
    set_up_process()


def _worker_environment(own_cores: int) -> dict[str, str]:
    return {"TUMORLAB_CORES": str(own_cores)} | cores.tensorflow_environment(own_cores)


def _on_ray(address: str, workers: int) -> Iterator[Runner]:
    _check_reachable(address)
    try:
        import ray
    except ImportError as error:
        raise InputError("--ray needs Ray: pip install '.[cluster]' in the project.") from error

    is_callers = ray.is_initialized()
    try:
        ray.init(
            address, ignore_reinit_error=True, logging_level=logging.ERROR, log_to_driver=False
        )
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(sum(node.get("GPU", 0) for node in nodes))
        cpus = [int(node["CPU"]) for node in nodes if node.get("CPU")]
        if not cpus:
            raise InputError(f"The Ray cluster at {address} offers no CPUs. Start a worker node.")
        slots = workers if workers > 1 else gpus or len(cpus)
        own_cores = max(1, min(*cpus, sum(cpus) // slots))
        options: dict[str, Any] = {
            "num_cpus": own_cores,
            "num_gpus": 1 if gpus else 0,
            "max_calls": 0,  # keeps compiled steps between tasks, on GPUs too
            "runtime_env": {"env_vars": _worker_environment(own_cores)},
        }
        call = ray.remote(**options)(_call)
        yield Runner(lambda *task: call.remote(*task).future(), slots, shares_disk=False)
    finally:
        if not is_callers:
            ray.shutdown()


def _call(function: Callable[..., Any], *arguments: Any) -> Any:
    set_up_process()
    return function(*arguments)


def _check_reachable(address: str) -> None:
    """Ray itself would retry for minutes."""
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if not (parts.hostname and parts.port):
            raise ValueError("it has no host and port")
        socket.create_connection((parts.hostname, parts.port), _CONNECT_SECONDS).close()
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Ray cluster answers at {address!r} ({error}). Give the HOST:PORT that "
            "`ray start --head` printed."
        ) from error
