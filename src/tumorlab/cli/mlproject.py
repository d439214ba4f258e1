"""From the `--key value` pairs into which MLflow turns `-P key=value`, to tumorlab's arguments."""

import shlex
import signal
import sys
from collections.abc import Sequence
from pathlib import Path

import psutil

from tumorlab.cli import app
from tumorlab.common.processes import end_with

_FLAGS = {"quick", "explain", "outline", "other-hospital"}
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_POSITIONAL = {
    "tune": ("experiment",),
    "experiment": ("experiment",),
    "import": ("input",),
    "evaluate": ("model",),
    "predict": ("model", "input"),
    "report": ("input",),
}


def arguments(command: str, pairs: Sequence[str]) -> list[str]:
    given = {
        key.removeprefix("--").replace("_", "-"): value
        for key, value in zip(pairs[::2], pairs[1::2], strict=True)
    }
    positional = []
    for name in _POSITIONAL.get(command, ()):
        if value := given.pop(name, None):
            several = name == "input" and not Path(value).exists()
            positional += shlex.split(value, posix=sys.platform != "win32") if several else [value]
    options = []
    for key, value in given.items():
        if key in _FLAGS and value.lower() in _TRUTH:
            if _TRUTH[value.lower()]:
                options.append(f"--{key}")
        else:
            options.append(f"--{key}={value}")
    return [command, *options, "--", *positional]


def main(command: str, pairs: Sequence[str]) -> None:
    # A signal to `mlflow run` reaches neither this process nor a shell in between.
    for ancestor in psutil.Process().parents():
        end_with(ancestor, signal.SIGTERM)
        if ancestor.name() not in ("bash", "cmd.exe"):
            break
    app.main(arguments(command, pairs))
