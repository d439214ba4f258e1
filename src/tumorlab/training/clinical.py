"""Fitting a fold's clinical model, and the weight that the network gets beside it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn.linear_model import LogisticRegression

from tumorlab.inference.clinical import Clinical, Term
from tumorlab.reading.values import Covariate

# Two equally common categories then weigh as much as a standardised number.
_CATEGORY_SCALE = 0.5**0.5
_MOST_IMAGE_WEIGHT = 10


def fit_clinical(
    values: pd.DataFrame,
    labels: np.ndarray,
    groups: np.ndarray,
    covariates: Sequence[Covariate],
) -> Clinical:
    """With a ridge penalty. `values` has a column for each covariate."""
    weights = patient_weights(labels, groups)
    terms = [_term(each, values[each.name], weights) for each in covariates]
    encoded = np.hstack([term.encoded(values[term.covariate.name]) for term in terms])
    # A column of zeros, since a fold may lack every value of its one covariate.
    padded = np.column_stack([encoded, np.zeros(len(encoded))])
    fitted = LogisticRegression(tol=1e-8, max_iter=1000).fit(padded, labels, weights)
    rows = np.column_stack([fitted.coef_[:, :-1], fitted.intercept_]).T
    if rows.shape[1] == 1:
        rows = np.column_stack([np.zeros(len(rows)), rows])
    return Clinical(terms=terms, weights=rows[:-1].tolist(), intercepts=rows[-1].tolist())


def with_network(
    clinical: Clinical,
    prior: np.ndarray,
    values: pd.DataFrame,
    network: np.ndarray,
    labels: np.ndarray,
    groups: np.ndarray,
) -> Clinical:
    """The rows must be of cases that the network did not train on. They are few, so its weight is
    drawn towards 1, which is right if pictures and covariates are independent evidence."""
    clinical = clinical.model_copy(update={"image_prior": tuple(prior.tolist()), "image_weight": 1})
    if not len(labels):
        return clinical
    logits, evidence = clinical.logits(values), clinical.image_evidence(network)
    weights = patient_weights(labels, groups)

    def loss(weight: float) -> float:
        right = log_softmax(logits + weight * evidence, axis=1)[np.arange(len(labels)), labels]
        return (weight - 1) ** 2 / 2 - weights @ right

    found = minimize_scalar(loss, bounds=(0, _MOST_IMAGE_WEIGHT)).x
    return clinical.model_copy(update={"image_weight": float(found)})


def patient_weights(labels: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """A patient counts once in each of their classes, however many slices they have."""
    return 1 / pd.Series(labels).groupby([labels, groups]).transform("size").to_numpy()


def _term(covariate: Covariate, values: pd.Series, weights: np.ndarray) -> Term:
    given = values.notna().to_numpy()
    values, weights = values[given], weights[given]
    if not covariate.is_number:
        shares = pd.Series(weights / weights.sum()).groupby(values.to_numpy()).sum()
        levels, usual = shares.index.tolist(), shares.tolist()
        return Term(covariate=covariate, levels=levels, usual=usual, scale=_CATEGORY_SCALE)
    median, spread = 0.0, 1.0
    if len(values):
        median = float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))
    if values.nunique() > 1:
        spread = float(np.cov(values, aweights=weights, bias=True)) ** 0.5
    return Term(covariate=covariate, levels=[], usual=[median], scale=spread)
