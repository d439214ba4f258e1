"""How the work is spread over the processor.

One thread per core, each running whole small pieces of a batch, beats all cores sharing each
operation: the pieces stay in the core's cache, and the result does not depend on the thread count.
"""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def count() -> int:
    if limit := os.environ.get("TUMORLAB_CORES"):
        return max(1, int(limit))
    return of_machine()


@cache
def of_machine() -> int:
    """Those that this process may use, within a container's quota."""
    from joblib import cpu_count

    return cpu_count()


def card_names() -> list[str]:
    """NVIDIA's cards, as `CUDA_VISIBLE_DEVICES` names them."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return [name for name in visible.split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    listed = subprocess.run(query, capture_output=True, text=True, check=False)
    return [] if listed.returncode else listed.stdout.split()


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
