"""What each format's module gives: `inspect` lists a file's headers, and `decode` its frames."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

MAX_SLICE_PIXELS = 50_000_000
MAX_VOLUME_PIXELS = 500_000_000
MAX_SLICES = 10_000


class Unreadable(Exception):
    """An image that cannot be used. The message gives the cause and the fix, without the path."""


class Unrecognised(Unreadable):
    """A file whose name promises an image, and whose content is none that is known."""


class NotAnImage(Exception):
    """A file that is rightly passed over. The message is the reason under which it is counted."""


@dataclass(frozen=True, eq=False)
class Header:
    """One volume of a file, or one DICOM image, which `stacking` joins to the rest of its series.

    frames: what `decode` takes, in anatomical order.
    shape, affines: of the upright frames, if the file says where they lie. Without `to_scale` the
        affines only put them in order.
    part: what tells a volume from others in its file.
    patient: the file's own ID, unless that is a placeholder.
    segments: the name of each value, in a mask that has names.
    """

    frames: Sequence[int]
    shape: tuple[int, int] = (0, 0)
    affines: np.ndarray | None = None
    to_scale: bool = True
    plane: str = ""
    part: str = ""
    shares_file: bool = False
    tags: dict[str, str] = field(default_factory=dict, repr=False)
    patient: str = field(default="", repr=False)
    segments: dict[int, str] = field(default_factory=dict, repr=False)

    @property
    def is_outline(self) -> bool:
        """A DICOM object that marks places in another series."""
        return self.tags.get("Modality") in ("SEG", "RTSTRUCT")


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
