"""From a slice to a model's input: the same steps for training, evaluation and serving."""

import cv2
import numpy as np

from tumorlab.reading.geometry import cropped, resized
from tumorlab.reading.pixels import Window, grey
from tumorlab.settings.schema import Preprocessing

_WORKING_SIDE = 256
# Edges that enclose less of the picture than this are a detail or a caption, not a head.
_SMALLEST_HEAD = 0.1


def head_window(pixels: np.ndarray) -> Window:
    """The box around the largest outline of Canny edges, or the whole slice if there is none."""
    height, width = pixels.shape[:2]
    small = cv2.resize(grey(pixels), (_WORKING_SIDE,) * 2, interpolation=cv2.INTER_AREA)
    stretched = cv2.normalize(small, small, 0, 255, cv2.NORM_MINMAX)
    edges = cv2.Canny(cv2.GaussianBlur(stretched, (5, 5), 0), 30, 90)
    # Padding keeps the closing from smearing edges out to the picture's border.
    joined = cv2.morphologyEx(np.pad(edges, 8), cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    outlines, _ = cv2.findContours(joined[8:-8, 8:-8], cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    boxes = [cv2.boundingRect(outline) for outline in outlines]
    x, y, w, h = max(boxes, key=lambda box: box[2] * box[3], default=(0, 0, 0, 0))
    if w * h < _SMALLEST_HEAD * _WORKING_SIDE**2:
        return Window(0, 0, width, height)
    return _window(np.array([x, y, x + w, y + h]) / _WORKING_SIDE, width, height)


def input_window(pixels: np.ndarray, preprocessing: Preprocessing) -> Window:
    """The part of a slice that a model sees: the head if cropping, then the region within it."""
    height, width = pixels.shape[:2]
    outer = head_window(pixels) if preprocessing.crop == "canny" else Window(0, 0, width, height)
    if preprocessing.region is None:
        return outer
    inner = _window(
        np.array(preprocessing.region), outer.right - outer.left, outer.bottom - outer.top
    )
    x, y = outer.left, outer.top
    return Window(x + inner.left, y + inner.top, x + inner.right, y + inner.bottom)


def model_input(pixels: np.ndarray, preprocessing: Preprocessing, channels: int) -> np.ndarray:
    """uint8 (height, width) or (height, width, 3) to uint8 (size, size, channels)."""
    cut = input_window(pixels, preprocessing).cut(pixels)
    size = preprocessing.size
    method = cv2.INTER_AREA if min(cut.shape[:2]) >= size else cv2.INTER_LINEAR
    resized = cv2.resize(grey(cut) if channels == 1 else cut, (size, size), interpolation=method)
    return np.broadcast_to(resized.reshape(size, size, -1), (size, size, channels)).copy()


def lesion_input(pixels: np.ndarray, mask: np.ndarray, preprocessing: Preprocessing) -> np.ndarray:
    """The mask where it falls on the slice's model input: uint8 (size, size, 1), 255 inside."""
    cut = input_window(pixels, preprocessing).cut(mask).astype(np.uint8) * 255
    return cv2.resize(cut, (preprocessing.size,) * 2, interpolation=cv2.INTER_AREA)[..., None]


def input_affine(
    pixels: np.ndarray, affine: np.ndarray, preprocessing: Preprocessing
) -> np.ndarray:
    """Where the pixels of a slice's model input lie, given the slice's own affine."""
    window = input_window(pixels, preprocessing)
    cut = cropped(affine, window.left, window.top)
    return resized(cut, window.cut(pixels).shape, (preprocessing.size,) * 2)


def back_on_slice(
    values: np.ndarray, pixels: np.ndarray, preprocessing: Preprocessing
) -> np.ndarray:
    """A map of the model's input at its place on the slice, with 0 where the model saw nothing."""
    to_input = np.linalg.inv(input_affine(pixels, np.eye(4), preprocessing))[:2, [0, 1, 3]]
    flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, pixels.shape[1::-1]
    warped = cv2.warpAffine(values, to_input, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    window, placed = input_window(pixels, preprocessing), np.zeros_like(warped)
    window.cut(placed)[:] = window.cut(warped)
    return placed


def _window(shares: np.ndarray, width: int, height: int) -> Window:
    edges = shares * [width, height, width, height]
    return Window(*map(int, np.floor(edges[:2])), *map(int, np.ceil(edges[2:])))
