"""Sheets of a result's worst errors, and of some right answers, each with its explanation."""

import cv2
import numpy as np

from tumorlab.experiments.testing import Tested, Tester
from tumorlab.inference.cases import SliceCase, WholeCase
from tumorlab.reading.geometry import spacing_of
from tumorlab.reading.pixels import square_size
from tumorlab.reporting.lettering import class_captions
from tumorlab.reporting.pictures import with_heat, write_sheet
from tumorlab.results.result import Result

_ERRORS_SHOWN, _CORRECT_SHOWN = 8, 4


def draw_galleries(result: Result, tester: Tester) -> None:
    scored, classes = result.scored, class_captions(result.classes)
    rows = result.predictions.assign(
        right=scored.probabilities[np.arange(len(scored.labels)), scored.labels],
        chosen=scored.probabilities[np.arange(len(scored.labels)), scored.predicted],
    )
    wrong = rows.label != rows.predicted
    with_finding = (rows.label == 1) | (len(classes) > 2)
    galleries = {
        "errors": rows[wrong].sort_values("right").drop_duplicates("group").head(_ERRORS_SHOWN),
        "explanations": rows[~wrong & with_finding]
        .sort_values("image")
        .drop_duplicates("group")
        .head(_CORRECT_SHOWN),
    }
    for name, chosen in galleries.items():
        tiles = []
        for tested in tester.answers(chosen, set(chosen.image)):
            row = tested.row
            verdict = f"{classes[row.label]}, called {classes[row.predicted]} ({row.chosen:.2f})"
            tiles.append((_tile(tested), f"{verdict}\n{result.about.unit} {row.image[:10]}"))
        if tiles:
            write_sheet(result.folder / "figures" / f"{name}.png", result.title, tiles)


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
