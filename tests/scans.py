"""Reading one scan, and drawing volumes whose lesion lies at a known place in the patient."""

import nibabel
import numpy as np

from tumorlab.reading import find_volumes, scans_in_bytes
from tumorlab.reading.masks import Mask, lay_mask

TO_NIFTI = np.diag([-1.0, -1, 1, 1])


def one_scan(path):
    (scan,) = find_volumes(path)
    return scan


def slices_in(content):
    (scan,) = scans_in_bytes(content)
    return scan.read()


def laid(mask, image, *segments):
    return np.array(lay_mask(Mask(mask, segments), one_scan(image)).slices)


def marked_slices(masks):
    return [number for number, mask in enumerate(masks, 1) if mask.any()]


def grid(spacing=(1, 1, 5), origin=(0, 0, 0)):
    """An affine along DICOM's axes."""
    return nibabel.affines.from_matvec(np.diag(np.array(spacing, float)), origin)


def save_nifti(path, values, affine):
    """`values` is indexed as `affine` is, which is along DICOM's axes."""
    path.parent.mkdir(parents=True, exist_ok=True)
    nibabel.save(nibabel.Nifti1Image(values, None if affine is None else TO_NIFTI @ affine), path)
    return path


def ball(shape, affine, centre, radius):
    voxels = np.moveaxis(np.indices(shape), 0, -1)
    distances = np.linalg.norm(nibabel.affines.apply_affine(affine, voxels) - centre, axis=-1)
    return (distances < radius).astype(np.uint8)


def tissue(shape, seed=0):
    return np.random.default_rng(seed).integers(100, 500, shape).astype(np.int16)


def centre_of(masks, affines):
    """Of what is marked, in the patient."""
    points = [
        affine @ [column, row, 0, 1]
        for mask, affine in zip(masks, affines, strict=True)
        for row, column in np.argwhere(mask)
    ]
    return np.mean(points, axis=0)[:3]


def dice(a, b):
    return 2 * (a & b).sum() / (a.sum() + b.sum())
