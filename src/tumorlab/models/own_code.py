"""Running a user's model file, without a trace in the process that runs it."""

import linecache
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from tumorlab.models.own import OwnModel


@contextmanager
def own_names(own: OwnModel) -> Iterator[dict[str, Any]]:
    """What the sources define. They run from their text: an import could be served from a cache."""
    before = {name: sys.modules.get(name) for name, _ in own.sources}
    names: dict[str, Any] = {}
    try:
        for name, text in own.sources:
            module = ModuleType(name)
            module.__file__ = file = str(own.file.with_stem(name)) if own.file else f"{name}.py"
            linecache.cache[file] = len(text), None, text.splitlines(keepends=True), file
            # A file that is named like a library must not hide it from itself.
            if before[name] is None or name != own.sources[-1][0]:
                sys.modules[name] = module
            exec(compile(text, file, "exec"), vars(module))
            names |= vars(module)
        yield names
    finally:
        for name, earlier in before.items():
            if earlier is None:
                sys.modules.pop(name, None)
            else:
                sys.modules[name] = earlier


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Keras draws the seeds of initialisers and of dropout from Python's own generator."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    random.seed(seed)
    np.random.seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
