"""The fine check for copies: lay one head over another and compare their detail."""

import cv2
import numpy as np

from tumorlab.reading.pixels import squared

_SIDES = (32, 64)
_STOP = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 12, 2e-3)
_LEAST_FIT = 0.85
_LEAST_OVERLAP = 0.5
_PATCH = (13, 13)
# In grey levels: the detail that survives compression, and the least that is not a flat fill.
_CLEAR_DETAIL = 0.15
_ANY_DETAIL = 0.01
_LEAST_IN_MIDDLE = 0.6
_BLURS = (1.0, 2.0)


def agreement(first: np.ndarray, second: np.ndarray, guess: np.ndarray) -> float:
    """How well the detail of two square pictures correlates in a typical patch; 1 for a copy.

    `guess` is a rough affine map from the first's pixels to the second's. The median over patches
    keeps a bright skull, which any two heads share, from deciding, and overlooks an added arrow.
    """
    fixed, moving = first.astype(np.float32), second.astype(np.float32)
    warp = _align(fixed, moving, guess)
    if warp is None:
        return 0.0
    size, flags = (len(fixed), len(fixed)), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    overlap = cv2.warpAffine(np.ones_like(moving), warp, size, flags=flags) > 0.5
    if overlap.mean() < _LEAST_OVERLAP:
        return 0.0
    moved = cv2.warpAffine(moving, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    soft, sharp = sorted((_detail(fixed), _detail(moved)), key=_roughness)
    # One of the two may have been blurred, so the other is also tried that way.
    versions = [sharp, *(cv2.GaussianBlur(sharp, (0, 0), blur) for blur in _BLURS)]
    closest = min(versions, key=lambda version: abs(_roughness(version) - _roughness(soft)))
    return _median_correlation(soft, closest, overlap)


def _align(fixed: np.ndarray, moving: np.ndarray, warp: np.ndarray) -> np.ndarray | None:
    for side in _SIDES:
        factor = side / len(fixed)
        try:
            fit, refined = cv2.findTransformECC(
                squared(fixed, side),
                squared(moving, side),
                _rescaled(warp, factor),
                cv2.MOTION_AFFINE,
                _STOP,
            )
        except cv2.error:  # how OpenCV says that the pictures are unrelated
            return None
        if fit < _LEAST_FIT:
            return None
        warp = _rescaled(refined, 1 / factor)
    return warp


def _rescaled(warp: np.ndarray, factor: float) -> np.ndarray:
    """The same map between pictures resized by `factor`, whose pixel centres shift as well."""
    shift = warp[:, 2] * factor + (factor - 1) / 2 * (1 - warp[:, :2].sum(axis=1))
    return np.column_stack([warp[:, :2], shift]).astype(np.float32)


def _detail(picture: np.ndarray) -> np.ndarray:
    return cv2.GaussianBlur(picture, (0, 0), 1.0) - cv2.GaussianBlur(picture, (0, 0), 2.0)


def _roughness(detail: np.ndarray) -> float:
    return cv2.norm(cv2.Laplacian(detail, -1), cv2.NORM_L1) / (cv2.norm(detail, cv2.NORM_L1) or 1)


def _median_correlation(a: np.ndarray, b: np.ndarray, overlap: np.ndarray) -> float:
    aa, bb, ab = (cv2.blur(product, _PATCH) for product in (a * a, b * b, a * b))
    correlation = ab / np.sqrt(np.abs(aa * bb) + 1e-12)
    energy = np.maximum(aa, bb) * overlap
    # In smooth pictures only the outline is clear, so the faint texture within must agree too.
    middle = (slice(len(a) // 4, -len(a) // 4),) * 2
    inner = correlation[middle][energy[middle] > _ANY_DETAIL**2]
    clear = correlation[energy > _CLEAR_DETAIL**2]
    if not clear.size or (inner.size and np.median(inner) < _LEAST_IN_MIDDLE):
        return 0.0
    return float(np.median(clear))
