"""Without patient IDs: which slices look like neighbours in one scan."""

from collections.abc import Iterator

import cv2
import numpy as np

from tumorlab.reading.pixels import squared

_SIDE = 96
# Detail fainter than this, in roots of grey levels, is not raised to the strength of the rest.
_FAINT = 0.2
_LEAST_LEAD = 0.3
# What a slice shares with its 40th likest, such as the skull's outline, any stranger has too.
_STRANGER_RANK = 40
_BLOCK = 1024


def texture(frame: np.ndarray) -> np.ndarray:
    """int8: a grey slice's fine detail, equally strong everywhere. It is not cropped, because
    slices of one scan lie in the same place in their frame."""
    root = np.sqrt(squared(frame, _SIDE).astype(np.float32))
    detail = root - cv2.GaussianBlur(root, (0, 0), 2)
    even = detail / np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), 4) + _FAINT**2)
    return np.clip(np.round(32 * (even - even.mean())), -127, 127).astype(np.int8).ravel()


def find_neighbours(textures: np.ndarray) -> list[tuple[int, int]]:
    """Pairs of rows that correlate far better than either does with strangers."""
    rank = min(_STRANGER_RANK, (len(textures) - 1) // 2)
    if rank < 1:
        return []
    likest, likeness = map(np.concatenate, zip(*_likest(textures, rank + 1), strict=True))
    with_strangers = np.maximum(likeness.min(axis=1), 0)
    usual = np.maximum(with_strangers[:, None], with_strangers[likest])
    rows, places = np.nonzero(likeness - usual > _LEAST_LEAD * (1 - usual) + 1e-6)
    return list(zip(rows.tolist(), likest[rows, places].tolist(), strict=True))


def _likest(textures: np.ndarray, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Block by block, each row's `count` likest others, and its correlations with them."""
    blocks = [textures[start : start + _BLOCK] for start in range(0, len(textures), _BLOCK)]
    for number, block in enumerate(blocks):
        own = _unit(block)
        likeness = np.hstack([own @ _unit(other).T for other in blocks])
        np.fill_diagonal(likeness[:, number * _BLOCK :], -1)
        likest = np.argpartition(-likeness, count - 1, axis=1)[:, :count]
        yield likest, np.take_along_axis(likeness, likest, axis=1)


def _unit(textures: np.ndarray) -> np.ndarray:
    values = textures.astype(np.float32)
    return values / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1)
