"""An outline as files that a viewer lays on the user's own scan, and its measures."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import nibabel
import numpy as np
from PIL import Image
from scipy.spatial.distance import pdist

from tumorlab.reading import Scan
from tumorlab.reading.formats import format_of
from tumorlab.reading.geometry import OTHER_HANDED, spacing_of
from tumorlab.reading.whole import Volume


def write_outline(scan: Scan, slices: Sequence[np.ndarray], stem: Path) -> Path:
    """`slices` are bool, as the scan's are read. A PNG for a lone picture, else NIfTI."""
    stem.parent.mkdir(parents=True, exist_ok=True)
    if scan.count == 1 and scan.header.affines is None:
        path = stem.with_name(f"{stem.name}.png")
        Image.fromarray(as_stored(scan, slices)[0] * np.uint8(255)).save(path)
    else:
        path = stem.with_name(f"{stem.name}.nii.gz")
        nibabel.save(_nifti(scan, as_stored(scan, slices)), path)
    return path


def as_stored(scan: Scan, slices: Sequence[np.ndarray]) -> np.ndarray:
    """uint8, with pixels as oblong as the file's are."""
    size = (scan.header.shape if all(scan.header.shape) else slices[0].shape)[::-1]
    nearest = cv2.INTER_NEAREST_EXACT
    return np.stack([cv2.resize(s.astype(np.uint8), size, interpolation=nearest) for s in slices])


def measures(scan: Scan, slices: Sequence[np.ndarray]) -> dict[str, float | None]:
    """The volume, and the longest diameter within a slice, as far as the spacing is known."""
    if scan.header.affines is None:
        return {"volume_ml": None, "longest_diameter_mm": None}
    masks = as_stored(scan, slices)
    affine = Volume(masks, scan.header.affines, located=True).lattice.affine
    volume = round(abs(np.linalg.det(affine)) * int(masks.sum()) / 1000, 2)
    diameter = max(_longest_diameter(mask, spacing_of(affine)[:2]) for mask in masks)
    return {
        "volume_ml": volume if scan.count > 1 else None,
        "longest_diameter_mm": round(diameter, 1),
    }


def _longest_diameter(mask: np.ndarray, spacing: np.ndarray) -> float:
    """Of any one connected part. Its edge lies half a pixel beyond the outermost centres."""
    parts, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    spans = [pdist(cv2.convexHull(part)[:, 0] * spacing).max(initial=0) for part in parts]
    return float(max(spans) + spacing.mean()) if spans else 0.0


def _nifti(scan: Scan, masks: np.ndarray) -> nibabel.Nifti1Image:
    """With the array and the affine of a file that holds a grid, else with the slices in order."""
    located = scan.header.affines is not None
    with scan.name.open("rb") as stream:
        reader = format_of(stream)
        grid = reader.grid(stream) if hasattr(reader, "grid") else None
    if grid:
        stored, affine = grid.stored(masks, [frame for _, frame in scan.places]), grid.affine
    elif scan.header.affines is not None:
        volume = Volume(masks, scan.header.affines, located=True)
        shape, affine = volume.lattice
        stored = np.zeros(shape[::-1], np.uint8)
        stored.T[volume.places] = masks
    else:
        stored, affine = masks.T, np.eye(4)
    image = nibabel.Nifti1Image(stored, OTHER_HANDED @ affine)
    image.set_qform(OTHER_HANDED @ affine, "scanner" if located else "unknown")
    image.set_sform(OTHER_HANDED @ affine, "scanner" if located else "unknown")
    image.header.set_xyzt_units("mm")
    return image
