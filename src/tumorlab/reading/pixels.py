"""From stored values to the 8-bit pixels that the rest of tumorlab sees."""

import hashlib
from typing import NamedTuple

import cv2
import numpy as np

from tumorlab.common.errors import InputError
from tumorlab.reading.frames import Unreadable, check_size

_SATURATED_SHARE = 0.001
# JPEG's chroma noise and a scanned film's tint stay below this spread between channels.
_COLOUR_SPREAD = 32
_COLOURED_SHARE = 0.001
_MOST_OBLONG = 20


class Window(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    def cut(self, pixels: np.ndarray) -> np.ndarray:
        return pixels[self.top : self.bottom, self.left : self.right]


def grey(pixels: np.ndarray) -> np.ndarray:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def squared(pixels: np.ndarray, side: int) -> np.ndarray:
    method = cv2.INTER_AREA if max(pixels.shape) >= side else cv2.INTER_LINEAR
    return cv2.resize(pixels, (side, side), interpolation=method)


def pixel_hash(pixels: np.ndarray) -> str:
    """An image's identity: 20 hex digits that depend on its shape and pixels alone."""
    digest = hashlib.sha256(repr(pixels.shape).encode())
    digest.update(np.ascontiguousarray(pixels).data)
    return digest.hexdigest()[:20]


def final_pixels(values: np.ndarray, aspect: float) -> np.ndarray:
    """Square pixels, grey unless truly coloured, stretched. Doing it twice changes nothing."""
    if values.ndim == 3 and all(np.array_equal(values[..., 0], values[..., c]) for c in (1, 2)):
        values = values[..., 0]
    pixels = stretch(values)
    size = square_size(pixels.shape, aspect)
    if size != pixels.shape[1::-1]:
        pixels = stretch(cv2.resize(pixels, size, interpolation=cv2.INTER_LINEAR_EXACT))
    if pixels.ndim == 3 and not _is_coloured(pixels):
        return stretch(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))
    return pixels


def final_mask(mask: np.ndarray, aspect: float) -> np.ndarray:
    size = square_size(mask.shape, aspect)
    return cv2.resize(mask.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST_EXACT) > 0


def square_size(shape: tuple[int, ...], aspect: float) -> tuple[int, int]:
    """Width and height once the coarser direction is enlarged to match the finer one."""
    height, width = shape[:2]
    if not 1 / _MOST_OBLONG <= aspect <= _MOST_OBLONG:
        raise Unreadable(
            f"its pixels are {aspect:.3g} times as tall as wide, which no scanner gives; "
            "correct the pixel spacing in its header"
        )
    if abs(aspect - 1) < 0.01:
        return width, height
    size = (width, round(height * aspect)) if aspect > 1 else (round(width / aspect), height)
    check_size(*size)
    return size


def stretch(values: np.ndarray) -> np.ndarray:
    """Linear, from the darkest 0.1% at 0 to the brightest 0.1% at 255.

    MRI values have no unit, so the result depends on no bit depth, slope or intercept. Both ends
    are values that occur, never interpolated ones, so a stretched slice maps to itself.
    """
    if values.dtype == np.uint8:
        values = np.ascontiguousarray(values)
        counts = cv2.calcHist([values.reshape(len(values), -1)], [0], None, [256], [0, 256])
        ranked = np.searchsorted(np.cumsum(counts, dtype=np.int64), _ranks(values), side="right")
        return cv2.LUT(values, _scale(np.arange(256.0), *ranked))
    values = values.astype(np.float64, order="C")
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite] = values[finite].min() if finite.any() else 0
    return _scale(values, *np.sort(values, axis=None)[_ranks(values)])


def _ranks(values: np.ndarray) -> list[int]:
    saturated = int(values.size * _SATURATED_SHARE)
    return [0, saturated, values.size - 1 - saturated, values.size - 1]


def _scale(values: np.ndarray, least: float, low: float, high: float, most: float) -> np.ndarray:
    if low == high:
        low, high = least, most
    if low == high:
        return np.zeros(values.shape, np.uint8)
    # The small excess rounds exact halves the same way, whatever slope the values were scaled by.
    return np.clip((values - low) * (255 / (high - low)) + 0.500001, 0, 255).astype(np.uint8)


def _is_coloured(pixels: np.ndarray) -> bool:
    red, green, blue = cv2.split(pixels)
    spread = np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)
    return bool(np.count_nonzero(spread > _COLOUR_SPREAD) > _COLOURED_SHARE * spread.size)


def check_mask_size(mask: np.ndarray, pixels: np.ndarray) -> None:
    """The message goes on from the image's name."""
    if mask.shape != pixels.shape[:2]:
        raise InputError(
            f"is {pixels.shape[1]}×{pixels.shape[0]} pixels, but its mask is "
            f"{mask.shape[1]}×{mask.shape[0]}. Save the mask on the image's own grid."
        )
