"""Slices, and the scans that hold them."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import reduce
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tumorlab.common.errors import InputError
from tumorlab.reading.formats import explaining_failure, format_of
from tumorlab.reading.frames import Frame, Header, NotAnImage, Unreadable
from tumorlab.reading.pixels import final_mask, final_pixels
from tumorlab.reading.sequences import sequence_in_path, sequence_in_tags


@dataclass(frozen=True)
class Slice:
    """`pixels` is uint8 (height, width), or (height, width, 3) when truly coloured.

    `number` counts from 1 in anatomical order, and is None for a lone image. `instance`, `label`
    and `mask` are the file's own, if it has them. `details` never identify anyone.
    """

    pixels: np.ndarray
    number: int | None
    instance: str
    label: str
    mask: np.ndarray | None
    details: dict[str, str | float]


@dataclass(frozen=True)
class Scan:
    """One 2-D image, one volume file, or a DICOM series with its files in anatomical order."""

    name: Path
    files: tuple[Path, ...]
    count: int
    header: Header = field(compare=False, repr=False)  # of the first file

    @property
    def patient(self) -> str:
        return self.header.patient

    @property
    def sequence(self) -> str:
        """As far as the tags or, without any, the path tell it."""
        if self.header.tags:
            return sequence_in_tags(self.header.tags)
        return sequence_in_path(self.name, is_volume=self.count > 1)

    def slice_path(self, number: int | None) -> str:
        """A slice's own file, or `volume.nii.gz#12`."""
        if number is None or self.count == 1:
            return str(self.name)
        return str(self.files[number - 1]) if len(self.files) > 1 else f"{self.name}#{number}"

    def read(self, numbers: Sequence[int] | None = None) -> list[Slice]:
        """The slices with these numbers, or all. One error names every file that fails."""
        return self._read(numbers, as_masks=False)

    def read_masks(self) -> list[np.ndarray]:
        """Each slice as a bool (height, width) array, true where it is not background."""
        return [piece.mask for piece in self._read(None, as_masks=True) if piece.mask is not None]

    def _read(self, numbers: Sequence[int] | None, as_masks: bool) -> list[Slice]:
        slices: list[Slice] = []
        problems = []
        for path, indices, wanted in self._requests(numbers):
            try:
                with explaining_failure(), path.open("rb") as stream:
                    slices += _slices(stream, indices, wanted, as_masks)
            except (Unreadable, NotAnImage) as problem:
                problems.append(f"{path}: {problem}")
        if problems:
            raise InputError("\n  ".join(problems))
        return slices

    def _requests(
        self, numbers: Sequence[int] | None
    ) -> list[tuple[Path, list[int], Sequence[int | None]]]:
        """Each file to open, the frames to take from it, and the numbers that they get."""
        wanted = range(1, self.count + 1) if numbers is None else numbers
        for number in wanted:
            if not 1 <= number <= self.count:
                raise InputError(
                    f"{self.name}: there is no slice {number}; choose from 1 to {self.count}"
                )
        if len(self.files) > 1:
            return [(self.files[number - 1], [0], [number]) for number in wanted]
        return [(self.name, [number - 1 for number in wanted], _numbering(wanted, self.count))]


def read_bytes(content: bytes) -> tuple[list[Slice], str]:
    """Every slice of a file that is held in memory, and its sequence if its tags tell it."""
    try:
        with explaining_failure():
            stream = io.BytesIO(content)
            header = format_of(stream).inspect(stream)
            numbers = _numbering(range(1, header.count + 1), header.count)
            slices = _slices(io.BytesIO(content), range(header.count), numbers, as_masks=False)
            return list(slices), sequence_in_tags(header.tags) if header.tags else ""
    except NotAnImage:
        raise InputError("The file cannot be read: it holds no pixels; send an image") from None
    except Unreadable as problem:
        raise InputError(f"The file cannot be read: {problem}") from None


def _numbering(numbers: Sequence[int], count: int) -> list[int | None]:
    return [number if count > 1 else None for number in numbers]


def _slices(
    stream: BinaryIO, indices: Sequence[int], numbers: Sequence[int | None], as_masks: bool
) -> Iterator[Slice]:
    size = stream.seek(0, io.SEEK_END)
    stream.seek(0)
    for frame, number in zip(format_of(stream).decode(stream, indices), numbers, strict=True):
        mask = _marked(frame) if as_masks and frame.mask is None else frame.mask
        yield Slice(
            final_pixels(frame.values, frame.aspect),
            number,
            frame.instance,
            frame.label,
            None if mask is None else final_mask(mask, frame.aspect),
            frame.details | {"bytes_per_pixel": size / frame.stored_pixels},
        )


def _marked(frame: Frame) -> np.ndarray:
    values = reduce(np.maximum, np.moveaxis(np.atleast_3d(frame.values), 2, 0))
    # Lossy compression scatters small values around a mask's edge.
    return values > (values.max() / 2 if frame.details["format"] in ("JPEG", "WEBP") else 0)
