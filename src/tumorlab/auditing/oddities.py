"""Slices that are blank, or unlike what a cohort of MRI slices holds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tumorlab.reading.appearance import BLANK, COLOURFUL, RARE_SHARE

_SHORTEST_SIDE = 64
_LONGEST_ASPECT = 2.5


def find_oddities(details: pd.DataFrame, signs: Sequence[tuple[str, ...]]) -> dict[str, list[int]]:
    """Rows by what is odd about them. `details` has width, height and coloured."""
    sides = details[["width", "height"]]
    shorter, longer = sides.min(axis=1).to_numpy(), sides.max(axis=1).to_numpy()
    blank = np.array([BLANK in each for each in signs])
    unusual = {
        "very small": shorter < _SHORTEST_SIDE,
        "long and narrow": longer > _LONGEST_ASPECT * shorter,
        "in colour": details["coloured"].to_numpy(bool),
    }
    for sign in sorted({sign for each in signs for sign in each} - {BLANK, COLOURFUL}):
        unusual[sign] = np.array([sign in each for each in signs])
    found = {BLANK: blank} | {
        reason: rows & ~blank
        for reason, rows in unusual.items()
        if (rows & ~blank).mean() <= RARE_SHARE
    }
    return {reason: np.flatnonzero(rows).tolist() for reason, rows in found.items() if rows.any()}
