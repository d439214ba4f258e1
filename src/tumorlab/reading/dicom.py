"""DICOM images, with or without a preamble, classic or multi-frame."""

from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from tumorlab.reading import decoder
from tumorlab.reading.anatomy import PLANES, stack_axis, turn_upright
from tumorlab.reading.frames import Frame, Header, NotAnImage, Unreadable, check_size
from tumorlab.reading.identifiers import tagged_id

# What is known of a file without its pixels, as `Header.tags`.
_TAGS = (
    *("PatientID", "AccessionNumber", "StudyInstanceUID", "StudyDate"),
    *("IssuerOfPatientID", "PatientBirthDate"),
    *("SOPClassUID", "SOPInstanceUID", "SeriesNumber", "SeriesDescription", "ProtocolName"),
    *("Modality", "ImageType", "BurnedInAnnotation", "ContrastBolusAgent"),
    *("ScanningSequence", "RepetitionTime", "EchoTime", "InversionTime"),
)
# Where a multi-frame file keeps what a classic one has at its top level.
_FUNCTIONAL_GROUPS = {
    "ImagePositionPatient": "PlanePositionSequence",
    "ImageOrientationPatient": "PlaneOrientationSequence",
    "PixelSpacing": "PixelMeasuresSequence",
    "RescaleSlope": "PixelValueTransformationSequence",
}
_SYNTAX_OF_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_YEARS = {"Y": 1, "M": 1 / 12, "W": 7 / 365, "D": 1 / 365}
# Greater ages are rare enough to identify someone.
_OLDEST = 90


def inspect(stream: BinaryIO) -> Header:
    dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
    _check_image(dataset)
    count, plane = _count(dataset), _plane(dataset, 0)
    tags = {keyword: _text(dataset, keyword) for keyword in _TAGS} | {"plane": plane}
    series = _text(dataset, "SeriesInstanceUID")
    return Header(
        count,
        series=(series, tags["PatientID"], plane, _text(dataset, "EchoNumbers")) if series else (),
        order=(_depth(dataset, 0), _number(dataset, "InstanceNumber") or 0),
        tags=tags,
        patient=tagged_id(tags["PatientID"]),
    )


def decode(stream: BinaryIO, indices: Sequence[int]) -> Iterator[Frame]:
    dataset = pydicom.dcmread(stream, force=True)
    _check_image(dataset)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = map(bool, dataset.original_encoding)
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_OF_ENCODING[implicit, little]
    count = _count(dataset)
    in_order = sorted(range(count), key=lambda frame: _depth(dataset, frame))
    for frame in (in_order[index] for index in indices):
        values, aspect = _brightness(dataset, frame), _aspect(dataset, frame)
        if (directions := _directions(dataset, frame)) is not None:
            values, aspect = turn_upright(values, aspect, *directions)
        pixels = dataset.Rows * dataset.Columns * count
        instance = _text(dataset, "InstanceNumber")
        yield Frame(values, pixels, _details(dataset, frame), aspect, instance=instance)


def _check_image(dataset: Dataset) -> None:
    if "Rows" in dataset and "BitsAllocated" in dataset:
        return check_size(dataset.Columns, dataset.Rows, _count(dataset))
    kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
    if kind == uid.MediaStorageDirectoryStorage:
        raise NotAnImage("DICOMDIR indexes")
    # An image that ends before its size is stated must not pass for a report.
    if not kind or "Image Storage" in kind.name or "SOPInstanceUID" not in dataset:
        raise EOFError("the header ends early")
    raise NotAnImage("DICOM objects with no pixels")


def _brightness(dataset: Dataset, frame: int) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_private or syntax in uid.MPEGTransferSyntaxes:
        raise Unreadable(f"its encoding, {syntax.name}, is not supported; export it uncompressed")
    if syntax.is_compressed and syntax != uid.RLELossless:
        values = decoder.decode_apart(dataset, frame, _count(dataset))
    else:
        values = pixel_array(dataset, index=frame)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(values, dataset)[..., :3]
    if values.ndim == 3:
        return values
    values = apply_modality_lut(values, _holder(dataset, frame, "RescaleSlope"))
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        return float(values.max()) - values.astype(np.float64)
    return values


def _holder(dataset: Dataset, frame: int, keyword: str) -> Dataset:
    """The part of a file that states `keyword` for a frame."""
    per_frame = dataset.get("PerFrameFunctionalGroupsSequence") or []
    shared = dataset.get("SharedFunctionalGroupsSequence") or []
    own = [per_frame[frame]] if frame < len(per_frame) else []
    for group in (*own, *shared):
        for item in group.get(_FUNCTIONAL_GROUPS[keyword]) or []:
            if keyword in item:
                return item
    return dataset


def _vector(dataset: Dataset, frame: int, keyword: str, length: int) -> np.ndarray | None:
    value = _holder(dataset, frame, keyword).get(keyword)
    if not isinstance(value, MultiValue) or len(value) != length or "" in value:
        return None
    return np.array(value, float)


def _directions(dataset: Dataset, frame: int) -> np.ndarray | None:
    cosines = _vector(dataset, frame, "ImageOrientationPatient", 6)
    return cosines.reshape(2, 3) if cosines is not None and cosines.any() else None


def _plane(dataset: Dataset, frame: int) -> str:
    directions = _directions(dataset, frame)
    return "" if directions is None else PLANES[stack_axis(*directions)].name


def _depth(dataset: Dataset, frame: int) -> float:
    """How far along the stack a frame lies, in the direction in which slices are numbered."""
    directions = _directions(dataset, frame)
    position = _vector(dataset, frame, "ImagePositionPatient", 3)
    if directions is None or position is None:
        return 0.0
    normal = np.cross(*directions)
    return round(float(position @ normal * np.sign(normal[np.abs(normal).argmax()])), 2)


def _aspect(dataset: Dataset, frame: int) -> float:
    spacing: Any = _vector(dataset, frame, "PixelSpacing", 2)
    if spacing is None:
        spacing = dataset.get("PixelAspectRatio") or dataset.get("ImagerPixelSpacing") or (1, 1)
    return float(spacing[0] / spacing[1]) if min(spacing) > 0 else 1.0


def _details(dataset: Dataset, frame: int) -> dict[str, str | float]:
    details: dict[str, str | float | None] = {
        "format": "DICOM",
        "manufacturer": _text(dataset, "Manufacturer"),
        "scanner": _text(dataset, "ManufacturerModelName"),
        "field_strength": _number(dataset, "MagneticFieldStrength"),
        "age": _age(_text(dataset, "PatientAge")),
        "sex": _text(dataset, "PatientSex"),
        "plane": _plane(dataset, frame),
    }
    return {name: value for name, value in details.items() if value is not None and value != ""}


def _age(text: str) -> float | None:
    if not (text[:-1].isdecimal() and text[-1] in _YEARS):
        return None
    return float(min(int(int(text[:-1]) * _YEARS[text[-1]]), _OLDEST))


def _count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def _number(dataset: Dataset, keyword: str) -> float | None:
    """A tag that is merely informative must not cost the image when it is malformed."""
    try:
        return float(dataset.get(keyword, ""))
    except (TypeError, ValueError):
        return None


def _text(dataset: Dataset, keyword: str) -> str:
    value = dataset.get(keyword)
    parts = value if isinstance(value, MultiValue) else [] if value is None else [value]
    return "\\".join(map(str, parts)).strip()
