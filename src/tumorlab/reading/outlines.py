"""DICOM's own masks: segmentations (SEG) and the contours of radiotherapy (RTSTRUCT)."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
from pydicom.dataset import Dataset

from tumorlab.common.errors import InputError
from tumorlab.reading.attributes import Attributes
from tumorlab.reading.dicom import frame_count, read_whole, stored_values
from tumorlab.reading.formats import explaining_failure
from tumorlab.reading.frames import Unreadable, check_size
from tumorlab.reading.geometry import affine_of, normal_of, spacing_of
from tumorlab.reading.scans import Scan
from tumorlab.reading.segments import Piece, choose_segments

_AREAS = ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR")
_SAME_PLANE_MM = 0.05
_THICKEST_MM = 10.0


def read_outline(outline: Scan, image: Scan, wanted: Sequence[str]) -> tuple[list[Piece], str]:
    """The pieces of the wanted segments, and `choose_segments`' remark."""
    if image.header.affines is None:
        raise InputError("lies in the scanner's coordinates, and the image has none")
    if belongs(outline, image) is False:
        raise InputError("was drawn on another examination (its frame of reference differs)")
    step = float(spacing_of(image.header.affines[0])[2])
    with explaining_failure(), outline.name.open("rb") as stream:
        dataset = read_whole(stream)
        is_contours = outline.header.tags["Modality"] == "RTSTRUCT"
        names = _region_names(dataset) if is_contours else _segment_names(dataset)
    chosen, remark = choose_segments(names, wanted)
    with explaining_failure():
        if is_contours:
            return list(_contours(dataset, chosen, step, is_drawn_on(outline, image))), remark
        return list(_segmentation(dataset, chosen, step)), remark


def is_drawn_on(outline: Scan, image: Scan) -> bool:
    drawn_on = outline.header.tags["DrawnOnSeries"].split()
    return image.header.tags.get("SeriesInstanceUID") in drawn_on


def belongs(outline: Scan, image: Scan) -> bool | None:
    """Whether both have the same coordinates. None where their tags do not tell."""
    frames = outline.header.tags["DrawnInFrames"].split()
    own = image.header.tags.get("FrameOfReferenceUID")
    if is_drawn_on(outline, image) or own in frames:
        return True
    return False if own and frames else None


def _segment_names(dataset: Dataset) -> dict[int, str]:
    """A label map describes its background too, as segment 0."""
    segments = [each for each in dataset.SegmentSequence if each.SegmentNumber]
    return {each.SegmentNumber: str(each.get("SegmentLabel", "")) for each in segments}


def _segmentation(dataset: Dataset, chosen: set[int], step: float) -> Iterator[Piece]:
    count, kind = frame_count(dataset), dataset.SegmentationType
    check_size(dataset.Columns, dataset.Rows, count)
    frames = [Attributes(dataset, frame) for frame in range(count)]
    affines = [affine for said in frames if (affine := said.affine()) is not None]
    if len(affines) < count or frames[0].spacing() is None:
        raise Unreadable("it does not say where its frames lie; export it again")
    normal = normal_of(*affines[0][:3, :2].T)
    apart = _least_step([affine[:3, 3] @ normal for affine in affines])
    thickness = min(frames[0].thickness() or step, apart)
    # Frames of single bits do not start on a byte, so they are unpacked together.
    is_packed = dataset.BitsAllocated == 1 and not dataset.file_meta.TransferSyntaxUID.is_compressed
    unpacked = dataset.pixel_array.reshape(count, dataset.Rows, -1) if is_packed else None
    for frame, (said, affine) in enumerate(zip(frames, affines, strict=True)):
        if kind == "LABELMAP" or said.number("ReferencedSegmentNumber") in chosen:
            values = stored_values(dataset, frame) if unpacked is None else unpacked[frame]
            half = dataset.MaximumFractionalValue / 2 if kind == "FRACTIONAL" else 0
            marked = np.isin(values, list(chosen)) if kind == "LABELMAP" else values > half
            affine[:3, 2] = normal * thickness
            if marked.any():
                yield Piece.of_pixels(marked, affine)


def _region_names(dataset: Dataset) -> dict[int, str]:
    """Those that enclose something. Others are points, or were never drawn."""
    drawn = {int(each.ReferencedROINumber) for each in dataset.ROIContourSequence if _rings(each)}
    regions = {int(each.ROINumber): str(each.ROIName) for each in dataset.StructureSetROISequence}
    return {number: name for number, name in regions.items() if number in drawn}


def _rings(region: Dataset) -> list[Dataset]:
    contours = region.get("ContourSequence", [])
    return [c for c in contours if c.ContourGeometricType in _AREAS and c.NumberOfContourPoints > 2]


def _contours(dataset: Dataset, chosen: set[int], step: float, own_series: bool) -> Iterator[Piece]:
    """Contours have no thickness: it is that of the slices on which they were drawn."""
    for region in dataset.ROIContourSequence:
        if int(region.ReferencedROINumber) not in chosen:
            continue
        rings = [np.array(ring.ContourData, float).reshape(-1, 3) for ring in _rings(region)]
        largest = max(rings, key=lambda ring: np.linalg.norm(np.ptp(ring, axis=0)))
        across, down, normal = np.linalg.svd(largest - largest.mean(axis=0), False)[2]
        depths = [ring.mean(axis=0) @ normal for ring in rings]
        apart = _least_step(depths)
        thickness = step if own_series or apart > _THICKEST_MM else apart
        planes: dict[float, list[np.ndarray]] = defaultdict(list)
        for ring, depth in zip(rings, depths, strict=True):
            plane = next((d for d in planes if abs(d - depth) < thickness / 4), depth)
            planes[plane].append(ring @ np.transpose([across, down]))
        for depth, flat in planes.items():
            points = np.concatenate(flat)
            affine = affine_of(across, down, normal * thickness, normal * depth)
            box = np.array([points.min(axis=0), points.max(axis=0)])
            yield Piece(affine, box, partial(_inside, flat))


def _inside(rings: list[np.ndarray], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """A ring within another is a hole."""
    from matplotlib.path import Path

    points = np.column_stack([x, y])
    return np.logical_xor.reduce([Path(ring).contains_points(points) for ring in rings])


def _least_step(depths: Sequence[float]) -> float:
    steps = np.diff(np.sort(depths))
    return float(steps[steps > _SAME_PLANE_MM].min(initial=np.inf))
