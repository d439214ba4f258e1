"""Slices that are blank, or unlike what a cohort of MRI slices holds."""

import numpy as np
import pandas as pd

BLANK = "blank"

_SHORTEST_SIDE = 64
_LONGEST_ASPECT = 2.5
_FAINT_GREY_LEVELS = 32
_BRIGHT_BORDER = 128
# A trait that more of the cohort has is how this cohort looks, and nothing odd.
_RARE_SHARE = 0.25


def find_oddities(details: pd.DataFrame) -> dict[str, list[int]]:
    """Rows by what is odd about them.

    `details` has the columns width, height, coloured, blank, contrast and border (grey levels).
    """
    sides = details[["width", "height"]]
    shorter, longer = sides.min(axis=1), sides.max(axis=1)
    unusual = {
        "very small": shorter < _SHORTEST_SIDE,
        "long and narrow": longer > _LONGEST_ASPECT * shorter,
        "very faint": details["contrast"] < _FAINT_GREY_LEVELS,
        "bright border": details["border"] > _BRIGHT_BORDER,
        "in colour": details["coloured"].astype(bool),
    }
    found = {BLANK: details["blank"]} | {
        reason: rows & ~details["blank"]
        for reason, rows in unusual.items()
        if (rows & ~details["blank"]).mean() <= _RARE_SHARE
    }
    return {reason: np.flatnonzero(rows).tolist() for reason, rows in found.items() if rows.any()}
