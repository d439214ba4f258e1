"""Where a row's pixels are, and how they are read again."""

import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tumorlab.reading import Scan, Slice
from tumorlab.reading.masks import Mask, lay_mask
from tumorlab.reading.pixels import check_mask_size

_KEPT_BYTES = 256 * 2**20


@dataclass(frozen=True, eq=False)
class Selection:
    """The chosen slices of one scan. Rows refer to it with their position among them."""

    scan: Scan
    numbers: tuple[int, ...]
    mask: Mask | None

    def read(self, masks: Sequence[np.ndarray] | None = None) -> list[Slice]:
        """The slices, each with its part of the mask file, unless that was read before."""
        slices = self.scan.read(self.numbers if self.scan.count > 1 else None)
        if masks is None:
            masks = lay_mask(self.mask, self.scan).slices if self.mask else []
        if not masks:
            return slices
        marked = []
        for number, piece in zip(self.numbers, slices, strict=True):
            check_mask_size(masks[number - 1], piece.pixels)
            marked.append(replace(piece, mask=masks[number - 1]))
        return marked


class _RecentVolumes:
    """The chosen slices of the volumes last used: a volume is decoded whole, for any one slice."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._slices: OrderedDict[Selection, list[Slice]] = OrderedDict()
        self._bytes = 0

    def read(self, selection: Selection) -> list[Slice]:
        with self._lock:  # held while decoding, as the other threads mostly want this volume too
            if selection not in self._slices:
                self._slices[selection] = selection.read()
                self._bytes += _size(self._slices[selection])
            self._slices.move_to_end(selection)
            while self._bytes > _KEPT_BYTES and len(self._slices) > 1:
                self._bytes -= _size(self._slices.popitem(last=False)[1])
            return self._slices[selection]


def _size(slices: list[Slice]) -> int:
    return sum(piece.pixels.nbytes * (1 if piece.mask is None else 2) for piece in slices)


_recent_volumes = _RecentVolumes()


@dataclass(frozen=True)
class Origin:
    selection: Selection
    position: int

    def pixels(self) -> np.ndarray:
        if self.selection.scan.count == 1:
            return self.selection.read(masks=())[0].pixels
        return self._slice().pixels.copy()

    def mask(self) -> np.ndarray | None:
        mask = self._slice().mask
        return mask.copy() if mask is not None and mask.any() else None

    def _slice(self) -> Slice:
        if self.selection.scan.count == 1:
            return self.selection.read()[0]
        return _recent_volumes.read(self.selection)[self.position]
