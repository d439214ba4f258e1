"""DICOM images, with or without a preamble, classic or multi-frame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.pixels import apply_color_lut, apply_modality_lut, pixel_array

from tumorlab.reading import decoder
from tumorlab.reading.attributes import Attributes, as_number
from tumorlab.reading.frames import Frame, Header, NotAnImage, Unreadable, check_size
from tumorlab.reading.geometry import Turn, plane_of
from tumorlab.reading.identifiers import tagged_id

# What is known of an image without its pixels, as `Header.tags`.
_TAGS = (
    *("PatientID", "AccessionNumber", "StudyInstanceUID", "StudyDate", "FrameOfReferenceUID"),
    *("IssuerOfPatientID", "PatientBirthDate", "SOPClassUID", "SOPInstanceUID", "InstanceNumber"),
    *("SeriesInstanceUID", "SeriesNumber", "SeriesDescription", "ProtocolName", "Modality"),
    *("BurnedInAnnotation", "ContrastBolusAgentAdministered", "EchoNumbers", "RepetitionTime"),
    "FlipAngle",
)
# An enhanced file's names for the same.
_TAGS_OF_TWO_NAMES = {
    "ImageType": "FrameType",
    "EchoTime": "EffectiveEchoTime",
    "InversionTime": "InversionTimes",
    "TemporalPositionIdentifier": "TemporalPositionIndex",
}
_PRIVATE_B_VALUES = (
    ("SIEMENS MR HEADER", 0x19, 0x0C),
    ("GEMS_PARM_01", 0x43, 0x39),
    ("Philips Imaging DD 001", 0x2001, 0x03),
)
_GE_B_VALUE_OFFSET = 1e9
_OUTLINES = {uid.SegmentationStorage: "SEG", uid.RTStructureSetStorage: "RTSTRUCT"}
_SYNTAX_OF_ENCODING = {
    (True, True): uid.ImplicitVRLittleEndian,
    (False, True): uid.ExplicitVRLittleEndian,
    (False, False): uid.ExplicitVRBigEndian,
}
_YEARS = {"Y": 1, "M": 1 / 12, "W": 7 / 365, "D": 1 / 365}
# Greater ages are rare enough to identify someone.
_OLDEST = 90


def inspect(stream: BinaryIO) -> list[Header]:
    """A header for each frame, unless the frames have no positions by which to sort them."""
    dataset = pydicom.dcmread(stream, force=True, stop_before_pixels=True)
    if (kind := _OUTLINES.get(dataset.get("SOPClassUID"), dataset.get("Modality"))) in (
        _OUTLINES.values()
    ):
        tags = _tags(dataset, Attributes(dataset)) | {"Modality": kind} | _drawn_on(dataset)
        return [Header([0], tags=tags, patient=tagged_id(tags["PatientID"]))]
    _check_image(dataset)
    count, first = frame_count(dataset), _header(dataset, 0)
    if "PerFrameFunctionalGroupsSequence" not in dataset or first.affines is None:
        return [first if count == 1 else replace(first, frames=range(count), affines=None)]
    return [first, *(_header(dataset, frame) for frame in range(1, count))]


def decode(stream: BinaryIO, indices: Sequence[int]) -> Iterator[Frame]:
    dataset = read_whole(stream)
    _check_image(dataset)
    pixels = dataset.Rows * dataset.Columns * frame_count(dataset)
    for frame in indices:
        said = Attributes(dataset, frame)
        values, aspect = _brightness(dataset, said, frame), _aspect(said)
        if (directions := said.directions()) is not None:
            turn = Turn.upright(*directions)
            values, aspect = turn.values(values), 1 / aspect if turn.transpose else aspect
        yield Frame(values, pixels, _details(said), aspect, instance=said.text("InstanceNumber"))


def read_whole(stream: BinaryIO) -> Dataset:
    dataset = pydicom.dcmread(stream, force=True)
    if "TransferSyntaxUID" not in dataset.file_meta:
        implicit, little = map(bool, dataset.original_encoding)
        dataset.file_meta.TransferSyntaxUID = _SYNTAX_OF_ENCODING[implicit, little]
    return dataset


def frame_count(dataset: Dataset) -> int:
    return int(dataset.get("NumberOfFrames") or 1)


def stored_values(dataset: Dataset, frame: int) -> np.ndarray:
    syntax = dataset.file_meta.TransferSyntaxUID
    if syntax.is_private or syntax in uid.MPEGTransferSyntaxes:
        raise Unreadable(f"its encoding, {syntax.name}, is not supported; export it uncompressed")
    if syntax.is_compressed and syntax != uid.RLELossless:
        return decoder.decode_apart(dataset, frame, frame_count(dataset))
    return pixel_array(dataset, index=frame)


def _header(dataset: Dataset, frame: int) -> Header:
    said = Attributes(dataset, frame)
    tags, directions, affine = _tags(dataset, said), said.directions(), said.affine()
    shape = (dataset.Rows, dataset.Columns)
    if directions is not None:
        turn = Turn.upright(*directions)
        affine, shape = None if affine is None else turn.affine(affine, shape), turn.shape(shape)
    return Header(
        [frame],
        shape,
        None if affine is None else affine[None],
        # A mosaic's position is that of no pixel in it.
        to_scale=said.spacing() is not None and "MOSAIC" not in tags["ImageType"],
        plane="" if directions is None else plane_of(*directions).name,
        shares_file=frame_count(dataset) > 1,
        tags=tags,
        patient=tagged_id(tags["PatientID"]),
    )


def _tags(dataset: Dataset, said: Attributes) -> dict[str, str]:
    tags = {keyword: said.text(keyword) for keyword in _TAGS}
    tags |= {name: said.text(other, name) for name, other in _TAGS_OF_TWO_NAMES.items()}
    if component := said.text("ComplexImageComponent"):
        tags["ImageType"] += f"\\{component}"
    enhanced = {"SPIN": "SE", "GRADIENT": "GR"}.get(said.text("EchoPulseSequence"), "")
    if said.text("EchoPlanarPulseSequence") == "YES":
        enhanced = "EP"
    agents = [
        item.get("CodeMeaning", "?") for item in dataset.get("ContrastBolusAgentSequence", [])
    ]
    return tags | {
        "ScanningSequence": said.text("ScanningSequence") or enhanced,
        "ContrastBolusAgent": said.text("ContrastBolusAgent") or " ".join(agents),
        "DiffusionBValue": _b_value(said),
        "SliceThickness": str(said.number("SliceThickness") or said.thickness() or ""),
    }


def _b_value(said: Attributes) -> str:
    stated = [said.text("DiffusionBValue"), *(said.private(*place) for place in _PRIVATE_B_VALUES)]
    for text in stated:
        if (value := as_number(text.partition("\\")[0])) is not None:
            return f"{value % _GE_B_VALUE_OFFSET:.0f}"
    return ""


def _drawn_on(dataset: Dataset) -> dict[str, str]:
    """The series and the frames of reference that an outline names."""
    series = list(dataset.get("ReferencedSeriesSequence", []))
    frames = [dataset, *dataset.get("ReferencedFrameOfReferenceSequence", [])]
    for frame in frames:
        for study in frame.get("RTReferencedStudySequence", []):
            series += study.get("RTReferencedSeriesSequence", [])
    return {
        "DrawnOnSeries": " ".join(each.get("SeriesInstanceUID") or "" for each in series),
        "DrawnInFrames": " ".join(each.get("FrameOfReferenceUID") or "" for each in frames),
    }


def _check_image(dataset: Dataset) -> None:
    if "Rows" in dataset and "BitsAllocated" in dataset:
        return check_size(dataset.Columns, dataset.Rows, frame_count(dataset))
    kind = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
    if kind == uid.MediaStorageDirectoryStorage:
        raise NotAnImage("DICOMDIR indexes")
    # An image that ends before its size is stated must not pass for a report.
    if not kind or "Image Storage" in kind.name or "SOPInstanceUID" not in dataset:
        raise EOFError("the header ends early")
    raise NotAnImage("DICOM objects with no pixels")


def _brightness(dataset: Dataset, said: Attributes, frame: int) -> np.ndarray:
    values = stored_values(dataset, frame)
    if dataset.PhotometricInterpretation == "PALETTE COLOR":
        return apply_color_lut(values, dataset)[..., :3]
    if values.ndim == 3:
        return values
    padding = _padding(values, said)
    values = apply_modality_lut(values, said.holder("RescaleSlope"))
    if dataset.PhotometricInterpretation == "MONOCHROME1":
        values = float(values.max()) - values.astype(np.float64)
    if padding.any() and not padding.all():
        # As dark as air, which is 0 in an image of magnitudes. Padding of 0 stays as it is.
        darkest = values[~padding].min()
        is_inverted = dataset.PhotometricInterpretation == "MONOCHROME1"
        values = np.where(padding, darkest if is_inverted else min(darkest, 0), values)
    return values


def _padding(stored: np.ndarray, said: Attributes) -> np.ndarray:
    """The pixels that only fill the picture's corners."""
    ends = [said.number("PixelPaddingValue"), said.number("PixelPaddingRangeLimit")]
    if ends[0] is None:
        return np.zeros(1, bool)
    # Writers often state a negative value as unsigned.
    limits = np.array([end for end in ends if end is not None], np.int64).astype(stored.dtype)
    return (limits.min() <= stored) & (stored <= limits.max())


def _aspect(said: Attributes) -> float:
    for keyword in ("PixelSpacing", "PixelAspectRatio", "ImagerPixelSpacing"):
        if (spacing := said.vector(keyword, 2)) is not None:
            return float(spacing[0] / spacing[1]) if spacing.min() > 0 else 1.0
    return 1.0


def _details(said: Attributes) -> dict[str, str | float]:
    directions = said.directions()
    details: dict[str, Any] = {
        "format": "DICOM",
        "manufacturer": said.text("Manufacturer"),
        "scanner": said.text("ManufacturerModelName"),
        "field_strength": said.number("MagneticFieldStrength"),
        "age": _age(said.text("PatientAge")),
        "sex": said.text("PatientSex"),
        "plane": "" if directions is None else plane_of(*directions).name,
    }
    return {name: value for name, value in details.items() if value is not None and value != ""}


def _age(text: str) -> float | None:
    if not (text[:-1].isdecimal() and text[-1] in _YEARS):
        return None
    return float(min(int(int(text[:-1]) * _YEARS[text[-1]]), _OLDEST))
