"""Hiding sequences in training, so that a model copes where a patient lacks one."""

import numpy as np

_WITH_ALL = 0.6


def kept_sequences(cases: int, sequences: int, random: np.random.Generator) -> np.ndarray:
    """bool (cases, sequences): mostly all of them, and else any that leave at least one."""
    subsets = random.integers(1, 2**sequences, cases)
    kept = (subsets[:, None] >> np.arange(sequences)) & 1 == 1
    return kept | (random.random((cases, 1)) < _WITH_ALL)
