"""A command's time and peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple


class Timed(NamedTuple):
    seconds: float
    gigabytes: float
    output: str
    folder: Path


def timed(*command: object, folder: Path | None = None, **variables: str) -> Timed:
    """In `folder`, or else in a new one, where tumorlab's caches are cold."""
    folder = folder or Path(tempfile.mkdtemp(dir=Path.cwd()))
    with (folder / "errors").open("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            cwd=folder,
            env=os.environ | variables,
            stdout=subprocess.PIPE,
            stderr=errors,
            text=True,
        )
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
    if status:
        sys.exit((folder / "errors").read_text())
    unit = 1 if sys.platform == "darwin" else 1024
    return Timed(seconds, usage.ru_maxrss * unit / 1e9, output, folder)


def ours(*arguments: object, folder: Path | None = None) -> Timed:
    return timed(sys.executable, "-m", "tumorlab", *arguments, folder=folder)
