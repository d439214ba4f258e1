"""The commands of dvc.yaml."""

from pathlib import Path

from typer import Typer

from tumorlab.api.calling import notifier_of, session_of, settings_of, workspace_of
from tumorlab.api.options import Surroundings
from tumorlab.api.results import Run
from tumorlab.cli import terminal
from tumorlab.cli.closing import close
from tumorlab.cli.options import with_options
from tumorlab.common.files import write_json

app = Typer()


@app.command()
@with_options
def fetch(experiment: str, manifests: Path, options: Surroundings) -> None:
    from tumorlab.workflows.fetch import fetch_and_list

    settings = settings_of(experiment, None, options)
    fetch_and_list(settings, manifests, workspace_of(options), notifier_of(options))


@app.command()
@with_options
def prepare(experiment: str, pool: Path, options: Surroundings) -> None:
    from tumorlab.models.registry import read_whole_scans
    from tumorlab.workflows.prepare import prepare_pool

    settings = settings_of(experiment, None, options)
    whole_scans = read_whole_scans(settings.training.models)
    prepare_pool(
        settings, pool, workspace_of(options), notifier_of(options), whole_scans=whole_scans
    )


@app.command("experiment")
@with_options
def run(experiment: str, pool: Path, out: Path, finished: Path, options: Surroundings) -> None:
    from tumorlab.workflows.experiment import run_experiment

    with session_of({**options, "out": out}, anonymous=True) as session:
        outcome = run_experiment(settings_of(experiment, None, options), session, pool)
        close(Run.of(outcome, out))
    write_json(finished, outcome.run_id)


@app.command()
@with_options
def outside(
    experiment: str, results: Path, out: Path, finished: Path, options: Surroundings
) -> None:
    from tumorlab.workflows.outside import evaluate_outside

    with session_of({**options, "out": out}, anonymous=True) as session:
        outcomes = evaluate_outside(settings_of(experiment, None, options), results, session)
    for outcome in outcomes:
        terminal.show(outcome.tables[0])
    write_json(finished, [outcome.run_id for outcome in outcomes])


@app.command()
def compare(results: Path, out: Path) -> None:
    from tumorlab.settings.loading import own_params
    from tumorlab.settings.pipeline import read_pipeline
    from tumorlab.workflows.compare import compare_for_dvc

    for table in compare_for_dvc(read_pipeline(own_params(workspace_of({}))), results, out):
        terminal.show(table)
    terminal.say(f"\nReport: {out / 'report.html'}   Also: dvc metrics show, dvc plots show")
