"""Sheets of a result's worst errors, and of some right answers, each with its explanation."""

import cv2
import numpy as np
from PIL import Image, ImageOps

from tumorlab.experiments.testing import Tested, Tester
from tumorlab.inference.cases import SliceCase, WholeCase
from tumorlab.reading.geometry import spacing_of
from tumorlab.reading.pixels import square_size
from tumorlab.reporting.errors import code_of, with_probabilities, worst_errors
from tumorlab.reporting.lettering import class_captions
from tumorlab.reporting.pictures import with_heat, write_sheet
from tumorlab.results.result import Result

_CORRECT_SHOWN = 4
_PICTURE_SIDE = 384


def draw_galleries(result: Result, tester: Tester) -> None:
    classes, folder = class_captions(result.classes), result.folder / "figures"
    rows = with_probabilities(result)
    with_finding = (rows.label == 1) | (len(classes) > 2)
    right = rows[(rows.label == rows.predicted) & with_finding].sort_values("image")
    galleries = {
        "errors": worst_errors(result),
        "explanations": right.drop_duplicates("group").head(_CORRECT_SHOWN),
    }
    for name, chosen in galleries.items():
        tiles = []
        for tested in tester.answers(chosen, set(chosen.image)):
            row, tile = tested.row, _tile(tested)
            verdict = f"{classes[row.label]}, called {classes[row.predicted]} ({row.chosen:.2f})"
            tiles.append((tile, f"{verdict}\n{result.about.unit} {code_of(row.image)}"))
            if name == "errors":
                (folder / name).mkdir(parents=True, exist_ok=True)
                picture = ImageOps.contain(Image.fromarray(tile), (_PICTURE_SIDE, _PICTURE_SIDE))
                picture.save(folder / name / f"{code_of(row.image)}.jpg", quality=90)
        if tiles:
            write_sheet(folder / f"{name}.png", result.title, tiles)


def _tile(tested: Tested) -> np.ndarray:
    """The slice, or a whole scan's first key slice."""
    _, answer, mask = tested
    case, index = answer.case, answer.key_slices[0] - 1 if answer.key_slices else 0
    assert answer.heat is not None
    edges = [None if each is None else each[index] for each in (mask, answer.outline)]
    if isinstance(case, SliceCase):
        return with_heat(case.pixels, answer.heat[0], *edges)
    assert isinstance(case, WholeCase)
    picture = with_heat(case.lead.values[index], answer.heat[index], *edges)
    across, down, _ = spacing_of(case.lead.lattice.affine)
    return cv2.resize(picture, square_size(picture.shape, down / across))
