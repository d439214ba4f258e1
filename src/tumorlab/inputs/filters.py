"""The orbital paper's filters, named as in params.yaml: `median 2`, `edge_enhance`."""

import math
from collections.abc import Callable, Iterable

import cv2
import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from tumorlab.common.errors import InputError


def _median(image: Image.Image, radius: float) -> Image.Image:
    # The same pixels as Pillow's MedianFilter, at a fraction of its time.
    return Image.fromarray(cv2.medianBlur(np.asarray(image), 2 * math.ceil(radius) + 1))


_WITH_STRENGTH: dict[str, Callable[[Image.Image, float], Image.Image]] = {
    "gaussian_blur": lambda image, radius: image.filter(ImageFilter.GaussianBlur(radius)),
    "median": _median,
    "unsharp_mask": lambda image, radius: image.filter(ImageFilter.UnsharpMask(radius)),
    "sharpness": lambda image, factor: ImageEnhance.Sharpness(image).enhance(factor),
    "brightness": lambda image, factor: ImageEnhance.Brightness(image).enhance(factor),
    "contrast": lambda image, factor: ImageEnhance.Contrast(image).enhance(factor),
}
_FIXED = {
    "edge_enhance": ImageFilter.EDGE_ENHANCE,
    "edge_enhance_more": ImageFilter.EDGE_ENHANCE_MORE,
}
_MAX_STRENGTH = 20
CHAINED = " + "


def parse_filter(text: str) -> Callable[[Image.Image], Image.Image]:
    name, _, strength = text.partition(" ")
    if text in _FIXED:
        return lambda image: image.filter(_FIXED[text])
    if name in _WITH_STRENGTH and strength and 0 < float(strength) <= _MAX_STRENGTH:
        return lambda image: _WITH_STRENGTH[name](image, float(strength))
    raise ValueError(
        f"{text!r} is not a filter; use {' or '.join(_FIXED)}, or one of "
        f"{', '.join(_WITH_STRENGTH)} with a strength up to {_MAX_STRENGTH}"
    )


def apply_filters(pixels: np.ndarray, chain: str) -> np.ndarray:
    """`chain` is empty, one filter, or several joined by `CHAINED`."""
    image = Image.fromarray(pixels)
    for text in filter(None, chain.split(CHAINED)):
        image = parse_filter(text)(image)
    return np.asarray(image)


def check_filters(key: str, filters: Iterable[str]) -> None:
    for text in filters:
        try:
            parse_filter(text)
        except ValueError as error:
            raise InputError(f"Bad setting {key}: {error}.") from error
