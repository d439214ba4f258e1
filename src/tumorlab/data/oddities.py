"""Slices that are blank, or unlike what a cohort of MRI slices holds."""

import cv2
import numpy as np
import pandas as pd

from tumorlab.data.fingerprint import squared

BLANK = "blank"

_SHORTEST_SIDE = 64
_LONGEST_ASPECT = 2.5
_FEWEST_GREY_LEVELS = 32
_LEAST_STRUCTURE = 0.25
_BRIGHT_BORDER = 128
# A trait that more of the cohort has is how this cohort looks, and nothing odd.
_RARE_SHARE = 0.25


def appearance(frame: np.ndarray) -> dict[str, float]:
    """Measures of a grey picture that stretching its contrast does not change.

    `structure` is the share of its spread that is left in a 16×16 version: little, for noise.
    """
    spread, coarse = (cv2.meanStdDev(each)[1].item() for each in (frame, squared(frame, 16)))
    return {
        "grey_levels": int(np.count_nonzero(cv2.calcHist([frame], [0], None, [256], [0, 256]))),
        "structure": coarse / (spread or 1),
    }


def find_oddities(details: pd.DataFrame) -> dict[str, list[int]]:
    """Rows by what is odd about them.

    `details` has width, height, coloured, blank, border (a grey level) and those of `appearance`.
    """
    sides = details[["width", "height"]]
    shorter, longer = sides.min(axis=1), sides.max(axis=1)
    unusual = {
        "very small": shorter < _SHORTEST_SIDE,
        "long and narrow": longer > _LONGEST_ASPECT * shorter,
        "few grey levels": details["grey_levels"] < _FEWEST_GREY_LEVELS,
        "mostly noise": details["structure"] < _LEAST_STRUCTURE,
        "bright border": details["border"] > _BRIGHT_BORDER,
        "in colour": details["coloured"].astype(bool),
    }
    found = {BLANK: details["blank"]} | {
        reason: rows & ~details["blank"]
        for reason, rows in unusual.items()
        if (rows & ~details["blank"]).mean() <= _RARE_SHARE
    }
    return {reason: np.flatnonzero(rows).tolist() for reason, rows in found.items() if rows.any()}
