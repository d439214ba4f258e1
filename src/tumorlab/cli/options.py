"""The options that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

if TYPE_CHECKING:
    from tumorlab.settings.schema import Settings

Out = Annotated[Path | None, Option(help="Also write the results to this folder.")]
Slices = Annotated[str | None, Option(help="A volume's slices: all, middle or middle:N.")]
Traits = Annotated[
    str | None, Option(help="Further columns of the table that may be logged, with commas.")
]

_KEYS = {"data": "source", "model": "models"}
_NOT_SETTINGS = {"assignments", "settings", "quick", "out", "workers", "ray"}


@dataclass(frozen=True)
class DataOptions:
    data: Annotated[
        str | None, Option(help="A folder, a label table, or demo, navoneel or cheng.")
    ] = None
    positive: Annotated[str | None, Option(help="The class that is the disease.")] = None
    patient: Annotated[
        str | None,
        Option(
            metavar="WHERE",
            help="Where the patient's ID is: column:HEADER, folder:N (1 is the file's own), "
            "name:REGEX (its first group, in the path), or none.",
        ),
    ] = None
    traits: Traits = None
    slices: Slices = None
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Any setting of params.yaml.")
    ] = None
    settings: Annotated[
        Path | None, Option(help="A YAML file of settings, such as the one `tune` writes.")
    ] = None
    out: Out = None

    def overrides(self) -> dict[str, Any]:
        """Named options win over --set, and that over --settings."""
        from tumorlab.settings.loading import later_wins, parse_assignments, read_yaml

        named = {
            _KEYS.get(name, name): value
            for name, value in vars(self).items()
            if value is not None and name not in _NOT_SETTINGS
        }
        from_file = read_yaml(self.settings) if self.settings else {}
        return later_wins(from_file, parse_assignments(self.assignments or []), named)

    def load(self, experiment: str) -> "Settings":
        from tumorlab.settings.loading import load_settings

        return load_settings(experiment, self.overrides(), quick=getattr(self, "quick", False))


@dataclass(frozen=True)
class TrainingOptions(DataOptions):
    protocol: Annotated[str | None, Option(help="strict, or the leaky `paper`.")] = None
    model: Annotated[str | None, Option(help="One model, or several with commas.")] = None
    folds: Annotated[int | None, Option(help="Cross-validation folds; 1 is one split.")] = None
    repeats: Annotated[int | None, Option(help="Repeat the folds over this many seeds.")] = None
    epochs: Annotated[int | None, Option(help="The most epochs.")] = None
    learning_rate: Annotated[float | None, Option(help="Adam's learning rate.")] = None
    dropout: Annotated[float | None, Option(help="The dropout rate.")] = None
    seed: Annotated[int | None, Option(help="Seeds the split, the weights and the order.")] = None
    control: Annotated[str | None, Option(help="shuffled-labels: nothing to learn.")] = None
    quick: Annotated[bool, Option("--quick", help="A smoke run on a few images.")] = False
    workers: Annotated[int, Option(min=1, max=256, help="Tasks to run at once.")] = 1
    ray: Annotated[str | None, Option(help="Run the tasks on the Ray cluster at HOST:PORT.")] = None


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Let Typer see the fields of the command's `options` argument as options of their own."""
    own = dict(inspect.signature(command).parameters)
    shared = own.pop("options").annotation
    by_keyword = inspect.Parameter.KEYWORD_ONLY

    @functools.wraps(command)
    def run(**given: Any) -> None:
        options = shared(**{field.name: given.pop(field.name) for field in fields(shared)})
        command(options=options, **given)

    parameters = [*own.values(), *inspect.signature(shared).parameters.values()]
    run.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=by_keyword) for parameter in parameters]
    )
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run
