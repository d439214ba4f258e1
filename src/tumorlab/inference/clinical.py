"""One fold's logistic regression on facts about the patient, alone or beside the network."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from tumorlab.evaluation.calibration import log_probabilities
from tumorlab.reading.values import Covariate
from tumorlab.results.about import Facts


class Term(Facts):
    """A number is one column, and a category has one for each of its `levels`. `usual` holds what
    stands in for a missing value, in each column."""

    covariate: Covariate
    levels: list[str]
    usual: list[float]
    scale: float

    def encoded(self, values: pd.Series) -> np.ndarray:
        """0 where a value is missing, or is a category that this fold never saw."""
        if self.covariate.is_number:
            columns = values.to_numpy(float)[:, None]
        else:
            columns = values.to_numpy(object)[:, None] == np.array(self.levels, object)
            columns = np.where(columns.any(axis=1, keepdims=True), columns, np.nan)
        return np.nan_to_num((columns - self.usual) / self.scale)


class Clinical(Facts):
    """`weights` has a row for each encoded column, and like `intercepts` a column for each class.

    The network's log probabilities count `image_weight` times, from `image_prior`, which is what
    the network answers when a picture tells it nothing.
    """

    terms: list[Term]
    weights: list[list[float]]
    intercepts: list[float]
    threshold: float = 0.5
    image_weight: float = 0
    image_prior: tuple[float, ...] = ()

    def logits(self, values: pd.DataFrame) -> np.ndarray:
        """`values` has a column for each covariate, as that reads it."""
        encoded = np.hstack([term.encoded(values[term.covariate.name]) for term in self.terms])
        return encoded @ np.reshape(self.weights, (-1, len(self.intercepts))) + self.intercepts

    def image_evidence(self, network: np.ndarray) -> np.ndarray:
        return log_probabilities(network) - np.log(self.image_prior)

    def probabilities(self, values: pd.DataFrame, network: np.ndarray) -> np.ndarray:
        logits = self.logits(values)
        if self.image_weight:
            logits += self.image_weight * self.image_evidence(network)
        return softmax(logits, axis=1)


def objection_to_values(folds: Sequence[Clinical], values: Mapping[str, Any]) -> str:
    """An empty cell is filled in as in the run. A covariate that nobody gave is not."""
    for terms in zip(*(fold.terms for fold in folds), strict=True):
        covariate, levels = terms[0].covariate, sorted({x for term in terms for x in term.levels})
        if covariate.name not in values:
            return (
                f"The model also needs this patient's '{covariate.header}'. Give it with "
                f"--covariates {covariate.name}=VALUE, or in a table with --labels."
            )
        if not (covariate.is_number or pd.isna(value := values[covariate.name]) or value in levels):
            return (
                f"'{covariate.header}' is not one that the model learned ({', '.join(levels)}). "
                "Spell it so, or leave it empty."
            )
    return ""
