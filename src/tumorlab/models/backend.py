"""TensorFlow and Keras, imported without their start-up notices."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

__all__ = ["ON_GPU", "compiled", "keras", "tf"]


@contextmanager
def _stderr_closed() -> Iterator[None]:
    # The notices come from C++ before its logging is set up, so no log level reaches them.
    sys.stderr.flush()
    stderr = os.dup(2)
    with Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), 2)
        try:
            yield
        finally:
            os.dup2(stderr, 2)
            os.close(stderr)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
with _stderr_closed():
    import keras
    import tensorflow as tf

    ON_GPU = bool(tf.config.list_physical_devices("GPU"))
if keras.backend.backend() != "tensorflow":
    raise ImportError("tumorlab needs Keras on TensorFlow. Set KERAS_BACKEND=tensorflow first.")


def compiled(function: Callable[..., Any], *specs: Any) -> Callable[..., Any]:
    """Trace `function` now, so that threads can call it at once."""
    graph = tf.function(function, input_signature=specs, autograph=False)
    graph.get_concrete_function()
    return graph
