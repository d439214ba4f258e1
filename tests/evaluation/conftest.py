import numpy as np
import pytest
from scipy.special import softmax

from tumorlab.evaluation.scored import Scored


@pytest.fixture
def binary():
    """Predictions from probabilities of the disease; by default each image is its own group."""

    def build(labels, scores, groups=None):
        labels, scores = np.array(labels, dtype=int), np.array(scores, dtype=float)
        groups = np.arange(len(labels)) if groups is None else np.array(groups)
        predicted = (scores >= 0.5).astype(int)
        folds = np.zeros(len(labels), dtype=int)
        return Scored(labels, np.c_[1 - scores, scores], predicted, groups.astype(str), folds)

    return build


@pytest.fixture
def noisy():
    """A calibrated model's predictions for equally common classes, an image per group."""

    def build(seed, rows=120, classes=2, separation=1.2):
        labels = np.arange(rows) % classes
        noise = np.random.default_rng(seed).normal(size=(rows, classes))
        chances = softmax(separation * (separation * np.eye(classes)[labels] + noise), axis=1)
        groups, folds = np.arange(rows).astype(str), np.arange(rows) % 5
        return Scored(labels, chances, chances.argmax(axis=1), groups, folds)

    return build
