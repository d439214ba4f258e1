import subprocess
import sys

import cv2
import numpy as np
import pytest

from tests.heads import COPIES, WHOLE_COPIES, head
from tumorlab.auditing import copies
from tumorlab.auditing.copies import find_copies, match_signatures
from tumorlab.auditing.descriptor import describe

BLANK = np.zeros((64, 64), np.uint8)


def search(images, patients=None):
    return find_copies([describe(each) for each in images], patients or [""] * len(images))


def signatures(images):
    return [describe(each).signature for each in images]


@pytest.mark.parametrize("kind", COPIES)
def test_copies_are_found_among_other_heads(kind):
    heads = [head(seed) for seed in range(6)]
    assert search([*heads, COPIES[kind](heads[1]), COPIES[kind](heads[4])]) == [[1, 6], [4, 7]]


def test_an_added_mark_does_not_hide_a_copy():
    marked = cv2.arrowedLine(head(0), (40, 40), (65, 65), 255, 2)
    assert search([head(0), head(1), marked]) == [[0, 2]]


def test_heads_that_share_only_their_skull_stay_apart():
    assert search([head(seed) for seed in range(60)]) == []


def test_smooth_heads_of_one_shape_are_told_apart_by_their_faint_texture():
    shape = cv2.ellipse(np.full((128, 128), 10.0), (64, 64), (46, 55), 0, 0, 360, 110, -1)
    noise = np.random.default_rng(0).normal(0, 2, (6, 128, 128))
    assert search(list((shape + noise).astype(np.uint8))) == []


def test_many_copies_of_one_picture_form_one_set(monkeypatch):
    monkeypatch.setattr(copies, "_BLOCK_CELLS", 1000)
    images = [head(1), *(copy(head(0)) for copy in COPIES.values())]
    assert search(images) == [list(range(1, len(images)))]


def test_copies_are_found_within_and_across_patients():
    images = [head(0), COPIES["halved"](head(0)), head(1), COPIES["turned"](head(1))]
    assert search(images, ["a", "a", "a", "b"]) == [[0, 1], [2, 3]]


def test_blank_slices_are_nobodys_copies():
    assert search([BLANK, head(0), BLANK, head(0)]) == [[1, 3]]
    assert search([BLANK, BLANK]) == search([]) == []


@pytest.mark.parametrize("kind", WHOLE_COPIES)
def test_signatures_match_copies_and_nothing_else(kind, monkeypatch):
    monkeypatch.setattr(copies, "_BLOCK_CELLS", 100)
    known = signatures([BLANK, *map(head, range(5))])
    new = signatures([BLANK, head(9), WHOLE_COPIES[kind](head(3)), head(10)])
    assert match_signatures(new, known) == [(2, 4)]


def test_no_signatures_match_nothing():
    some = signatures([head(0)])
    assert match_signatures([], some) == match_signatures(some, []) == []


def test_matching_needs_neither_pandas_nor_scikit_learn():
    code = "import sys, tumorlab.auditing.copies; print({'pandas', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
