"""JPEG, PNG, TIFF, BMP, GIF and WebP. The pages of a file are its slices."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps

from tumorlab.reading.frames import MAX_SLICE_PIXELS, Frame, Header, Unreadable, check_size

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP")
_DEEP_MODES = ("I", "F")


def inspect(stream: BinaryIO) -> list[Header]:
    with _open(stream) as image:
        # A camera's further JPEG frames are thumbnails or depth maps.
        count = 1 if image.format == "MPO" else getattr(image, "n_frames", 1)
        check_size(image.width, image.height, count)
        if image.format == "TIFF":
            # Pillow takes a page whose directory is cut short for the last one.
            image.seek(count - 1)
            if image.tag_v2.next != 0:
                raise EOFError("the list of pages ends early")
        return [Header(range(count))]


def decode(stream: BinaryIO, indices: Sequence[int]) -> Iterator[Frame]:
    with _open(stream) as image:
        kind = "JPEG" if image.format == "MPO" else str(image.format)
        count = getattr(image, "n_frames", 1)
        for index in indices:
            image.seek(index)
            check_size(image.width, image.height, count)
            aspect = _aspect(image)
            if count == 1 and _is_deep_colour(image):
                values = _deep_colour_values(stream)
            else:
                values = _values(image)
            yield Frame(values, image.width * image.height * count, {"format": kind}, aspect)


def _open(stream: BinaryIO) -> Any:
    try:
        return Image.open(stream, formats=_FORMATS)
    except Image.DecompressionBombError:
        raise Unreadable(
            f"it is past the limit of {MAX_SLICE_PIXELS:,} pixels a slice; save it smaller"
        ) from None


def _values(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    if image.has_transparency_data and not image.mode.startswith(_DEEP_MODES):
        black = Image.new("RGBA", image.size, "black")
        return np.asarray(Image.alpha_composite(black, image.convert("RGBA")).convert("RGB"))
    if image.mode in ("L", "RGB") or image.mode.startswith(_DEEP_MODES):
        return np.asarray(image)
    return np.asarray(image.convert("RGB"))


def _is_deep_colour(image: Any) -> bool:
    return image.mode in ("RGB", "RGBA") and any(";16" in str(tile.args) for tile in image.tile)


def _deep_colour_values(stream: BinaryIO) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 12-bit data 16 levels."""
    stream.seek(0)
    content = np.frombuffer(stream.read(), np.uint8)
    values = cv2.imdecode(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR)
    if values is None:
        raise ValueError("16-bit colour does not decode")
    return values[..., ::-1]


def _aspect(image: Image.Image) -> float:
    """Only the formats that scientific software writes: elsewhere resolution is decoration."""
    if image.format not in ("PNG", "TIFF"):
        return 1.0
    stated = (image.info.get(key) for key in ("resolution", "aspect", "dpi"))
    across, down = map(float, next(filter(None, stated), (1, 1)))
    if not (across > 0 and down > 0) or across == down:
        return 1.0
    sideways = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return down / across if sideways else across / down
