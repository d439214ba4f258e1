"""The little that the search for copies keeps of a slice."""

from dataclasses import dataclass, field

import cv2
import numpy as np

from tumorlab.reading.appearance import is_blank
from tumorlab.reading.pixels import Window, grey, squared

POSES = 8  # four quarter turns, each also mirrored
HASH_FREQUENCIES = 16
HEAD_SIDE = 96

_FRAME_SIDE = 192
_SPECTRUM_SIDE = 48
_OUTLINE_FREQUENCIES = 10
# Shares of the frame that a copy may have lost on every side.
_TRIMS = (0.0, 0.04, 0.08, 0.12)
_SMALLEST_HEAD = 0.05


@dataclass(frozen=True, slots=True)
class Descriptor:
    """A blank slice has empty fields.

    head: uint8 (96, 96), the box around the tissue.
    outlines: (trims, 10, 10), unit-length spectra of the head, whole and then ever more trimmed.
    trims: (trims, 2, 3), the affine map from each trim's pixels to the head's.
    signature: perceptual hashes of the frame and of the head, as 128 hex digits.
    """

    head: np.ndarray = field(default_factory=lambda: np.empty(0))
    outlines: np.ndarray = field(default_factory=lambda: np.empty(0))
    trims: np.ndarray = field(default_factory=lambda: np.empty(0))
    signature: str = ""

    @property
    def blank(self) -> bool:
        return not self.signature


def describe(pixels: np.ndarray) -> Descriptor:
    """`pixels` is uint8 (height, width) or (height, width, 3)."""
    frame = squared(grey(pixels), _FRAME_SIDE)
    if is_blank(frame):
        return Descriptor()
    windows = _tissue_windows(frame)
    heads = [squared(window.cut(frame), HEAD_SIDE) for window in windows]
    signs = [_spectrum(square, HASH_FREQUENCIES) > 0 for square in (frame, heads[0])]
    return Descriptor(
        head=heads[0],
        outlines=np.stack([_outline(head) for head in heads]),
        trims=np.stack([_placement(window, windows[0]) for window in windows]),
        signature=np.packbits(signs).tobytes().hex(),
    )


def posed(square: np.ndarray, pose: int) -> np.ndarray:
    """Mirror and turn. Pose 0 changes nothing."""
    flipped = square[:: -1 if pose & 2 else 1, :: -1 if pose & 1 else 1]
    return flipped.T if pose & 4 else flipped


def posed_spectra(spectra: np.ndarray, pose: int) -> np.ndarray:
    """The cosine spectra (..., n, n) that posed pictures would have, without the pictures."""
    alternating = np.resize(np.array([1, -1], spectra.dtype), spectra.shape[-1])
    down, across = (alternating if pose & bit else np.abs(alternating) for bit in (2, 1))
    flipped = spectra * np.outer(down, across)
    return flipped.swapaxes(-1, -2) if pose & 4 else flipped


def _tissue_windows(frame: np.ndarray) -> list[Window]:
    # Brightness, not edges as in crop.head_window: blurring or sharpening a copy moves it less.
    smooth = cv2.GaussianBlur(frame, (0, 0), 2)
    dark, bright = np.percentile(smooth[::2, ::2], [2, 90])
    lit = (smooth > dark + (bright - dark) / 4).astype(np.uint8)
    tissue = cv2.morphologyEx(lit, cv2.MORPH_OPEN, np.ones((9, 9), np.uint8))  # drops captions
    if tissue.mean() < _SMALLEST_HEAD:
        tissue[:] = 1
    windows = []
    for trim in _TRIMS:
        margin = round(trim * _FRAME_SIDE)
        kept = Window(margin, margin, _FRAME_SIDE - margin, _FRAME_SIDE - margin)
        x, y, width, height = cv2.boundingRect(kept.cut(tissue))
        if width:
            windows.append(Window(margin + x, margin + y, margin + x + width, margin + y + height))
    return list(dict.fromkeys(windows))


def _placement(inner: Window, outer: Window) -> np.ndarray:
    size = np.subtract(outer[2:], outer[:2])
    scale = np.subtract(inner[2:], inner[:2]) / size
    shift = np.subtract(inner[:2], outer[:2]) / size * HEAD_SIDE
    return np.column_stack([np.diag(scale), shift]).astype(np.float32)


def _outline(head: np.ndarray) -> np.ndarray:
    # All heads share their few strongest waves. The ramp and the root let the others count.
    frequencies = np.arange(_OUTLINE_FREQUENCIES, dtype=np.float32)
    ramped = _spectrum(head, _OUTLINE_FREQUENCIES) * np.hypot(frequencies[:, None], frequencies)
    outline = np.sign(ramped) * np.sqrt(np.abs(ramped))
    return outline / (float(np.linalg.norm(outline)) or 1.0)


def _spectrum(square: np.ndarray, frequencies: int) -> np.ndarray:
    small = squared(square.astype(np.float32), _SPECTRUM_SIDE)
    return cv2.dct(small)[:frequencies, :frequencies]
