"""What a mask marks, as flat pieces in the patient's space, and which segments were asked for."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

import numpy as np

from tumorlab.common.errors import InputError

# Puts a point on the border of two voxels into the same one, whatever the rounding.
HALF = 0.5 + 1e-4
_LESION = re.compile(
    r"(?<![a-z])(gtv|tumou?r|lesion|läsion|mass|neoplasm|metasta|glioma|meningioma)", re.IGNORECASE
)


@dataclass(frozen=True)
class Piece:
    """One plane of a mask, as thick as the third column of its affine.

    `covers(x, y)` tells which points of the plane are marked. All lie within `box`: the least x
    and y, then the greatest.
    """

    affine: np.ndarray
    box: np.ndarray
    covers: Callable[[np.ndarray, np.ndarray], np.ndarray]

    @classmethod
    def of_pixels(cls, marked: np.ndarray, affine: np.ndarray) -> Self:
        rows, columns = np.flatnonzero(marked.any(axis=1)), np.flatnonzero(marked.any(axis=0))
        top, left = rows[0], columns[0]
        framed = np.pad(marked[top : rows[-1] + 1, left : columns[-1] + 1], 1)

        def covers(x: np.ndarray, y: np.ndarray) -> np.ndarray:
            row = np.floor(y - top + 1 + HALF).clip(0, framed.shape[0] - 1)
            column = np.floor(x - left + 1 + HALF).clip(0, framed.shape[1] - 1)
            return framed[row.astype(int), column.astype(int)]

        box = np.array([[left - 0.5, top - 0.5], [columns[-1] + 0.5, rows[-1] + 0.5]])
        return cls(affine, box, covers)


def choose_segments(names: Mapping[int, str], wanted: Sequence[str]) -> tuple[set[int], str]:
    """Of a file's numbered segments those to use, and a remark if the choice was not the user's."""
    listed = ", ".join(f"'{name}'" for name in names.values())
    patterns = [each.casefold() for each in wanted]
    if "all" in patterns or (not wanted and len(names) <= 1):
        return set(names), ""
    if wanted:
        chosen = {
            number
            for number, name in names.items()
            for each in patterns
            if each in (str(number), name.casefold()) or fnmatchcase(name.casefold(), each)
        }
        if not chosen:
            raise InputError(f"has no segment {' or '.join(wanted)}, but {listed}")
        return chosen, ""
    lesions = [number for number, name in names.items() if _LESION.search(name)]
    if len(lesions) != 1:
        raise InputError(
            f"has the segments {listed}. Name the lesion with --segment NAME, or join them with "
            "--segment all"
        )
    return set(lesions), f"'{names[lesions[0]]}'"
