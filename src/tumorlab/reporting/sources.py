"""The sources that methods cite, and how a report compares its models."""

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
