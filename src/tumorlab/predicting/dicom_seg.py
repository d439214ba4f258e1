"""An outline as a DICOM Segmentation. It refers to the user's study, and so names the patient."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import highdicom
import numpy as np
from pydicom.dataset import Dataset
from pydicom.sr.codedict import codes

from tumorlab.common.errors import InputError
from tumorlab.common.version import __version__
from tumorlab.predicting.outline_files import as_stored
from tumorlab.reading import Scan
from tumorlab.reading.attributes import Attributes
from tumorlab.reading.dicom import frame_count, read_whole
from tumorlab.reading.geometry import Turn, spacing_of

# The standard lets these be empty, and anonymisers drop them.
_MAY_BE_EMPTY = (
    *("PatientID", "PatientName", "PatientBirthDate", "PatientSex", "AccessionNumber"),
    *("StudyID", "StudyDate", "StudyTime", "ReferringPhysicianName"),
)
_SERIES_NUMBER = 9900


def write_seg(scan: Scan, slices: Sequence[np.ndarray], path: Path) -> None:
    frame_of_reference = highdicom.UID()
    sources = {file: _source(file, scan, frame_of_reference) for file in scan.files}
    first = sources[scan.name]
    shape = (first.Rows, first.Columns)
    frames = {
        file: np.zeros((frame_count(each), *shape), np.uint8) for file, each in sources.items()
    }
    for (file, frame), mask in zip(scan.places, as_stored(scan, slices), strict=True):
        directions = Attributes(sources[file], frame).directions()
        assert directions is not None
        Turn.upright(*directions).values(frames[file][frame])[:] = mask
    pixels = np.concatenate(list(frames.values()))
    try:
        with warnings.catch_warnings(action="ignore"):  # about the source's own tags
            _segmentation(list(sources.values()), pixels).save_as(path)
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(f"its tags do not suffice for a DICOM SEG ({error})") from error


def _source(file: Path, scan: Scan, frame_of_reference: str) -> Dataset:
    """With what a segmentation needs of it, and the file may lack."""
    with file.open("rb") as stream:
        dataset = read_whole(stream)
    assert scan.header.affines is not None
    needed = dict.fromkeys(_MAY_BE_EMPTY, "") | {
        "FrameOfReferenceUID": frame_of_reference,
        "SliceThickness": f"{spacing_of(scan.header.affines[0])[2]:.6g}",
    }
    for keyword, value in needed.items():
        if not dataset.get(keyword):
            setattr(dataset, keyword, value)
    if frames := dataset.get("PerFrameFunctionalGroupsSequence"):
        if not dataset.get("SharedFunctionalGroupsSequence"):
            dataset.SharedFunctionalGroupsSequence = [Dataset()]
        shared, own = dataset.SharedFunctionalGroupsSequence[0], frames[scan.places[0][1]]
        for group in ("PixelMeasuresSequence", "PlaneOrientationSequence"):
            if group in own:
                shared[group] = own[group]
    return dataset


def _segmentation(sources: list[Dataset], pixels: np.ndarray) -> highdicom.seg.Segmentation:
    lesion = highdicom.seg.SegmentDescription(
        segment_number=1,
        segment_label="Lesion",
        segmented_property_category=codes.SCT.MorphologicallyAbnormalStructure,
        segmented_property_type=codes.SCT.Lesion,
        algorithm_type="AUTOMATIC",
        algorithm_identification=highdicom.AlgorithmIdentificationSequence(
            "tumorlab", codes.DCM.ArtificialIntelligence, __version__
        ),
    )
    return highdicom.seg.Segmentation(
        sources,
        pixels,
        "BINARY",
        [lesion],
        series_instance_uid=highdicom.UID(),
        series_number=_SERIES_NUMBER,
        sop_instance_uid=highdicom.UID(),
        instance_number=1,
        manufacturer="tumorlab",
        manufacturer_model_name="tumorlab",
        software_versions=__version__,
        device_serial_number="none",
        series_description="tumorlab outline, for research only",
        omit_empty_frames=False,
    )
