"""The methods' sentences on statistics and on the clinical model."""

from tumorlab.common.words import listed
from tumorlab.reporting.method_facts import CohortFacts, MethodFacts
from tumorlab.settings.schema import Settings


def statistics(settings: Settings, cohort: CohortFacts, *, is_pooled: bool) -> list[str]:
    sentences = [
        _levels(cohort),
        "Predictions were pooled over the folds." if is_pooled else "",
        "All 95% intervals treat a group as one unit. Those of accuracy, sensitivity, specificity "
        "and the other shares are Wilson's (Wilson 1927) on an effective number of cases, widened "
        "to Jeffreys' limit where errors are few (Brown 2001). That of the ROC-AUC rests on "
        "DeLong's variance summed by group (DeLong 1988; Obuchowski 1997) and a beta distribution.",
    ]
    if len(cohort.by_class) > 2:
        return [*sentences, "Each class was set against the rest, and the metrics averaged."]
    sentences.append(
        "Calibration slope and intercept come from a logistic regression on the logit, with a "
        "sandwich variance by group (Liang 1986). Net benefit was drawn as a decision curve "
        "(Vickers 2006), at the test set's own share of the disease."
    )
    if prevalence := settings.evaluation.prevalence:
        sentences.append(
            f"Predictive values follow by Bayes' rule at a stated prevalence of "
            f"{100 * prevalence:g}%, with MOVER intervals (Donner 2012)."
        )
    return sentences


def _levels(cohort: CohortFacts) -> str:
    unit, patients = cohort.unit, cohort.patients
    if not patients.count:
        return (
            f"There were no patient IDs, so results are given per {unit} only, and one patient's "
            f"{unit}s may lie in several groups, which inflates figures."
        )
    rule = f"probability is the mean over their {unit}s"
    if patients.mixed:
        rule = f"label and answer are those of their most suspicious {unit}"
    text = f"Results are given per {unit} and per patient, whose {rule}."
    if patients.unknown_images:
        text += (
            f" {patients.unknown_images} {unit}s had no patient ID: they are not in the results by "
            "patient, and their patients may lie in several groups, which inflates figures."
        )
    return text


def clinical_methods(settings: Settings, facts: MethodFacts) -> str:
    if not facts.covariates:
        return ""
    threshold = "Both predicted the likeliest class."
    if len(facts.cohort.by_class) == 2:
        threshold = "The threshold of both was 0.5"
        if facts.weighs_classes_alike:
            threshold = (
                "As the network weighed both classes alike, the threshold of these models was the "
                "share of the disease among the fold's patients"
            )
        if wanted := settings.evaluation.sensitivity:
            threshold += f", or with enough patients that for a sensitivity of {wanted}"
        threshold += "."
    return (
        f"A logistic regression on {listed(facts.covariates)}, with a ridge penalty of 1 and "
        "each patient counting once, was fitted on each fold's training and validation patients. "
        "Within the fold, numbers were standardised, a missing number was replaced by the median, "
        "and a missing or new category by the categories' shares. The combined model adds the "
        "network's log odds to the regression's, times one weight. That weight was fitted on the "
        "fold's validation patients, on whom the network had not trained, with a normal prior "
        f"(mean 1, SD 1) and a floor of 0. {threshold}"
    )
