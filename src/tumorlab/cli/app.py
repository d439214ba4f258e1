"""The `tumorlab` command."""

import io
import os
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NoReturn

from typer import Argument, Exit, Option, Typer

from tumorlab.api import cohorts, training, using
from tumorlab.api.options import CohortOptions, DataOptions, Surroundings, TrainingOptions
from tumorlab.api.results import Run
from tumorlab.cli import stages, terminal
from tumorlab.cli.closing import close, close_predictions
from tumorlab.cli.options import as_option, with_options
from tumorlab.common.errors import InputError, TrackingError, lack_of_room
from tumorlab.common.surroundings import set_up_process
from tumorlab.common.version import __version__
from tumorlab.common.workspace import Workspace

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(stages.app, name="stage", hidden=True)

Model = Annotated[str, Argument(help="A saved model's folder, or an MLflow URI.")]
Out: Any = as_option(DataOptions, "out")


def _print_version(asked: bool) -> None:
    if asked:
        terminal.say(__version__)
        raise Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Classify tumours in MRI, with figures that hold on new patients."""


@app.command(hidden=True)
@with_options
def experiment(name: str, options: TrainingOptions) -> None:
    """Run any experiment that params.yaml defines."""
    close(training.experiment(name, **options))


def _add_experiment(function: Callable[..., Run]) -> None:
    def command(options: TrainingOptions) -> None:
        close(function(**options))

    summary = (function.__doc__ or "").partition("\n")[0]
    app.command(function.__name__, help=summary)(with_options(command))


for _function in (training.orbital, training.brain, training.train):
    _add_experiment(_function)


@app.command()
@with_options
def reproduce(
    options: TrainingOptions,
    experiment: Annotated[
        str | None, Option(help="orbital or brain. Default: orbital if the data has T1 or T2.")
    ] = None,
) -> None:
    """Set the published figures beside both protocols and their controls."""
    close(training.reproduce(experiment=experiment, **options))


@app.command()
@with_options
def tune(
    experiment: Annotated[str, Argument(help="orbital, brain or train.")],
    options: TrainingOptions,
    trials: Annotated[int | None, Option(help="How many trials each study should have.")] = None,
    storage: Annotated[
        str | None, Option(help="A database URL for the studies. Default: optuna.db.")
    ] = None,
    anonymous: Annotated[bool, Option(hidden=True)] = False,
) -> None:
    """Search learning rate, dropout and epochs with Optuna, on validation images alone."""
    close(training.tune(experiment, trials=trials, storage=storage, anonymous=anonymous, **options))


@app.command()
def demo(out: Annotated[Path, Argument(help="A new folder.")]) -> None:
    """Write drawn scans, their spreadsheet and one new patient, to try the commands on."""
    folder = cohorts.demo(out)
    terminal.say(f"Wrote scans, patients.csv and new-patient into {folder}. They are synthetic.")


@app.command("import")
@with_options
def import_(
    export: Annotated[Path, Argument(help="A PACS export, zipped or not, or patients' folders.")],
    labels: Annotated[Path, Option(help="A table with a row per patient.")],
    out: Annotated[Path, Option(help="The folder for the cohort.")],
    options: CohortOptions,
) -> None:
    """Turn a PACS export or patients' folders, and a spreadsheet, into a cohort without names."""
    for line in cohorts.import_(export, labels=labels, out=out, **options).lines():
        terminal.say(line)


@app.command()
@with_options
def audit(options: DataOptions) -> None:
    """Look for copies, odd images and shortcuts in a cohort."""
    found = cohorts.audit(**options)
    for warning in found.warnings:
        terminal.warn(warning)
    terminal.say(f"With pictures: {found.page}")


@app.command()
@with_options
def evaluate(
    model: Model,
    options: DataOptions,
    other_hospital: Annotated[
        bool, Option("--other-hospital", help="Equal patient IDs are different people.")
    ] = False,
) -> None:
    """Score a saved model on an outside cohort."""
    given: dict[str, Any] = dict(options)
    if given["data"] is None:
        raise InputError("Give the outside cohort with --data.")
    close(using.evaluate(model, other_hospital=other_hospital, **given))


@app.command()
@with_options
def predict(
    model: Model,
    inputs: Annotated[list[Path], Argument(help="Files, folders, DICOM series or volumes.")],
    options: Surroundings,
    explain: Annotated[bool, Option("--explain", help="Write a page for each case.")] = False,
    outline: Annotated[bool, Option("--outline", help="Outline and measure the lesion.")] = False,
    sequence: Annotated[
        str | None, Option(help="The files' sequence, where their tags or names mislead.")
    ] = None,
    covariates: Annotated[
        str | None, Option(help="For a -clinical model, one patient's values: age=61,sex=f.")
    ] = None,
    labels: Annotated[
        Path | None, Option(help="For a -clinical model, a table with a row per patient.")
    ] = None,
    out: Out = None,
) -> None:
    """Answer for each new patient, or each slice."""
    found = using.predict_all(
        model,
        inputs,
        explain=explain,
        outline=outline,
        sequence=sequence,
        covariates=covariates,
        labels=labels,
        out=out,
        **options,
    )
    close_predictions(found)
    found.raise_if_unreadable()


@app.command()
def preview(
    file: Annotated[Path, Argument(help="An image, a volume or a series' folder.")],
    out: Annotated[Path, Option(help="The PNG file to write.")],
) -> None:
    """Draw a slice as it is read, or a volume's numbered slices."""
    count = cohorts.preview(file, out=out)
    terminal.say(f"Wrote {out} ({count} {'slice' if count == 1 else 'slices'}).")


@app.command()
def report(
    runs: Annotated[
        list[str] | None,
        Argument(help="MLflow run IDs or --out folders. Default: the latest runs."),
    ] = None,
    out: Annotated[Path, Option(help="The folder for the report.")] = Path("report"),
) -> None:
    """One page across runs, with paired comparisons where they share test images."""
    for table in using.report(runs or [], out=out):
        terminal.show(table)
    terminal.say(f"\nReport: {out / 'report.html'}")


@app.command()
def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Serve the MLflow UI on 127.0.0.1."""
    from tumorlab.tracking.store import Store
    from tumorlab.tracking.ui import serve_ui

    with suppress(KeyboardInterrupt):
        serve_ui(
            Store(Workspace.find()),
            port,
            lambda link: terminal.say(f"Ctrl-C stops the UI. The runs are at {link}"),
        )


def main(arguments: Sequence[str] | None = None) -> None:
    set_up_process()
    os.environ["MPLBACKEND"] = "agg"
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(arguments, prog_name="tumorlab")
    except Exception as error:
        _fail(*_explained(error))
    except SystemExit as stop:
        # Typer's status for Ctrl-C.
        if stop.code == 130:
            _fail("Interrupted. The same command goes on from the last finished epoch.", 1)
        raise


def _explained(error: Exception) -> tuple[str, int]:
    """The message and exit status. Any other error is a fault of tumorlab's, with a traceback."""
    goes_on = "Finished work is kept, and the same command goes on from it."
    if cause := lack_of_room(error):
        return f"disk full ({str(cause)[:200]}). Free some space. {goes_on}", 1
    if isinstance(error, InputError):
        return str(error), 2
    if isinstance(error, TrackingError):
        return str(error), 1
    if isinstance(error, OSError | BrokenExecutor):
        return f"{error}\n{goes_on}", 1
    raise error


def _fail(message: str, status: int) -> NoReturn:
    print(f"tumorlab: {message}", file=sys.stderr)
    sys.exit(status)
