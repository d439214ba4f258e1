"""A mask laid on its image: by world coordinates where both have them, else by size."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tumorlab.common.errors import InputError
from tumorlab.reading.finding import find_volumes
from tumorlab.reading.frames import Frame, Unreadable
from tumorlab.reading.pixels import final_mask
from tumorlab.reading.scans import Scan
from tumorlab.reading.segments import HALF, Piece, choose_segments

Grids = Sequence[tuple[tuple[int, int], np.ndarray]]

# Depths within a slice, for a lesion that lies between the centres of two.
_THROUGH_A_SLICE = np.linspace(-0.45, 0.45, 10)


@dataclass(frozen=True)
class Mask:
    """A file, and the names or numbers of the segments in it that mark the lesion."""

    path: Path
    segments: tuple[str, ...] = ()


@dataclass(frozen=True)
class Laid:
    """A bool array for each slice of the image. `guessed` is a segment that nobody named."""

    slices: list[np.ndarray]
    guessed: str = ""


def lay_mask(mask: Mask, image: Scan, *, square: bool = True) -> Laid:
    """On the slices as `Scan.read` gives them or, without `square`, as `Scan.frames` does."""
    layers = find_volumes(mask.path)
    try:
        grids = image.grids()
        if grids and not square and image.header.affines is not None:
            grids = [(image.header.shape, affine) for affine in image.header.affines]
        if layers[0].header.is_outline:
            from tumorlab.reading.outlines import read_outline

            pieces, guessed = read_outline(layers[0], image, mask.segments)
            assert grids is not None
            return Laid(_by_place(pieces, grids, image), guessed)
        values, guessed = _values_to_mark(layers, mask.segments)
        if grids and _has_geometry(layers[0], image):
            return Laid(_by_place(list(_pieces(layers, values)), grids, image), guessed)
        if grids and image.count > 1:
            raise InputError(
                "does not say where it lies in the patient, though the image does. Save it with "
                "the image's header, as NIfTI, NRRD, DICOM SEG or RTSTRUCT"
            )
        return Laid(_by_size(layers, values, image, square), guessed)
    except (InputError, Unreadable) as problem:
        cause = str(problem).removeprefix(f"{mask.path}: ").removeprefix("it ")
        raise InputError(f"its mask {mask.path.name} {cause}.") from None


def _values_to_mark(
    layers: list[Scan], wanted: Sequence[str]
) -> tuple[list[list[int] | None], str]:
    """For each layer its chosen values, or None for all but the background."""
    named = [(layer, *each) for layer in layers for each in layer.header.segments.items()]
    if not named:
        numbers = [int(each) for each in wanted if each.isdecimal()]
        return [numbers if numbers and "all" not in wanted else None] * len(layers), ""
    numbered = dict(enumerate(named, 1)) if len(layers) > 1 else {each[1]: each for each in named}
    chosen, guessed = choose_segments({n: name for n, (*_, name) in numbered.items()}, wanted)
    kept = [numbered[number] for number in chosen]
    return [[value for own, value, _ in kept if own == layer] for layer in layers], guessed


def _marked(frame: Frame, values: list[int] | None) -> np.ndarray:
    if frame.mask is not None:
        return frame.mask
    brightest = frame.values if frame.values.ndim == 2 else frame.values.max(axis=2)
    if values is not None:
        return np.isin(np.rint(brightest), values)
    # Lossy compression scatters small values around a mask's edge.
    return brightest > (brightest.max() / 2 if frame.details["format"] in ("JPEG", "WEBP") else 0)


def _has_geometry(mask: Scan, image: Scan) -> bool:
    """A script that saves an array of the image's size writes the identity for want of better."""
    if mask.header.affines is None:
        return False
    corners = _corners(mask)
    unit_steps = np.allclose(np.abs(mask.header.affines[0, :3, :3]).max(axis=0), 1)
    is_identity = unit_steps and np.isclose(corners, 0).all(axis=1).any()
    own_size, size = (sorted((scan.count, *scan.header.shape)) for scan in (mask, image))
    return not is_identity or own_size != size or np.allclose(corners, _corners(image), atol=0.1)


def _corners(scan: Scan) -> np.ndarray:
    """The centres of the outermost voxels, sorted."""
    assert scan.header.affines is not None
    height, width = scan.header.shape
    ends = np.transpose(list(itertools.product((0, width - 1), (0, height - 1), [0], [1])))
    points = np.concatenate([(affine @ ends)[:3].T for affine in scan.header.affines[[0, -1]]])
    return np.array(sorted(points.round(1).tolist()))


def _pieces(layers: list[Scan], values: list[list[int] | None]) -> Iterator[Piece]:
    for layer, own in zip(layers, values, strict=True):
        assert layer.header.affines is not None
        for frame, affine in zip(layer.frames(), layer.header.affines, strict=True):
            if (marked := _marked(frame, own)).any():
                yield Piece.of_pixels(marked, affine)


def _by_size(
    layers: list[Scan], values: list[list[int] | None], image: Scan, square: bool
) -> list[np.ndarray]:
    if layers[0].count != image.count:
        raise InputError(
            f"has {layers[0].count} slices, and the image {image.count}. With no position in the "
            "patient to go by, a mask must be on the image's own grid"
        )
    each_layer = [
        [final_mask(_marked(frame, own), frame.aspect if square else 1) for frame in layer.frames()]
        for layer, own in zip(layers, values, strict=True)
    ]
    return [np.logical_or.reduce(each) for each in zip(*each_layer, strict=True)]


def _by_place(pieces: list[Piece], grids: Grids, image: Scan) -> list[np.ndarray]:
    slices = _sampled(pieces, grids, [0])
    if pieces and not any(each.any() for each in slices):
        slices = _sampled(pieces, grids, list(_THROUGH_A_SLICE))
    # A lone slice may well lie above or below a lesion that was outlined in the whole scan.
    may_miss = image.count == 1 and len(pieces) > 1
    if pieces and not may_miss and not any(each.any() for each in slices):
        raise InputError(
            "marks nothing inside the image, going by both headers' coordinates. It may belong to "
            "another scan, or have lost its position when it was saved"
        )
    return slices


def _sampled(pieces: list[Piece], grids: Grids, depths: list[float]) -> list[np.ndarray]:
    """Each pixel is marked if a piece covers its centre, at any of the depths."""
    slices = [np.zeros(shape, bool) for shape, _ in grids]
    affines = np.array([affine for _, affine in grids])
    to_slices = np.linalg.inv(affines)
    for piece in pieces:
        ends = itertools.product(piece.box[:, 0], piece.box[:, 1], (-HALF, HALF), [1])
        corners = to_slices @ (piece.affine @ np.transpose(list(ends)))
        low, high = corners.min(axis=2), corners.max(axis=2)
        to_piece = np.linalg.inv(piece.affine) @ affines
        for depth in depths:
            for index in np.flatnonzero((low[:, 2] <= depth) & (depth <= high[:, 2])):
                size = slices[index].shape[::-1]
                left, top = np.floor(low[index, :2]).clip(0, size).astype(int)
                right, bottom = np.ceil(high[index, :2] + 1).clip(0, size).astype(int)
                rows, columns = np.mgrid[top:bottom, left:right].reshape(2, -1)
                points = [columns, rows, np.full(len(rows), depth), np.ones(len(rows))]
                x, y, z, _ = to_piece[index] @ points
                within = np.floor(z + HALF) == 0
                if within.any():
                    slices[index][rows[within], columns[within]] |= piece.covers(
                        x[within], y[within]
                    )
    return slices
