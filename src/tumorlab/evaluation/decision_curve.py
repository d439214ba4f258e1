"""The net benefit of acting on a model's probability (Vickers and Elkin)."""

import numpy as np


def net_benefit(diseased: np.ndarray, risks: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """For each threshold: true positives per case, less false ones weighed by its odds."""
    acted = risks >= thresholds[:, None]
    true, false = (acted & diseased).mean(axis=1), (acted & ~diseased).mean(axis=1)
    return true - false * thresholds / (1 - thresholds)
