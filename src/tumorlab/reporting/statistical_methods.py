"""The methods' sentences on statistics, and the sources that any of the methods cite."""

from tumorlab.common.words import listed
from tumorlab.reporting.method_facts import CohortFacts, MethodFacts
from tumorlab.settings.schema import Settings

COMPARISONS = (
    "Comparisons. Models were compared on the same test cases, in balanced accuracy and ROC-AUC, "
    "by a two-sided permutation test that swaps their answers group by group (for the AUC, their "
    "ranks; Bandos 2005). P-values were corrected over the pairs by Holm's method (Holm 1979). A "
    "difference's 95% interval is a t interval by group, with one imagined group in favour of "
    "each model (after Bonett 2012), and is not corrected."
)

_SOURCES = {
    "Akiba 2019": "Optuna: a next-generation hyperparameter optimization framework. Proc KDD, 2623",
    "Bandos 2005": "A permutation test sensitive to differences in areas for comparing ROC curves "
    "from a paired design. Stat Med 24, 2873",
    "Bonett 2012": "Adjusted Wald confidence interval for a difference of binomial proportions "
    "based on paired data. J Educ Behav Stat 37, 479",
    "Brown 2001": "Interval estimation for a binomial proportion. Stat Sci 16, 101",
    "DeLong 1988": "Comparing the areas under two or more correlated receiver operating "
    "characteristic curves: a nonparametric approach. Biometrics 44, 837",
    "Dice 1945": "Measures of the amount of ecologic association between species. Ecology 26, 297",
    "Donner 2012": "Closed-form confidence intervals for functions of the normal mean and standard "
    "deviation. Stat Methods Med Res 21, 347",
    "Efron 1979": "Bootstrap methods: another look at the jackknife. Ann Stat 7, 1",
    "He 2016": "Deep residual learning for image recognition. Proc CVPR, 770",
    "Holm 1979": "A simple sequentially rejective multiple test procedure. Scand J Stat 6, 65",
    "Kingma 2015": "Adam: a method for stochastic optimization. arXiv:1412.6980",
    "Liang 1986": "Longitudinal data analysis using generalized linear models. Biometrika 73, 13",
    "Obuchowski 1997": "Nonparametric analysis of clustered ROC curve data. Biometrics 53, 567",
    "Oquab 2024": "DINOv2: learning robust visual features without supervision. arXiv:2304.07193",
    "Platt 1999": "Probabilistic outputs for support vector machines and comparisons to "
    "regularized likelihood methods. In: Advances in Large Margin Classifiers, 61",
    "Selvaraju 2017": "Grad-CAM: visual explanations from deep networks via gradient-based "
    "localization. Proc ICCV, 618",
    "Simonyan 2015": "Very deep convolutional networks for large-scale image recognition. "
    "arXiv:1409.1556",
    "Szegedy 2016": "Rethinking the Inception architecture for computer vision. Proc CVPR, 2818",
    "Vickers 2006": "Decision curve analysis: a novel method for evaluating prediction models. "
    "Med Decis Making 26, 565",
    "Wilson 1927": "Probable inference, the law of succession, and statistical inference. "
    "J Am Stat Assoc 22, 209",
}


def sources_in(text: str) -> list[str]:
    return [f"{key}. {source}." for key, source in _SOURCES.items() if key in text]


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
        f"A logistic regression on {listed(facts.covariates)}, with a ridge penalty (C = 1) and "
        "each patient counting once, was fitted on each fold's training and validation patients. "
        "Within the fold, numbers were standardised, a missing number was replaced by the median, "
        "and a missing or new category by the categories' shares. The combined model adds the "
        "network's log odds to the regression's, times one weight. That weight was fitted on the "
        "fold's validation patients, on whom the network had not trained, with a normal prior "
        f"(mean 1, SD 1) and a floor of 0. {threshold}"
    )
