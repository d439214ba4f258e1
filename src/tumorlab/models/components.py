"""The few directions in which patches' features vary most. They keep what tells tissues apart in
a sixth of the space, so that whole scans can be read every epoch."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

# Components are kept as int8, in steps of this share of their usual spread.
STEP = 1 / 12
# 1 would give every component the same spread, and 0 leave each its own.
_WHITENING = 0.5


class Components(NamedTuple):
    """For each sequence: the mean patch (width,), and the directions (width, count)."""

    means: np.ndarray
    bases: np.ndarray

    @classmethod
    def of(cls, patches: Sequence[np.ndarray], count: int) -> Self:
        """From a sample (n, width) of each sequence. One without patches gets no say."""
        width = patches[0].shape[1]
        means = np.zeros((len(patches), width), np.float32)
        bases = np.zeros((len(patches), width, count), np.float32)
        for sequence, sample in enumerate(patches):
            if len(sample) < 2:
                continue
            means[sequence] = sample.mean(axis=0)
            centred = sample - means[sequence]
            variances, directions = np.linalg.eigh((centred.T @ centred).astype(float))
            spreads = np.sqrt(variances[::-1][:count].clip(0) / len(sample)) + 0.1
            directions = directions[:, ::-1][:, :count]
            directions *= np.sign(directions.sum(axis=0))  # a solver may give either sign
            usual = np.sqrt(np.mean(spreads ** (2 - 2 * _WHITENING)))
            bases[sequence] = directions / (spreads**_WHITENING * usual * STEP)
        return cls(means, bases)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        """int8 (..., sequences × width) to (..., sequences × count). Air stays 0."""
        sequences, width, count = self.bases.shape
        patches = features.reshape(-1, sequences, width)
        reduced = np.zeros((len(patches), sequences, count), np.int8)
        for sequence, (mean, basis) in enumerate(zip(self.means, self.bases, strict=True)):
            rows = np.flatnonzero(is_tissue(patches[:, sequence]))
            values = patches[rows, sequence].astype(np.float32) @ basis - mean @ basis
            reduced[rows, sequence] = np.rint(values).clip(-127, 127)
        return reduced.reshape(*features.shape[:-1], -1)


def is_tissue(patches: np.ndarray) -> np.ndarray:
    """The trunk gives air, and a missing sequence, features of 0. Eight are tested at a time."""
    return np.asarray(patches.view(np.int64).any(axis=-1))
