"""The published figures beside both protocols, and what explains the gap."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tumorlab.common.errors import InputError
from tumorlab.evaluation.unpaired import unpaired_difference
from tumorlab.experiments.design import check_models, lay_out
from tumorlab.experiments.outputs import work_folder
from tumorlab.experiments.running import result_names, run_design, summarise_run, work_key
from tumorlab.experiments.session import Outcome, Session
from tumorlab.inputs.prepared import prepare, select
from tumorlab.reporting.tables import (
    Table,
    correct,
    estimate,
    published_caveat,
    published_value,
    training_time,
    with_interval,
)
from tumorlab.results.result import Result, marked, marks_first, with_caveats
from tumorlab.settings.loading import later_wins, load_settings, own_params
from tumorlab.settings.schema import Settings
from tumorlab.tracking.runs import start_run

_SHUFFLED = {"control": "shuffled-labels"}
# The others that are not the main run have marks.
_SIDE_RUN = "paper-by-group"
_RUNS: dict[str, dict[str, str]] = {
    "paper": {"protocol": "paper"},
    "paper-by-group": {"protocol": "paper", "split.by": "group"},
    "strict": {"protocol": "strict"},
    "paper-shuffled": {"protocol": "paper"} | _SHUFFLED,
    "strict-shuffled": {"protocol": "strict"} | _SHUFFLED,
}


def reproduce(
    experiment: str | None, overrides: Mapping[str, Any], quick: bool, session: Session
) -> Outcome:
    if {"protocol", "control"} & set(overrides):
        raise InputError(
            "`reproduce` runs both protocols and the controls; leave those options out."
        )
    workspace, notify = session.workspace, session.notify

    def settings_of(name: str, changes: Mapping[str, str]) -> Settings:
        given = later_wins({"source": "navoneel"}, overrides, changes)
        return load_settings(name, given, own_params(workspace), quick=quick)

    check_models(first := settings_of(experiment or "brain", {}))
    read = prepare(first, workspace, notify)
    is_orbital = bool({"t1", "t2"} & set(read.cohort.table.sequence))
    experiment = experiment or ("orbital" if is_orbital else "brain")
    session.check_out(read)
    designs = {}
    for name, changes in _RUNS.items():
        prepared = select(workspace, settings_of(experiment, changes), read.location, read.audit)
        designs[name] = lay_out(prepared, notify=notify)
        session.within(name).check_out(read, result_names(designs[name], designs[name].arms))

    strict = designs["strict"]
    title = marks_first(f"reproduce {experiment} on {read.cohort_name}", strict.prepared.marks)
    key = work_key(strict, "reproduce")
    with work_folder(workspace, key) as work, start_run(session.store, title) as run:
        found = {}
        for name, design in designs.items():
            notify.say(f"\nRun: {name}")
            (work / name).mkdir(exist_ok=True)
            own = replace(session.within(name), side_run=name if name == _SIDE_RUN else "")
            found[name] = run_design(design, own, work / name, run, name)
        by_run = {name: outcome.results for name, outcome in found.items()}
        leading = [_side_by_side(by_run), _leakage(by_run["paper"], by_run["paper-by-group"])]
        results = [result for each in by_run.values() for result in each]
        summarise_run(run, title, results, session, work, leading)
    finished = {
        f"{name}/{arm}": each for name in found for arm, each in found[name].finished.items()
    }
    return Outcome(run.id, finished, leading, [f"strict/{arm}" for arm in found["strict"].offered])


def _side_by_side(by_run: dict[str, list[Result]]) -> Table:
    rows = []
    for results in zip(*by_run.values(), strict=True):
        if accuracy := published_value(results[0], "accuracy"):
            rows.append(
                {"Model": results[0].name, "Run": "published [leaky]", "Accuracy": accuracy}
            )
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
    caption = (
        f"Published figures beside ours, with 95% intervals. {published_caveat(by_run['strict'])}"
    )
    caption = with_caveats(caption.strip(), by_run["strict"])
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
