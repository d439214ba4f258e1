"""Which phantoms make up each demo set, and where their files go."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import nibabel
import numpy as np
from PIL import Image

from tumorlab.common.errors import InputError
from tumorlab.datasets.demo.drawing import Dice
from tumorlab.datasets.demo.heads import draw_head
from tumorlab.datasets.demo.orbits import draw_orbits
from tumorlab.datasets.demo.scanner import protocols, scan
from tumorlab.datasets.demo.tissues import T1, T2

# Raise this whenever a byte of any set changes, so that cached copies are drawn again.
VERSION = 4

_ORBITAL_SEQUENCES = {"t1": (T1, 20, 113), "t2": (T2, 24, 85)}  # normal and tumour images
_ORBITAL_TUMOR_PATIENTS = 30
_BRAIN_IMAGES = (98, 155)
_SLICE_SPACING = 2.5  # millimetres
_SCAN_SPACING = 3
_ORBITAL, _BRAIN, _SCANS = range(3)
_ANATOMY, _VISIT, _NOISE, _LEVEL = range(4)

_Images = Iterator[tuple[Path, np.ndarray]]


def write_demo(
    folder: Path, kind: Literal["orbital", "brain"], *, seed: int = 0, patients: int | None = None
) -> None:
    """Draw a demo set into `folder`, as `[sequence/]class/patient/slice.bmp`.

    With `patients`, draw that many of one slice each, half of them with a tumour, in place of the
    paper's counts. Sets of different seeds share no patient.
    """
    if patients is not None and patients < 2:
        raise InputError(f"patients is {patients}, too few for two classes. Give 2 or more.")
    for path, pixels in {"orbital": _orbital, "brain": _brain}[kind](seed, patients):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / path)


def write_scans(folder: Path, *, seed: int = 0, patients: int = 40) -> None:
    """Draw whole orbital scans: `patient/t1.nii` and `t2.nii`, a `mask.nii` for every second
    patient, who has a tumour, and a `labels.csv` with a row each."""
    rows = ["patient,label,age,sex,site"]
    settings = [protocols(Dice(seed, _SCANS, tumor), fields_of_view=(152, 178)) for tumor in (0, 1)]
    for patient in range(patients):
        tumor, name = patient % 2, f"phantom-{seed}-{101 + patient}"
        key, protocol = (seed, _SCANS, tumor, 1 + patient), next(settings[tumor])
        dice = Dice(*key, _LEVEL)
        lowest, count = dice.between(-18, -15), 11 + dice.below(2)
        pixel = protocol.field_of_view / protocol.shape[1]
        affine = np.diag([-pixel, -pixel, _SCAN_SPACING, 1])
        (folder / name).mkdir(parents=True)
        for series, (sequence, (contrast, *_)) in enumerate(_ORBITAL_SEQUENCES.items()):
            slices = []
            for number in range(count):
                level = lowest + _SCAN_SPACING * number
                canvas = draw_orbits(Dice(*key, _ANATOMY), contrast, tumor=bool(tumor), level=level)
                noise = Dice(*key, _NOISE, 1 + series, number)
                slices.append(scan(canvas, protocol, Dice(*key, _VISIT), noise))
            pixels, mask = np.array(slices, np.uint8).transpose(1, 3, 2, 0)
            nibabel.save(nibabel.Nifti1Image(pixels, affine), folder / name / f"{sequence}.nii")
        if tumor:
            nibabel.save(nibabel.Nifti1Image(mask, affine), folder / name / "mask.nii")
        traits = f"{20 + dice.below(60)},{'FM'[dice.below(2)]},{'ABC'[dice.below(3)]}"
        rows.append(f"{name},{('normal', 'tumor')[tumor]},{traits}")
    (folder / "labels.csv").write_bytes("\n".join([*rows, ""]).encode())


def _orbital(seed: int, patients: int | None) -> _Images:
    for series, (sequence, (contrast, normals, tumors)) in enumerate(_ORBITAL_SEQUENCES.items()):
        if patients is None:
            slice_counts = [[1] * normals, _shared_out(tumors, _ORBITAL_TUMOR_PATIENTS)]
        else:
            slice_counts = [[1] * count for count in _shared_out(patients, 2)]
        for tumor, label in enumerate(("normal", "tumor")):
            settings = protocols(Dice(seed, _ORBITAL, tumor), fields_of_view=(152, 178))
            for patient, count in enumerate(slice_counts[tumor]):
                key, protocol = (seed, _ORBITAL, tumor, 1 + patient), next(settings)
                for number, level in enumerate(_levels(Dice(*key, _LEVEL), count)):
                    anatomy = Dice(*key, _ANATOMY)
                    canvas = draw_orbits(anatomy, contrast, tumor=bool(tumor), level=level)
                    visit, noise = Dice(*key, _VISIT), Dice(*key, _NOISE, 1 + series, number)
                    pixels, _ = scan(canvas, protocol, visit, noise)
                    yield sequence / _file(label, seed, tumor, patient, number), pixels


def _brain(seed: int, patients: int | None) -> _Images:
    counts = _BRAIN_IMAGES if patients is None else _shared_out(patients, 2)
    for tumor, label in enumerate(("no", "yes")):
        settings = protocols(Dice(seed, _BRAIN, tumor), fields_of_view=(208, 270))
        for patient in range(counts[tumor]):
            key, protocol = (seed, _BRAIN, tumor, 1 + patient), next(settings)
            canvas = draw_head(Dice(*key, _ANATOMY), tumor=bool(tumor))
            visit, noise = Dice(*key, _VISIT), Dice(*key, _NOISE)
            pixels, _ = scan(canvas, protocol, visit, noise)
            yield _file(label, seed, tumor, patient, 0), pixels


def _shared_out(total: int, parts: int) -> list[int]:
    return [total // parts + (part < total % parts) for part in range(parts)]


def _levels(dice: Dice, count: int) -> list[float]:
    """Heights of adjacent slices. Lone slices span the same heights, lest height tell the class."""
    span = _SLICE_SPACING * (count - 1)
    lowest = dice.between(-4, 4 - span)
    return [lowest + _SLICE_SPACING * number for number in range(count)]


def _file(label: str, seed: int, tumor: int, patient: int, number: int) -> Path:
    return Path(label, f"phantom-{seed}-{2 * patient + tumor + 1:03}", f"slice-{number + 1}.bmp")
