"""The `tumorlab` command. Workflows are imported inside commands, so that --help is instant."""

import io
import signal
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import suppress
from pathlib import Path
from typing import Annotated, NoReturn

from typer import Argument, Exit, Option, Typer

from tumorlab.cli import stages, terminal
from tumorlab.cli.closing import close
from tumorlab.cli.options import DataOptions, Out, Slices, TrainingOptions, Traits, with_options
from tumorlab.common import cores
from tumorlab.common.errors import InputError, TrackingError, lack_of_room
from tumorlab.common.version import __version__

app = Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.add_typer(stages.app, name="stage", hidden=True)

Model = Annotated[str, Argument(help="A saved model's folder, or an MLflow URI.")]
_EXPERIMENTS = {
    "orbital": "The orbital paper's CNN, on T1 and T2.",
    "brain": "The brain paper's CNN against VGG-16, ResNet-50 and Inception-v3.",
    "train": "Train and evaluate a model on any cohort.",
}


def _print_version(asked: bool) -> None:
    if asked:
        terminal.say(__version__)
        raise Exit


@app.callback()
def _about(
    version: Annotated[bool, Option("--version", callback=_print_version, is_eager=True)] = False,
) -> None:
    """Classify tumours in MRI slices, with figures that hold on new patients."""


@app.command(hidden=True)
@with_options
def experiment(name: str, options: TrainingOptions) -> None:
    """Run any experiment that params.yaml defines."""
    _run_experiment(name, options)


def _run_experiment(name: str, options: TrainingOptions) -> None:
    settings = options.load(name)

    from tumorlab.training.runners import open_runner
    from tumorlab.workflows.experiment import Destination, run_experiment

    with open_runner(options.workers, options.ray) as runner:
        close(run_experiment(settings, runner, Destination(options.out)), options.out)


def _experiment_command(name: str) -> Callable[..., None]:
    def command(options: TrainingOptions) -> None:
        _run_experiment(name, options)

    return with_options(command)


for _name, _help in _EXPERIMENTS.items():
    app.command(_name, help=_help)(_experiment_command(_name))


@app.command()
@with_options
def reproduce(
    options: TrainingOptions,
    experiment: Annotated[
        str | None, Option(help="orbital or brain. Default: orbital if the data has T1 or T2.")
    ] = None,
) -> None:
    """Set the published figures beside both protocols and their controls."""
    from tumorlab.training.runners import open_runner
    from tumorlab.workflows.reproduce import reproduce

    with open_runner(options.workers, options.ray) as runner:
        outcome = reproduce(experiment, options.overrides(), options.quick, runner, options.out)
    close(outcome, options.out)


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
    from tumorlab.settings.loading import load_tuning_settings

    overrides = options.overrides() | ({} if trials is None else {"trials": trials})
    settings = load_tuning_settings(experiment, overrides, quick=options.quick)

    from tumorlab.training.runners import open_runner
    from tumorlab.tuning.space import Space
    from tumorlab.tuning.studies import open_storage

    space, studies = Space(settings), open_storage(storage)
    with open_runner(options.workers, options.ray) as runner:
        from tumorlab.workflows.experiment import Destination
        from tumorlab.workflows.tune import tune

        outcome = tune(settings, space, studies, runner, Destination(options.out, anonymous))
    close(outcome, options.out)


@app.command("import")
def import_(
    export: Annotated[Path, Argument(help="The folder that the PACS exported.")],
    labels: Annotated[Path, Option(help="A table with a row per patient.")],
    out: Annotated[Path, Option(help="The folder for the cohort.")],
    slices: Slices = None,
    traits: Traits = None,
) -> None:
    """Turn a PACS export and a spreadsheet into a cohort without identifying details."""
    from tumorlab.cohorts.pacs import import_export

    named = [header.strip() for header in traits.split(",")] if traits else []
    for line in import_export(export, labels, out, slices, named).lines():
        terminal.say(line)


@app.command()
@with_options
def audit(options: DataOptions) -> None:
    """Look for copies, odd images and shortcuts in a cohort."""
    settings = options.load("train")

    from tumorlab.workflows.audit import run_audit

    found, page = run_audit(settings, options.out)
    for line in found.lines():
        terminal.say(line)
    for warning in (*found.warnings, *found.cohort.notes, *found.cohort.remarks):
        terminal.warn(warning)
    terminal.say(f"With pictures: {page}")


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
    if options.data is None:
        raise InputError("Give the outside cohort with --data.")
    settings = options.load("train")

    from tumorlab.workflows.evaluate import evaluate

    close(evaluate(model, settings, options.out, match_patients=not other_hospital), options.out)


@app.command()
def predict(
    model: Model,
    inputs: Annotated[list[Path], Argument(help="Files, folders, DICOM series or volumes.")],
    explain: Annotated[bool, Option("--explain", help="Draw the evidence on each slice.")] = False,
    sequence: Annotated[
        str | None, Option(help="The files' sequence, where their tags or names mislead.")
    ] = None,
    out: Out = None,
) -> None:
    """Predict each slice, and each patient or volume."""
    from tumorlab.workflows.predict import predict

    predict(model, inputs, out, explain=explain, sequence=sequence)


@app.command()
def preview(
    file: Annotated[Path, Argument(help="An image, a volume or a series' folder.")],
    out: Annotated[Path, Option(help="The PNG file to write.")],
) -> None:
    """Draw a slice as it is read, or a volume's numbered slices."""
    from tumorlab.reporting.montage import write_preview

    count = write_preview(file, out)
    terminal.say(f"Wrote {out} ({count} {'slice' if count == 1 else 'slices'}).")


@app.command()
def report(
    runs: Annotated[
        list[str] | None, Argument(help="MLflow run IDs or --out folders. Default: the store's.")
    ] = None,
    out: Annotated[Path, Option(help="The folder for the report.")] = Path("report"),
) -> None:
    """One page across runs, with paired comparisons where they share test images."""
    from tumorlab.workflows.report import report_on

    for table in report_on(runs or [], out):
        terminal.show(table)
    terminal.say(f"\nReport: {out / 'report.html'}")


@app.command()
def ui(port: Annotated[int, Option(min=1, max=65535)] = 5000) -> None:
    """Serve the MLflow UI on 127.0.0.1."""
    from tumorlab.tracking.ui import serve_ui

    with suppress(KeyboardInterrupt):
        serve_ui(port, lambda link: terminal.say(f"Ctrl-C stops the UI. The runs are at {link}"))


def main(arguments: Sequence[str] | None = None) -> None:
    cores.configure_process()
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
