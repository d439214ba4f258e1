"""What a DICOM file says about one frame, wherever in the file it says so."""

from typing import Any

import numpy as np
from pydicom.datadict import tag_for_keyword
from pydicom.dataset import Dataset
from pydicom.multival import MultiValue

from tumorlab.reading.geometry import affine_of, normal_of

# Where a multi-frame file keeps what a classic one has at its top level.
_FUNCTIONAL_GROUPS = (
    *("PlanePositionSequence", "PlaneOrientationSequence", "PixelMeasuresSequence"),
    *("PixelValueTransformationSequence", "FrameContentSequence", "ContrastBolusUsageSequence"),
    *("MRImageFrameTypeSequence", "MREchoSequence", "MRDiffusionSequence", "MRModifierSequence"),
    *("MRTimingAndRelatedParametersSequence", "SegmentIdentificationSequence"),
)


class Attributes:
    def __init__(self, dataset: Dataset, frame: int = 0) -> None:
        own = (dataset.get("PerFrameFunctionalGroupsSequence") or [])[frame : frame + 1]
        groups = [*own, *(dataset.get("SharedFunctionalGroupsSequence") or [])]
        items = [
            i for group in groups for name in _FUNCTIONAL_GROUPS for i in group.get(name) or []
        ]
        self._dataset = dataset
        self._holders = {tag: item for item in (dataset, *reversed(items)) for tag in item.keys()}  # noqa: SIM118

    def holder(self, keyword: str) -> Dataset:
        return self._holders.get(tag_for_keyword(keyword), self._dataset)

    def text(self, *keywords: str) -> str:
        """The first of these that has a value, with backslashes between several."""
        for keyword in keywords:
            if text := _as_text(self._value(keyword)):
                return text
        return ""

    def private(self, creator: str, group: int, element: int) -> str:
        try:
            return _as_text(self._dataset.private_block(group, creator)[element].value)
        except KeyError, ValueError:
            return ""

    def number(self, *keywords: str) -> float | None:
        return as_number(self.text(*keywords))

    def vector(self, keyword: str, length: int) -> np.ndarray | None:
        numbers = [as_number(part) for part in self.text(keyword).split("\\")]
        return np.array(numbers, float) if len(numbers) == length and None not in numbers else None

    def directions(self) -> np.ndarray | None:
        """Those in which rows and columns run."""
        cosines = self.vector("ImageOrientationPatient", 6)
        if cosines is None or abs(cosines @ cosines - 2) + abs(cosines[:3] @ cosines[3:]) > 0.5:
            return None
        return cosines.reshape(2, 3)

    def spacing(self) -> np.ndarray | None:
        """Between rows, then between columns."""
        spacing = self.vector("PixelSpacing", 2)
        return spacing if spacing is not None and spacing.min() > 0 else None

    def thickness(self) -> float | None:
        return (
            abs(self.number("SpacingBetweenSlices") or self.number("SliceThickness") or 0) or None
        )

    def affine(self) -> np.ndarray | None:
        """Of the frame as it is stored. A length that the file does not state is 1."""
        directions, origin = self.directions(), self.vector("ImagePositionPatient", 3)
        if directions is None or origin is None:
            return None
        down, across = (1, 1) if (spacing := self.spacing()) is None else spacing
        through = normal_of(*directions) * (self.thickness() or 1)
        return affine_of(directions[0] * across, directions[1] * down, through, origin)

    def _value(self, keyword: str) -> Any:
        tag: Any = tag_for_keyword(keyword)
        return self._holders[tag][tag].value if tag in self._holders else None


def as_number(text: str) -> float | None:
    """A tag that is merely informative must not cost the image when it is malformed."""
    try:
        number = float(text)
    except ValueError:
        return None
    return number if np.isfinite(number) else None


def _as_text(value: Any) -> str:
    parts = value if isinstance(value, MultiValue | list) else [] if value is None else [value]
    return "\\".join(map(str, parts)).strip()
