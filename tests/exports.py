"""Builds DICOM files, and a messy PACS export with its spreadsheet."""

import csv
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from pydicom import uid
from pydicom.dataset import Dataset, FileMetaDataset

PLANTED_NAME = "PLANTEDSURNAME^PLANTEDFORENAME"
PLANTED_BIRTH_DATE = "19310417"
AXIAL = (1, 0, 0, 0, 1, 0)
CORONAL = (1, 0, 0, 0, 0, -1)
SAGITTAL = (0, 1, 0, 0, 0, -1)


@dataclass(frozen=True)
class Export:
    """`labels` maps each patient ID to its class; `secrets` is text that must reach no output."""

    folder: Path
    spreadsheet: Path
    labels: dict[str, str]
    secrets: tuple[str, ...]


def dicom(pixels=None, kind=uid.MRImageStorage, **tags):
    """A dataset of unsigned `pixels`: (height, width), (frames, height, width) or RGB."""
    dataset = Dataset()
    dataset.file_meta = FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    dataset.SOPClassUID, dataset.Modality = kind, "MR"
    if pixels is not None:
        colours = "RGB" if pixels.ndim == 3 and pixels.shape[2] == 3 else "MONOCHROME2"
        dataset.set_pixel_data(pixels, colours, 8 * pixels.itemsize, generate_instance_uid=False)
    dataset.SOPInstanceUID = uid.generate_uid()
    for keyword, value in tags.items():
        setattr(dataset, keyword, list(value) if isinstance(value, tuple) else value)
    return dataset


def save(dataset, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
    return path


def write_series(folder, volume, orientation=AXIAL, step=4.0, **tags):
    """Slices in anatomical order go to files whose names and instance numbers run the other way."""
    tags = {"SeriesInstanceUID": uid.generate_uid(), "PixelSpacing": (1, 1)} | tags
    step = step * np.abs(np.cross(orientation[:3], orientation[3:]))
    for place, pixels in enumerate(volume):
        number = len(volume) - place
        geometry = {
            "ImageOrientationPatient": orientation,
            "ImagePositionPatient": (place * step).tolist(),
            "InstanceNumber": number,
        }
        save(dicom(pixels, **geometry | tags), folder / f"IM{number:04}")


def head(rng, slices, side, lesion=False):
    """uint16 (slices, side, side): an oval of random blotches, so no two slices are copies."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    inside = (x / rng.uniform(0.7, 0.9)) ** 2 + (y / rng.uniform(0.8, 0.95)) ** 2 < 1
    tissue = np.stack(
        [cv2.resize(rng.uniform(100, 1000, (12, 12)), (side, side)) for _ in range(slices)]
    )
    if lesion:
        across, down = rng.uniform(-0.4, 0.4, 2)
        tissue[:, np.hypot(x - across, y - down) < 0.18] = 1400
    return (tissue * inside + rng.uniform(0, 20, tissue.shape)).astype(np.uint16)


def write_export(folder, patients=4, slices=3, side=64, seed=0):
    """Write `folder`/export and `folder`/patients.csv, alternating `tumor` and `normal`.

    Each patient has an axial T1, an axial T2, a coronal T1 with contrast and a localiser. The
    first also has a screen capture, a report and a series with burned-in text.
    """
    rng = np.random.default_rng(seed)
    export, labels, rows = folder / "export", {}, []
    secrets = [*PLANTED_NAME.split("^"), PLANTED_BIRTH_DATE, "1931-04-17"]
    for index in range(patients):
        patient, accession = f"00{86420100 + index}", f"PLANTEDACC{index:03}"
        labels[patient] = label = ("tumor", "normal")[index % 2]
        age, sex = int(rng.integers(20, 80)), str(rng.choice(["F", "M"]))
        secrets += [patient.lstrip("0"), accession]
        study = export / f"{PLANTED_NAME.replace('^', '_')}_{patient}" / accession
        tags = {
            "PatientName": PLANTED_NAME,
            "PatientID": patient,
            "PatientBirthDate": PLANTED_BIRTH_DATE,
            "AccessionNumber": accession,
            "StudyDate": "20200102",
            "Manufacturer": "Maker",
            "ManufacturerModelName": f"Model {index // 2 % 2}",
            "MagneticFieldStrength": 1.5,
        }
        for name, description, orientation in (
            ("SE1", "t1_tse_tra PLANTEDSURNAME", AXIAL),
            ("SE2", "AX T2 FSE", AXIAL),
            ("SE3", "COR T1 +C", CORONAL),
            ("SE4", "3-plane Localizer", SAGITTAL),
        ):
            volume = head(rng, slices, side, lesion=label == "tumor")
            write_series(study / name, volume, orientation, SeriesDescription=description, **tags)
        if index == 0:
            _write_clutter(study, head(rng, 2, side), tags)
        name = PLANTED_NAME.replace("^", " ")
        rows.append([name, patient, "1931-04-17", label.title(), age, sex, "AB"[index // 2 % 2]])
    (export / "DICOMDIR").write_bytes(bytes(128) + b"DICM")
    (export / "README.TXT").write_text(f"Exported for {PLANTED_NAME}\n")
    with (folder / "patients.csv").open("w", encoding="utf-8-sig", newline="") as file:
        header = ["Name", "Patient ID", "Date of birth", "Diagnosis", "Age", "Sex", "Site"]
        csv.writer(file, delimiter=";").writerows([["Orbit study"], [], header, *rows])
    return Export(export, folder / "patients.csv", labels, tuple(secrets))


def _write_clutter(study, volume, tags):
    capture = np.zeros((48, 320, 3), np.uint8)
    cv2.putText(capture, PLANTED_NAME, (2, 30), cv2.FONT_HERSHEY_PLAIN, 1, (255, 255, 0))
    save(dicom(capture, uid.SecondaryCaptureImageStorage, **tags), study / "SC" / "IM0001")
    save(dicom(None, uid.BasicTextSRStorage, Modality="SR", **tags), study / "SR" / "IM0001")
    write_series(study / "SE5", volume, SeriesDescription="AX T1", BurnedInAnnotation="YES", **tags)


def item(**tags):
    dataset = Dataset()
    for keyword, value in tags.items():
        setattr(dataset, keyword, list(value) if isinstance(value, tuple) else value)
    return dataset


def enhanced(volume, frames, **tags):
    """`frames` has each one's height, its orientation, and further functional groups."""
    groups = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=(0, 0, height))],
            PlaneOrientationSequence=[item(ImageOrientationPatient=orientation)],
            PixelMeasuresSequence=[item(PixelSpacing=(1, 1), SliceThickness=4)],
            **{name: [item(**content)] for name, content in more.items()},
        )
        for height, orientation, more in frames
    ]
    return dicom(
        volume, uid.EnhancedMRImageStorage, PerFrameFunctionalGroupsSequence=groups, **tags
    )


def rtstruct(regions, **tags):
    """`regions` has, by name, squares as (left, top, side, height)."""
    names, contours = [], []
    for number, (name, squares) in enumerate(regions.items(), 1):
        rings = [
            item(
                ContourGeometricType="CLOSED_PLANAR",
                NumberOfContourPoints=4,
                ContourData=[x, y, z, x + side, y, z, x + side, y + side, z, x, y + side, z],
            )
            for x, y, side, z in squares
        ]
        names.append(item(ROINumber=number, ROIName=name))
        contours.append(item(ReferencedROINumber=number, ContourSequence=rings))
    tags |= {"StructureSetROISequence": names, "ROIContourSequence": contours}
    return dicom(None, uid.RTStructureSetStorage, Modality="RTSTRUCT", **tags)
