"""Randomness that depends on names, never on what was drawn before."""

import numpy as np

from tumorlab.common.files import digest


def seed_of(*names: object) -> int:
    return int(digest(*names)[:15], 16)


def generator(*names: object) -> np.random.Generator:
    return np.random.default_rng(seed_of(*names))
