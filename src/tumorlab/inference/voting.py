"""From each fold's probabilities to a model's."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tumorlab.evaluation.calibration import decide
from tumorlab.inference.clinical import Clinical


def vote(
    by_fold: np.ndarray, thresholds: Sequence[float], voters: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each case's probabilities, threshold and class, as the mean of the folds that vote on it.
    `by_fold` is (cases, folds, classes), and `voters` bool (cases, folds)."""
    shares = voters / voters.sum(axis=1, keepdims=True)
    probabilities, threshold = (shares[..., None] * by_fold).sum(axis=1), shares @ thresholds
    return probabilities, threshold, decide(probabilities, threshold)


def vote_with_covariates(
    by_fold: np.ndarray, folds: Sequence[Clinical], voters: np.ndarray, values: pd.DataFrame
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `vote`, once each fold has joined its network's probabilities to its clinical model."""
    joined = [fold.probabilities(values, by_fold[:, at]) for at, fold in enumerate(folds)]
    return vote(np.stack(joined, axis=1), [fold.threshold for fold in folds], voters)
