"""A user's own model, named as FILE.py:FUNCTION, as far as it is known without running it."""

import ast
import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from tumorlab.common.errors import InputError
from tumorlab.common.files import digest

RULE = (
    "The function takes (input_shape, classes) and returns a keras.Model that maps images in 0..1 "
    "to one logit a class."
)


@dataclass(frozen=True)
class OwnModel:
    """The code travels as text, so that workers and saved models never need the file.

    sources: (module, text) of the files beside it that it imports, and last of the file itself.
    config: Keras's description of the layers, as JSON, if the model can be rebuilt from that.
    needs_sources: whether rebuilding it runs the user's code.
    start: a digest of the weights that it starts from, which may come from yet another file.
    """

    function: str
    sources: tuple[tuple[str, str], ...] = field(repr=False)
    config: str = field(default="", repr=False)
    needs_sources: bool = True
    start: str = ""
    file: Path | None = field(default=None, compare=False)

    @cached_property
    def digest(self) -> str:
        return digest(self.function, self.sources, self.start)


def is_own(model: str) -> bool:
    return bool(re.fullmatch(r"(?i).+\.py(:.*)?", model))


def read_own(model: str) -> OwnModel:
    file, function = _parts(model)
    path = Path(file).expanduser()
    if not function.isidentifier():
        raise InputError(f"--model {model} names no function. Write {file}:FUNCTION. {RULE}")
    sources: dict[str, str] = {}
    _gather(path, sources, set())
    return OwnModel(function, tuple(sources.items()), file=path.resolve())


def short_name(model: str, *, with_function: bool = False) -> str:
    """`mine` for models/mine.py:build."""
    file, function = _parts(model)
    stem = re.sub(r"[^\w.]+", "-", PurePath(file).stem)
    return f"{stem}-{function}" if with_function else stem


def without_folders(model: str) -> str:
    """For logs. A path from the working folder stays, since the same command needs it."""
    if not is_own(model):
        return model
    file, function = _parts(model)
    is_private = Path(file).expanduser().is_absolute()
    return f"{PurePath(file).name}:{function}" if is_private else model


def _parts(model: str) -> tuple[str, str]:
    if model.lower().endswith(".py"):
        return model, ""
    file, _, function = model.rpartition(":")
    return file, function


def _gather(path: Path, sources: dict[str, str], begun: set[str]) -> None:
    """Add a file after those that it imports."""
    begun.add(path.stem)
    try:
        text = path.read_text(encoding="utf-8-sig")
        tree = ast.parse(text, path.name)
    except OSError as error:
        raise InputError(f"Cannot read the model's file {path}: {error.strerror}.") from error
    except (SyntaxError, ValueError) as error:
        raise InputError(f"The model's file {path} is not valid Python: {error}") from error
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            names = (
                [each.name for each in node.names]
                if isinstance(node, ast.Import)
                else [node.module]
            )
            for beside in (path.with_name(f"{name}.py") for name in names):
                if beside.stem not in begun and beside.is_file():
                    _gather(beside, sources, begun)
    sources[path.stem] = text
