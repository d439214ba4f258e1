"""The published figures beside both protocols, and what explains the gap."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from tumorlab.cli import terminal
from tumorlab.common.errors import InputError
from tumorlab.evaluation.unpaired import unpaired_difference
from tumorlab.experiments.design import lay_out
from tumorlab.experiments.outputs import work_folder
from tumorlab.inputs.prepared import prepare, select
from tumorlab.reporting.tables import Table, correct, estimate, training_time, with_interval
from tumorlab.results.result import Result, marked, with_caveats
from tumorlab.settings.loading import load_settings
from tumorlab.tracking.runs import start_run
from tumorlab.training.runners import Runner
from tumorlab.workflows.experiment import (
    Destination,
    Outcome,
    announce,
    run_design,
    summarise_run,
    work_key,
)

_SHUFFLED = {"control": "shuffled-labels"}
_RUNS: dict[str, dict[str, str]] = {
    "paper": {"protocol": "paper"},
    "paper-by-group": {"protocol": "paper", "split.by": "group"},
    "strict": {"protocol": "strict"},
    "paper-shuffled": {"protocol": "paper"} | _SHUFFLED,
    "strict-shuffled": {"protocol": "strict"} | _SHUFFLED,
}


def reproduce(
    experiment: str | None,
    overrides: Mapping[str, Any],
    quick: bool,
    runner: Runner,
    out: Path | None,
) -> Outcome:
    if {"protocol", "control"} & set(overrides):
        raise InputError(
            "`reproduce` runs both protocols and the controls; leave those options out."
        )
    overrides = {"source": "navoneel", **overrides}
    read = prepare(load_settings(experiment or "brain", overrides, quick=quick))
    announce(read)
    is_orbital = bool({"t1", "t2"} & set(read.cohort.table.sequence))
    experiment = experiment or ("orbital" if is_orbital else "brain")
    designs = {
        name: lay_out(
            select(
                load_settings(experiment, overrides | own, quick=quick), read.location, read.audit
            )
        )
        for name, own in _RUNS.items()
    }
    strict, destination = designs["strict"], Destination(out)
    destination.check(read)
    for name, design in designs.items():
        destination.within(name).check(read, [arm.name for arm in design.arms])
    title = marked(f"reproduce {experiment} on {read.source_name}", strict.prepared.marks)
    with work_folder(work_key(strict, "reproduce")) as work, start_run(title) as run:
        found = {}
        for name, design in designs.items():
            terminal.say(f"\n{name}", "bold")
            (work / name).mkdir(exist_ok=True)
            found[name] = run_design(
                design, runner, destination.within(name), work / name, run, name
            )
        by_run = {name: outcome.results for name, outcome in found.items()}
        leading = [_side_by_side(by_run), _leakage(by_run["paper"], by_run["paper-by-group"])]
        results = [result for each in by_run.values() for result in each]
        summarise_run(run, title, results, destination, work, leading)
    # The models on offer are the strict run's, and of equal names the last counts.
    others = [result for name, each in by_run.items() if name != "strict" for result in each]
    return Outcome(run.id, [*others, *by_run["strict"]], leading, found["strict"].models)


def _side_by_side(by_run: dict[str, list[Result]]) -> Table:
    rows = []
    for results in zip(*by_run.values(), strict=True):
        if published := results[0].about["published"]:
            accuracy = f"{published['accuracy']:.2f}"
            rows.append({"Model": results[0].name, "Run": "published", "Accuracy": accuracy})
        rows += [
            {
                "Model": result.name,
                "Run": marked(name, result.marks),
                "Accuracy": estimate(result.metrics, "accuracy"),
                "Correct": correct(result.metrics),
                "Balanced accuracy": estimate(result.metrics, "balanced_accuracy"),
                "ROC-AUC": estimate(result.metrics, "roc_auc"),
                "Training": training_time(result),
            }
            for name, result in zip(by_run, results, strict=True)
        ]
    caption = with_caveats("Published figures beside ours, with 95% intervals.", by_run["strict"])
    return Table("reproduction", caption, rows)


def _leakage(by_image: list[Result], by_group: list[Result]) -> Table:
    rows = [
        {"Model": leaky.title}
        | {
            heading: with_interval(*unpaired_difference(leaky.metrics, grouped.metrics, name))
            for name, heading in (("accuracy", "Accuracy"), ("roc_auc", "ROC-AUC"))
        }
        for leaky, grouped in zip(by_image, by_group, strict=True)
    ]
    caption = "Leakage: `paper` minus `paper-by-group`, two runs that differ only in the split."
    return Table("leakage", with_caveats(caption, by_group), rows)
