"""What each format's module gives: `inspect` a header, and `decode` frames in anatomical order."""

from dataclasses import dataclass, field

import numpy as np

MAX_SLICE_PIXELS = 50_000_000
MAX_VOLUME_PIXELS = 500_000_000
MAX_SLICES = 10_000


class Unreadable(Exception):
    """An image that cannot be used. The message gives the cause and the fix, without the path."""


class NotAnImage(Exception):
    """A file that is rightly passed over. The message is the reason under which it is counted."""


@dataclass(frozen=True)
class Header:
    """Files with the same non-empty `series` form one stack, sorted by `order`.

    `patient` is the file's own ID, unless that is a placeholder.
    """

    count: int
    series: tuple[str, ...] = ()
    order: tuple[float, ...] = ()
    tags: dict[str, str] = field(default_factory=dict, repr=False)
    patient: str = field(default="", repr=False)


@dataclass(frozen=True)
class Frame:
    """`values` is upright, (height, width) or (height, width, 3), higher meaning brighter.

    `aspect` is a pixel's height over its width.
    """

    values: np.ndarray
    stored_pixels: int
    details: dict[str, str | float]
    aspect: float = 1.0
    label: str = ""
    mask: np.ndarray | None = None
    instance: str = ""


def check_size(width: int, height: int, count: int = 1) -> None:
    if min(width, height, count) < 1:
        raise Unreadable("its header gives it no pixels; export it again")
    if width * height > MAX_SLICE_PIXELS:
        raise Unreadable(
            f"{width:,} × {height:,} pixels is past the limit of {MAX_SLICE_PIXELS:,} a slice; "
            "save it smaller"
        )
    if count > MAX_SLICES or width * height * count > MAX_VOLUME_PIXELS:
        raise Unreadable(
            f"{count:,} slices of {width:,} × {height:,} pixels are past the limit of "
            f"{MAX_SLICES:,} slices or {MAX_VOLUME_PIXELS:,} pixels a file; save fewer slices"
        )
