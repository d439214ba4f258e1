"""One self-contained page for a case: its answer, and its slices under the explanation."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from tumorlab.reading import read_parallel
from tumorlab.reporting.pages import data_uri, render, thumbnail_uri
from tumorlab.reporting.pictures import overlay

_LONGEST_SIDE = 512
# At the picture's left and right edge, as radiologists view each plane.
_SIDES = {"axial": ("R", "L"), "coronal": ("R", "L"), "sagittal": ("A", "P")}


@dataclass(frozen=True)
class Shown:
    """Slices by sequence, all on one grid, whose pixels are `aspect` times as tall as wide. `plane`
    is empty unless the file says where they lie."""

    sequences: Mapping[str, Sequence[np.ndarray]]
    heat: Sequence[np.ndarray]
    outline: Sequence[np.ndarray] | None
    plane: str
    aspect: float = 1.0


def write_case_page(
    path: Path, row: Mapping[str, Any], shown: Sequence[Shown], caveats: Sequence[str]
) -> None:
    """`row` is the case's in patients.csv. Its key slices are those of the first of `shown`."""
    probabilities = {name[2:]: p for name, p in row.items() if name.startswith("p_")}
    count = len(shown[0].heat)
    numbers = [int(key) for key in str(row["key_slices"] or "").split("; ") if key.isdecimal()]
    page = render(
        "case.html",
        row=row,
        probabilities=sorted(probabilities.items(), key=lambda each: -each[1]),
        caveats=caveats,
        key_slices=[number for number in numbers if number <= count],
        viewers=[_viewer(each) for each in shown],
        has_outline=shown[0].outline is not None,
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(page, encoding="utf-8")


def _viewer(shown: Shown) -> dict[str, Any]:
    def picture(pixels: np.ndarray) -> str:
        return thumbnail_uri(pixels, _LONGEST_SIDE)

    rows, columns = shown.heat[0].shape
    return {
        "slices": [
            [name or "scan", list(read_parallel(picture, slices))]
            for name, slices in shown.sequences.items()
        ],
        "overlays": list(read_parallel(lambda at: _overlay(shown, at), range(len(shown.heat)))),
        "sides": _SIDES.get(shown.plane),
        "proportions": columns / (rows * shown.aspect),
    }


def _overlay(shown: Shown, index: int) -> str:
    scale = min(1, _LONGEST_SIDE / max(shown.heat[index].shape))
    heat, outline = cv2.resize(shown.heat[index], None, fx=scale, fy=scale), None
    if shown.outline is not None:
        outline = cv2.resize(shown.outline[index].astype(np.float32), heat.shape[::-1]) > 0.5
    buffer = io.BytesIO()
    Image.fromarray(overlay(heat, None, outline)).save(buffer, "PNG", compress_level=3)
    return data_uri(buffer.getvalue(), "png")
