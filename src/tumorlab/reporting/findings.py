"""What results on one split found, in sentences."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tumorlab.cohorts.classes import healthy_class
from tumorlab.common.words import counted, listed
from tumorlab.evaluation.comparison import compare
from tumorlab.reporting.tables import estimate, p_value, with_interval
from tumorlab.results.about import CLINICAL
from tumorlab.results.collecting import best_of
from tumorlab.results.result import EXTERNAL, TUNED, WITH_CLINICAL, Result, marks_first


def findings(results: Sequence[Result]) -> list[str]:
    """Of the best model first. Each carries its marks."""
    best, named = best_of(results), {result.name: result for result in results}
    rivals = sum(not result.history.empty for result in results)
    which = f" It was the best of {rivals} models on validation." if rivals > 1 else ""
    sentences = [verdict(best) + which, _outlines(best)]
    external = named.get(best.name + EXTERNAL)
    if external:
        sentences += [verdict(external), _outlines(external)]
    for result in filter(None, (best, external)):
        sentences.append(_beside_covariates(result, named))
    for result in results:
        if result.name.endswith(TUNED) and (untuned := named.get(result.name.removesuffix(TUNED))):
            sentences.append(_tuning(result, untuned))
    return [marks_first(sentence, best.marks) for sentence in sentences if sentence]


def verdict(result: Result) -> str:
    """By patient where every test case has one, and patients differ in their class."""
    about, metrics, noun = result.about, result.metrics, result.about.unit
    by_patient = metrics["patient_level"]
    if by_patient and not result.caveat and _classes_in(by_patient) == _classes_in(metrics):
        metrics, noun = by_patient, "patient"
    tested = f"{counted(metrics['images'], noun)} that it had not learned from"
    if about.held_out:
        tested = f"{counted(metrics['images'], f'held-out {noun}')} ({about.held_out})"
    elif about.is_external:
        tested = f"{counted(metrics['images'], noun)} of another cohort"
    name = result.name.removesuffix(EXTERNAL) if about.held_out else result.name
    area = f" Its ROC-AUC was {estimate(metrics, 'roc_auc')}." if metrics["roc_auc"] else ""
    return f"In {tested}, {name} {_hits(metrics, result.classes)}.{area}"


def _classes_in(metrics: Mapping[str, Any]) -> int:
    return sum(map(any, metrics["confusion"]))


def _hits(metrics: Mapping[str, Any], classes: Sequence[str]) -> str:
    confusion = np.array(metrics["confusion"])
    totals = confusion.sum(axis=1)
    if len(classes) == 2:
        (_, alarms), (missed, found) = confusion
        return (
            f"found {found} of the {totals[1]} labelled “{classes[1]}” and missed {missed}, with "
            f"{counted(alarms, 'false alarm')} among the {totals[0]} labelled “{classes[0]}”"
        )
    wrong = [
        f"{total - right} of {total} “{name}”"
        for name, total, right in zip(classes, totals, confusion.diagonal(), strict=True)
    ]
    text = f"named the right class for {confusion.trace()}, and missed {listed(wrong)}"
    if (healthy := healthy_class(classes)) is None:
        return text
    right = confusion[healthy, healthy]
    return (
        f"{text}. It called {confusion[:, healthy].sum() - right} with a disease "
        f"“{classes[healthy]}”, and raised {counted(totals[healthy] - right, 'false alarm')}"
    )


def _outlines(result: Result) -> str:
    if not ((found := result.metrics.get("outlines")) and found["lesions"]):
        return ""
    where = " on the held-out patients" if result.about.held_out else ""
    return (
        f"Its outlines{where} overlapped the masks with a mean Dice of {estimate(found, 'dice')}, "
        f"and missed {round(found['missed'] * found['lesions'])} of {found['lesions']} lesions."
    )


def _beside_covariates(result: Result, named: Mapping[str, Result]) -> str:
    ending = EXTERNAL if result.about.held_out else ""
    both = named.get(result.name.removesuffix(ending) + WITH_CLINICAL + ending)
    alone = clinical_for(result, list(named.values()))
    if not (both and alone) or (gain := _gain(both, alone)) is None:
        return ""
    answers = {
        1: "The images add to",
        -1: "The images take away from",
        0: "It is not shown that the images add to",
    }
    where = " in the held-out patients" if ending else ""
    return (
        f"{answers[gain[0]]} {listed(alone.about.covariates)}{where}: the ROC-AUC by "
        f"{result.about.unit} was {estimate(alone.metrics, 'roc_auc')} without them and "
        f"{estimate(both.metrics, 'roc_auc')} with them, {gain[1]}."
    )


def clinical_for(result: Result, results: Sequence[Result]) -> Result | None:
    """The covariates alone, on the same test cases."""
    own = result.about.sequence, result.about.fingerprint
    alone = (each for each in results if each.about.model == CLINICAL)
    return next((r for r in alone if (r.about.sequence, r.about.fingerprint) == own), None)


def _tuning(tuned: Result, untuned: Result) -> str:
    if (gain := _gain(tuned, untuned)) is None:
        return ""
    answers = {1: "Tuning helped", -1: "Tuning harmed", 0: "Tuning did not measurably help"}
    return (
        f"{answers[gain[0]]} {untuned.name}: on the test {tuned.about.unit}s its ROC-AUC went from "
        f"{untuned.metrics['roc_auc']:.3f} to {tuned.metrics['roc_auc']:.3f}, {gain[1]}."
    )


def _gain(first: Result, second: Result) -> tuple[int, str] | None:
    """In ROC-AUC: its sign, or 0 unless interval and test agree that it is real, and its words."""
    tests = compare({("", ""): (first.scored, second.scored)})
    found = next(row for row in tests if row["metric"] == "roc_auc")
    if found["difference"] is None:
        return None
    low, high = found["interval"]
    is_real = found["p_value"] < 0.05 and low * high > 0
    p = p_value(found["p_value"])
    words = (
        f"a difference of {with_interval(found['difference'], found['interval'])}, "
        f"p {p.replace('<', '< ') if '<' in p else f'= {p}'}"
    )
    return int(np.sign(found["difference"])) if is_real else 0, words
