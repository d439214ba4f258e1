"""The commands of dvc.yaml."""

from pathlib import Path

from typer import Typer

from tumorlab.cli import terminal
from tumorlab.cli.closing import close

app = Typer()


@app.command()
def fetch(experiment: str, manifests: Path) -> None:
    from tumorlab.settings.loading import load_settings
    from tumorlab.workflows.fetch import fetch_and_list

    fetch_and_list(load_settings(experiment), manifests)


@app.command()
def prepare(experiment: str, pool: Path) -> None:
    from tumorlab.inputs.prepared import pool_of, prepare
    from tumorlab.settings.loading import load_settings

    made = pool_of(prepare(load_settings(experiment)), pool)
    terminal.say(f"{len(made.originals)} images, {len(made.copies)} to train on, in {pool}")


@app.command("experiment")
def run(experiment: str, pool: Path, out: Path) -> None:
    from tumorlab.settings.loading import load_settings
    from tumorlab.training.runners import open_runner
    from tumorlab.workflows.experiment import Destination, run_experiment

    with open_runner() as runner:
        destination = Destination(out, anonymous=True)
        close(run_experiment(load_settings(experiment), runner, destination, pool), out)


@app.command()
def compare(out: Path, results: list[Path]) -> None:
    from tumorlab.workflows.report import compare_for_dvc

    for table in compare_for_dvc(results, out):
        terminal.show(table)
    terminal.say(f"\nReport: {out / 'report.html'}   Also: dvc metrics show, dvc plots show")
