"""Rows of an array that may not fit in memory."""

import tempfile
import threading
import weakref
from pathlib import Path

import numpy as np


class Scratch:
    """In a file without a name, which goes with this object or with its process."""

    def __init__(self, folder: Path, shape: tuple[int, ...], kind: type) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._shape, self._kind = shape, kind
        self._lock = threading.Lock()

    def append(self, rows: np.ndarray) -> None:
        self._file.write(np.ascontiguousarray(rows, self._kind).data)

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        read: np.ndarray = np.empty((len(rows), *self._shape), self._kind)
        with self._lock:
            for into, row in zip(read, rows, strict=True):
                self._file.seek(int(row) * into.nbytes)
                self._file.readinto(into.data)
        return read
