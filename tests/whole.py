"""Small drawn whole heads, whose lesion lies at a known place in the patient."""

import nibabel
import numpy as np
import pandas as pd
from scipy import ndimage

from tests.running import PATIENT
from tests.scans import grid, save_nifti

SHAPE, SPACING = (56, 64, 12), (3, 3, 8)
RADII, LESION_RADIUS = np.array([70, 85, 52]), 22
SMALL = ["--folds", "2", "--epochs", "12", "--set", "size=96 batch_size=16 learning_rate=0.003"]


def centred(shape, spacing):
    return grid(spacing, -(np.array(shape) - 1) / 2 * spacing)


def lesion_centre(seed):
    return np.random.default_rng(seed).uniform(-1, 1, 3) * [28, 35, 16]


def whole_head(seed, tumor, sequence="flair", shape=SHAPE, affine=None):
    """The same head on any grid, and its mask. The lesion is bright on FLAIR and dark on T1."""
    affine = centred(shape, SPACING) if affine is None else affine
    places = nibabel.affines.apply_affine(affine, np.moveaxis(np.indices(shape), 0, -1))
    blotches = np.random.default_rng([seed, len(sequence)]).normal(size=(24, 24, 24))
    texture = ndimage.map_coordinates(blotches, np.moveaxis(places / 9 + 12, -1, 0), order=1)
    radius = np.linalg.norm(places / RADII, axis=-1)
    mask = tumor & (np.linalg.norm(places - lesion_centre(seed), axis=-1) < LESION_RADIUS)
    lesion = 900 if sequence == "flair" else 160
    values = np.select([mask, radius < 1], [lesion + 30 * texture, 400 + 70 * texture])
    return values.astype(np.int16), mask.astype(np.uint8)


def write_patient(folder, seed, tumor, sequences=("flair", "t1"), masks=True):
    for sequence in sequences:
        values, mask = whole_head(seed, tumor, sequence)
        save_nifti(folder / f"{sequence}.nii.gz", values, centred(SHAPE, SPACING))
    if tumor and masks:
        save_nifti(folder / "mask.nii.gz", mask, centred(SHAPE, SPACING))
    return folder


def write_whole_cohort(folder, patients=20, first=0, **options):
    """Patients 4 and 5 lack T1."""
    rows = []
    for number in range(first, first + patients):
        lacking = {"sequences": ["flair"]} if number in (4, 5) else {}
        write_patient(
            folder / PATIENT.format(number), number, bool(number % 2), **lacking | options
        )
        rows.append({"patient": PATIENT.format(number), "label": ("normal", "tumor")[number % 2]})
    pd.DataFrame(rows).to_csv(folder / "labels.csv", index=False)
    return folder
