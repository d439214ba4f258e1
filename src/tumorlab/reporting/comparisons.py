"""Which results may be set against each other, and the tables that do so."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from tumorlab.evaluation.calibration import decide
from tumorlab.evaluation.comparison import compare
from tumorlab.evaluation.scored import Scored
from tumorlab.evaluation.summary import summarise
from tumorlab.reporting import tables
from tumorlab.reporting.findings import clinical_for
from tumorlab.reporting.tables import Table
from tumorlab.results.result import (
    EXTERNAL,
    WITH_CLINICAL,
    Result,
    marked,
    scored_patients,
    with_caveats,
)

# Beyond this many models, all pairs would be unreadable and their correction hopeless.
_MOST_FOR_ALL_PAIRS = 6


@dataclass(frozen=True)
class Family:
    """Results on one cohort and one split."""

    heading: str
    suffix: str  # of its tables' names
    results: list[Result]
    tables: list[Table]


def families(results: Sequence[Result]) -> list[Family]:
    found = _grouped(results, lambda result: result.about.split_key)
    return [
        _family(members, f"-{number}" if len(found) > 1 else "")
        for number, members in enumerate(found, start=1)
    ]


def paired(results: Sequence[Result]) -> dict[tuple[str, str], tuple[Scored, Scored]]:
    """Pairs of results on the same test images."""
    pairs: dict[tuple[str, str], tuple[Scored, Scored]] = {}
    for members in _grouped(results, lambda r: (r.about.sequence, r.about.fingerprint)):
        networks = [result for result in members if not result.about.covariates]
        chosen = list(combinations(networks, 2))
        if len(networks) > _MOST_FOR_ALL_PAIRS:
            chosen = [(result, networks[0]) for result in networks[1:]]
        chosen += _with_covariates(members)
        pairs |= {_names(a, b): (a.scored, b.scored) for a, b in chosen}
    return pairs


def _with_covariates(members: Sequence[Result]) -> Iterator[tuple[Result, Result]]:
    """What the images add, what the covariates add, and which is better alone."""
    named = {result.name.removesuffix(EXTERNAL): result for result in members}
    for name, network in named.items():
        alone = clinical_for(network, members)
        if alone and (both := named.get(name + WITH_CLINICAL)):
            yield from [(both, alone), (both, network), (network, alone)]


def _names(first: Result, second: Result) -> tuple[str, str]:
    return first.name, marked(second.name, first.marks, second.marks)


def _family(results: list[Result], suffix: str) -> Family:
    about = results[0].about
    found = [
        tables.overview(results, f"comparison{suffix}"),
        tables.differences(
            compare(paired(results)),
            f"differences{suffix}",
            f"Paired differences on the same test {about.unit}s.",
        ),
        *_sequence_tables([r for r in results if not r.about.covariates], suffix),
    ]
    heading = (
        f"{about.experiment} on {about.cohort} "
        f"(data {about.fingerprint[:8]}, split {about.split_key[:8]})"
    )
    shown = [replace(t, caption=with_caveats(t.caption, results)) for t in found if t.rows]
    return Family(heading, suffix, results, shown)


def _sequence_tables(results: list[Result], suffix: str) -> list[Table]:
    pairs, combined = {}, []
    for members in _grouped(results, lambda result: result.about.method_key):
        distinct = len({member.about.sequence for member in members}) == len(members)
        if not (distinct and all(member.metrics["patient_level"] for member in members)):
            continue
        for first, second in combinations(members, 2):
            shared = _on_common_patients([first, second])
            if len(shared[0]):
                pairs[_names(first, second)] = (
                    scored_patients(shared[0], first.classes),
                    scored_patients(shared[1], first.classes),
                )
        shared = _on_common_patients(members)
        if len(members) > 1 and len(shared[0]):
            combined.append(_combined_row(members, shared))
    return [
        tables.differences(
            compare(pairs), f"sequences{suffix}", "Sequences, paired on their common patients."
        ),
        Table(f"combined{suffix}", "Sequences combined: their mean, per common patient.", combined),
    ]


def _on_common_patients(results: Sequence[Result]) -> list[pd.DataFrame]:
    """Each result's predictions for the patients whom all of them tested, with one label."""
    labels = pd.concat(
        [
            pd.Series(
                scored_patients(each.predictions, each.classes).labels,
                sorted(set(each.predictions.person) - {""}),
            )
            for each in results
        ],
        axis="columns",
        join="inner",
    )
    common = labels.index[labels.nunique(axis="columns") == 1]
    return [result.predictions[result.predictions.person.isin(common)] for result in results]


def _combined_row(results: Sequence[Result], shared: list[pd.DataFrame]) -> dict[str, str]:
    each = [scored_patients(rows, results[0].classes) for rows in shared]
    probabilities = np.mean([one.probabilities for one in each], axis=0)
    thresholds = np.mean([rows.groupby("person").threshold.mean() for rows in shared], axis=0)
    predicted = decide(probabilities, thresholds)
    scored = replace(each[0], probabilities=probabilities, predicted=predicted)
    metrics = summarise(scored, results[0].classes, results[0].metrics["prevalence"])
    names = " + ".join(result.name for result in results)
    row = {"Models": marked(names, *(result.marks for result in results))}
    shown = ("accuracy", "balanced_accuracy", "roc_auc")
    return (
        row
        | {"Patients correct": tables.correct(metrics)}
        | {tables.HEADINGS[name]: tables.estimate(metrics, name) for name in shown}
    )


def _grouped(results: Iterable[Result], key: Callable[[Result], Hashable]) -> list[list[Result]]:
    groups: dict[Hashable, list[Result]] = {}
    for result in results:
        groups.setdefault(key(result), []).append(result)
    return list(groups.values())
