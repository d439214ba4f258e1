"""Libraries are set up through the process: its environment, loggers and warnings. A call borrows
those, and gives them back as they were."""

import atexit
import gc
import logging
import os
import platform
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from tumorlab.common import cores

_UNLESS_SET = {
    # These libraries call home unless told otherwise.
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "NO_ALBUMENTATIONS_UPDATE": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "DVC_NO_ANALYTICS": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "TF_CPP_MIN_LOG_LEVEL": "3",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # MLflow would otherwise retry a server that is down for over four minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
}
if platform.machine().lower() in ("x86_64", "amd64"):
    # TensorFlow turns oneDNN on only for processors newer than most laptops'.
    _UNLESS_SET["TF_ENABLE_ONEDNN_OPTS"] = "1"
# Compiled networks are shared between calls, so those take turns.
_one_at_a_time = threading.RLock()
_levels_to_restore: list[tuple[logging.Logger, int]] = []


def set_up_process() -> None:
    """For good, in a process that tumorlab owns."""
    _set_up_libraries()
    # The libraries make a million lasting objects. Searching those for garbage, as they load and
    # again at exit, takes seconds.
    gc.set_threshold(25_000)
    atexit.register(gc.freeze)


def _set_up_libraries() -> None:
    os.environ |= _UNLESS_SET | os.environ | cores.tensorflow_environment(cores.count())
    ignore_known_warnings()


def ignore_known_warnings() -> None:
    # Real files bend the standards, and the warnings quote their tags. Damage is reported by name.
    warnings.filterwarnings("ignore", module=r"(pydicom|PIL)\.")
    # An input example would put a patient's image into the model.
    warnings.filterwarnings("ignore", ".*An input example was not provided")


@contextmanager
def borrowed_process() -> Iterator[None]:
    with _one_at_a_time, warnings.catch_warnings():
        environment, hushed = dict(os.environ), len(_levels_to_restore)
        try:
            _set_up_libraries()
            yield
        finally:
            # Importing TensorFlow, OpenCV or scikit-learn sets variables too.
            for name in os.environ.keys() - environment.keys():
                del os.environ[name]
            os.environ |= environment
            while len(_levels_to_restore) > hushed:
                logger, level = _levels_to_restore.pop()
                logger.setLevel(level)


def hush(library: str) -> None:
    """Let only errors through until the call ends. A library sets its own level when imported."""
    logger = logging.getLogger(library)
    if logger.level != logging.ERROR:
        _levels_to_restore.append((logger, logger.level))
        logger.setLevel(logging.ERROR)
