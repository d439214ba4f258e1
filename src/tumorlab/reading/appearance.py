"""Signs, in the pixels alone, that a picture is no scan."""

import cv2
import numpy as np

from tumorlab.reading.pixels import grey, squared

BLANK = "blank"
BRIGHT_BORDER = "bright border"
COLOURFUL = "colourful"
# A sign that more of a cohort has is how that cohort looks.
RARE_SHARE = 0.25

_SIDE = 128
_BLANK_SIDE, _BLANK_GREY_LEVELS = 192, 4
_FEWEST_GREY_LEVELS = 32
_LEAST_STRUCTURE = 0.25
_AIR = 24
_BRIGHTEST_AIR = 30
_LEAST_TISSUE = 0.3


def signs_of_no_scan(pixels: np.ndarray) -> tuple[str, ...]:
    """Empty for an ordinary slice. `pixels` are as the readers give them."""
    frame = grey(pixels)
    if is_blank(frame):
        return (BLANK,)
    if _structure(frame) < _LEAST_STRUCTURE:
        return ("mostly noise",)
    small = squared(frame, _SIDE)
    signs = {
        "few grey levels": np.count_nonzero(np.bincount(frame.ravel())) < _FEWEST_GREY_LEVELS,
        "flat areas and lines": _is_drawn(small),
        BRIGHT_BORDER: _darkest_of_border(small) > _BRIGHTEST_AIR,
        COLOURFUL: pixels.ndim == 3 and _coloured_share(squared(pixels, _SIDE)) > 0.2,
    }
    return tuple(sign for sign, shown in signs.items() if shown)


def is_blank(frame: np.ndarray) -> bool:
    darkest, brightest = np.percentile(squared(frame, _BLANK_SIDE)[::2, ::2], [0.5, 99.5])
    return bool(brightest - darkest < _BLANK_GREY_LEVELS)


def _structure(frame: np.ndarray) -> float:
    """The share of the spread that is left in a coarse version: little, for noise."""
    coarse = squared(frame, int(np.clip(min(frame.shape) // 6, 2, 16)))
    return cv2.meanStdDev(coarse)[1].item() / (cv2.meanStdDev(frame)[1].item() or 1)


def _is_drawn(small: np.ndarray) -> bool:
    """Tissue varies gently over wide areas. Masks and screens are flat, with straight edges."""
    lit = small > _AIR
    change = cv2.morphologyEx(small, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
    varying = (lit & (change > 2) & (small < 250)).astype(np.uint8)
    tissue = cv2.morphologyEx(varying, cv2.MORPH_OPEN, np.ones((7, 7), np.uint8))
    across, down = (np.abs(cv2.Scharr(small, cv2.CV_32F, *axis)) for axis in ((1, 0), (0, 1)))
    edges = np.hypot(across, down)
    straight = edges[np.minimum(across, down) < 0.1 * edges].sum() / (edges.sum() or 1)
    flat = (lit & (change <= 1)).sum() / (lit.sum() or 1)
    is_screen = straight > 0.7 or (straight > 0.3 and flat > 0.25)
    return bool(is_screen or tissue.sum() < _LEAST_TISSUE * lit.sum())


def _darkest_of_border(small: np.ndarray) -> float:
    """A head leaves air along at least a fifth of the frame."""
    sides = [small[:5], small[-5:], small[:, :5].T, small[:, -5:].T]
    return float(np.percentile(sides, 20))


def _coloured_share(pixels: np.ndarray) -> float:
    return float((np.ptp(pixels, axis=2) > 32).mean())
