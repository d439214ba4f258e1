"""How the work is spread over the processor.

One thread per core, each running whole small pieces of a batch, beats all cores sharing each
operation: the pieces stay in the core's cache, and the result does not depend on the thread count.
"""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def count() -> int:
    if limit := os.environ.get("TUMORLAB_CORES"):
        return max(1, int(limit))
    return of_machine()


def of_machine() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def threads() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(count(), thread_name_prefix="tumorlab")


@cache
def loader() -> ThreadPoolExecutor:
    """Apart from `threads`, on which it may wait."""
    return ThreadPoolExecutor(1, thread_name_prefix="tumorlab-loader")


def tensorflow_environment(own_cores: int) -> dict[str, str]:
    return {
        "TF_NUM_INTRAOP_THREADS": "1",
        "TF_NUM_INTEROP_THREADS": str(own_cores),
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        "KERAS_BACKEND": "tensorflow",
    }


def share_each_operation() -> None:
    """For networks that need their batch whole. It has no effect once TensorFlow is running."""
    os.environ["TF_NUM_INTRAOP_THREADS"] = str(count())
