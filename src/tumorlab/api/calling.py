"""What every function of the API does around its workflow."""

import functools
import inspect
import os
import textwrap
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from tumorlab.api.options import PathLike, Surroundings
from tumorlab.common.errors import InputError
from tumorlab.common.progress import SILENT, Notifier
from tumorlab.common.surroundings import borrowed_process
from tumorlab.common.workspace import Workspace

if TYPE_CHECKING:
    from tumorlab.experiments.session import Session
    from tumorlab.settings.schema import Settings

Options = Mapping[str, Any]

_MOST_WORKERS = 256
_NOT_SETTINGS = {*Surroundings.__annotations__, "settings", "out", "quick", "workers", "ray"}


def command[**Arguments, Returned](
    function: Callable[Arguments, Returned],
) -> Callable[Arguments, Returned]:
    """Spell the function's `**options` out for `help` and completion, refuse unknown ones, and
    give the process back as it was."""
    *own, options = inspect.signature(function).parameters.values()
    shared = get_args(options.annotation)[0].__annotations__
    by_keyword = inspect.Parameter.KEYWORD_ONLY
    spelled = [inspect.Parameter(name, by_keyword, default=None) for name in shared]
    signature = inspect.Signature([*own, *spelled])

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Returned:
        signature.bind(*arguments, **keywords)
        with borrowed_process():
            return function(*arguments, **keywords)

    helps = [f"{name}: {get_args(kind)[1]}" for name, kind in shared.items()]
    listed = [textwrap.fill(h, 96, initial_indent="    ", subsequent_indent=8 * " ") for h in helps]
    call.__doc__ = "\n".join([inspect.cleandoc(function.__doc__ or ""), "", "Options:", *listed])
    call.__signature__ = signature  # type: ignore[attr-defined]
    return call


def workspace_of(options: Options) -> Workspace:
    return Workspace.find(options.get("workspace"))


def notifier_of(options: Options) -> Notifier:
    return Notifier(options["progress"]) if options.get("progress") else SILENT


def optional_path(path: PathLike | None) -> Path | None:
    return None if path is None else Path(path).expanduser()


def overrides_of(data: PathLike | None, options: Options) -> dict[str, Any]:
    """Named options win over `settings`."""
    from tumorlab.settings.loading import later_wins, read_yaml

    settings = options.get("settings") or {}
    if not isinstance(settings, Mapping):
        settings = read_yaml(Path(settings).expanduser())
    named = {key: value for key, value in options.items() if key not in _NOT_SETTINGS}
    named["models"] = named.pop("model", None)
    named["source"], named["labels"] = _as_source(data), _as_source(named.get("labels"))
    return later_wins(settings, {key: value for key, value in named.items() if value is not None})


def settings_of(experiment: str, data: PathLike | None, options: Options) -> "Settings":
    from tumorlab.settings.loading import load_settings, own_params

    own, quick = own_params(workspace_of(options)), bool(options.get("quick"))
    return load_settings(experiment, overrides_of(data, options), own, quick=quick)


@contextmanager
def session_of(options: Options, *, anonymous: bool = False) -> Iterator["Session"]:
    from tumorlab.experiments.session import Session
    from tumorlab.tracking.store import Store
    from tumorlab.training.runners import open_runner

    workers = 1 if options.get("workers") is None else options["workers"]
    if not 1 <= workers <= _MOST_WORKERS:
        raise InputError(f"--workers is {workers}, but must be from 1 to {_MOST_WORKERS}.")
    store = Store(workspace_of(options), options.get("run_id"))
    with open_runner(workers, options.get("ray")) as runner:
        out = optional_path(options.get("out"))
        yield Session(store, notifier_of(options), runner, out, anonymous)


def _as_source(data: PathLike | None) -> str | None:
    """A `Path` is a folder even if it is called demo, though it drops the `./` that says so."""
    return os.fspath(Path(data).absolute()) if isinstance(data, os.PathLike) else data
