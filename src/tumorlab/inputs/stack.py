"""From a case's whole scans to a model's input: the same steps in training and on a new patient."""

import itertools
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from tumorlab.reading.geometry import affine_of, spacing_of
from tumorlab.reading.whole import TISSUE, Lattice, Volume, plane_axes
from tumorlab.settings.schema import Preprocessing

# Thinner slices are averaged, so that they cost no more and look no different. At this figure,
# slices of 3 mm and more stay as they are.
_THICKNESS = 4.4
# These bounds also hold where a header's spacing is wrong.
_FEWEST_SLICES, _MOST_SLICES = 16, 96
_LEAST_TISSUE = 0.01
_MARGIN = 0.02
_SURVEY_SIDE = 128


@dataclass(frozen=True)
class Layout:
    """The sequences that a model of whole scans reads, and the plane in which it cuts them."""

    sequences: tuple[str, ...]
    plane: str


@dataclass(frozen=True, eq=False)
class Stack:
    """uint8 (slices, size, size, sequences), black for a sequence that is missing. `lead` is the
    sequence along whose slices the others were laid, and `used` are those that show in it."""

    pixels: np.ndarray
    lattice: Lattice
    lead: str
    used: tuple[str, ...]


def stack_of(volumes: Mapping[str, Volume], layout: Layout, preprocessing: Preprocessing) -> Stack:
    present = [name for name in layout.sequences if name in volumes]
    lead = min(present, key=lambda name: _unfitness(volumes[name], layout.plane))
    lattice = _cropped(volumes[lead], _slabs(volumes[lead], layout.plane), preprocessing)
    pixels = np.zeros((*lattice.shape, len(layout.sequences)), np.uint8)
    used = []
    for name in present:
        laid = volumes[name].sampled(lattice)
        if (laid > TISSUE).mean() >= _LEAST_TISSUE:
            pixels[..., layout.sequences.index(name)] = laid
            used.append(name)
    return Stack(pixels, lattice, lead, tuple(used))


def _unfitness(volume: Volume, plane: str) -> tuple[bool, bool]:
    return not (volume.values[:, ::4, ::4] > TISSUE).any(), volume.plane != plane


def _slabs(volume: Volume, plane: str) -> Lattice:
    """The whole field of view, in coarse pixels and in the slices that the model reads."""
    shape, affine = volume.lattice if volume.plane == plane else _recut(volume.lattice, plane)
    count, rows, columns = shape
    joined = min(round(_THICKNESS / spacing_of(affine)[2]), count // _FEWEST_SLICES)
    joined = max(1, joined, -(-count // _MOST_SLICES))
    scale = np.array([columns / _SURVEY_SIDE, rows / _SURVEY_SIDE, joined])
    survey = count // joined, _SURVEY_SIDE, _SURVEY_SIDE
    return Lattice(survey, affine @ _window(np.zeros(3), scale))


def _recut(lattice: Lattice, plane: str) -> Lattice:
    """Around the same voxels, a millimetre apart."""
    axes = np.array(plane_axes(plane))
    edges = [(-0.5, side - 0.5) for side in lattice.shape[::-1]]
    corners = axes @ (lattice.affine @ np.transpose(list(itertools.product(*edges, [1]))))[:3]
    sides = np.maximum(np.ptp(corners, axis=1).round(), 1).astype(int)
    across, down, through = axes
    affine = affine_of(across, down, through, (corners.min(axis=1) + 0.5) @ axes)
    return Lattice(tuple(sides[::-1].tolist()), affine)


def _cropped(volume: Volume, slabs: Lattice, preprocessing: Preprocessing) -> Lattice:
    """One square for all slices, in which the anatomy keeps its proportions. Slices of air at
    either end are left out."""
    opening = np.ones((3, 3), np.uint8)  # drops captions and specks of noise
    lit = (volume.sampled(slabs) > TISSUE).astype(np.uint8)
    tissue = np.stack([cv2.morphologyEx(each, cv2.MORPH_OPEN, opening) for each in lit])
    areas = tissue.sum(axis=(1, 2))
    first, last = np.flatnonzero(areas >= _LEAST_TISSUE * areas.max())[[0, -1]]
    corner, sides = np.zeros(2), np.full(2, float(_SURVEY_SIDE))
    if preprocessing.crop != "none" and areas.any():
        box = np.array(cv2.boundingRect(tissue[first : last + 1].max(axis=0)), float)
        corner, sides = box[:2] - _MARGIN * box[2:], box[2:] * (1 + 2 * _MARGIN)
    if preprocessing.region:
        start, end = np.reshape(preprocessing.region, (2, 2))
        corner, sides = corner + start * sides, (end - start) * sides
    pixel = spacing_of(slabs.affine)[:2]
    square = (sides * pixel).max() / pixel
    corner -= (square - sides) / 2
    size = preprocessing.size
    window = _window(np.r_[corner, first], np.r_[square / size, 1])
    return Lattice((int(last - first) + 1, size, size), slabs.affine @ window)


def _window(corner: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """To a lattice's indices from those of one that starts at this voxel's outer corner."""
    window = np.diag([*scale, 1.0])
    window[:3, 3] = corner + (scale - 1) / 2
    return window
