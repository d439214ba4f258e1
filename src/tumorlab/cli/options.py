"""The API's options as the command line's."""

import functools
import inspect
import os
from collections.abc import Callable
from typing import Annotated, Any, get_args

from typer import Option

from tumorlab.api.options import Surroundings
from tumorlab.cli.terminal import Display

_OWN = {
    "data": Annotated[
        str | None, Option(help="A folder, a label table, or demo, demo-scans, navoneel or cheng.")
    ],
    "assignments": Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting of params.yaml.")
    ],
}


def as_option(options: type, name: str) -> Any:
    kind, help_text = get_args(options.__annotations__[name])
    if kind is bool:
        return Annotated[bool, Option(f"--{name}", help=help_text)]
    return Annotated[get_args(kind)[0] | None, Option(help=help_text)]


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give Typer the keys of the command's `options` as options of their own. The command gets
    them back as the API's keywords, with `data`."""
    own = dict(inspect.signature(command).parameters)
    shared = own.pop("options").annotation
    names = [name for name in shared.__annotations__ if name not in Surroundings.__annotations__]
    kinds = {name: as_option(shared, name) for name in names}
    if "settings" in kinds:
        kinds = _OWN | kinds

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = {name: given.pop(name) for name in kinds}
        if assignments := options.pop("assignments", None):
            from tumorlab.settings.loading import later_wins, parse_assignments, read_yaml

            from_file = read_yaml(options["settings"]) if options["settings"] else {}
            options["settings"] = later_wins(from_file, parse_assignments(assignments))
        with Display() as display:
            # Taken out, or MLflow in a worker would find it too.
            options |= {"progress": display, "run_id": os.environ.pop("MLFLOW_RUN_ID", None)}
            command(options=options, **given)

    by_keyword = inspect.Parameter.KEYWORD_ONLY
    parameters = [parameter.replace(kind=by_keyword) for parameter in own.values()]
    for name, kind in kinds.items():
        default = False if get_args(kind)[0] is bool else None
        parameters.append(inspect.Parameter(name, by_keyword, default=default, annotation=kind))
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
