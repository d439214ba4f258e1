"""Slices, and the scans that hold them."""

import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, Self

import numpy as np

from tumorlab.common.errors import InputError
from tumorlab.reading.formats import explaining_failure, format_of
from tumorlab.reading.frames import Frame, Header, NotAnImage, Unreadable
from tumorlab.reading.geometry import normal_of, resized, spacing_of
from tumorlab.reading.pixels import final_mask, final_pixels, square_size
from tumorlab.reading.sequences import sequence_in_path, sequence_in_tags, with_part
from tumorlab.reading.stacking import Image, Stack, stack_images

_GAP = 1.5  # times the least step
_FAR_APART = 3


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
class Gap:
    after: int
    millimetres: float

    def __str__(self) -> str:
        return f"{self.millimetres:.3g} mm between slices {self.after} and {self.after + 1}"


@dataclass(frozen=True)
class Scan:
    """One 2-D image or one volume. `name` is its first file, and `part` tells it from other
    volumes of its file or series. `places` has each slice's file and frame."""

    name: Path
    part: str
    places: tuple[tuple[Path, int], ...] = field(compare=False, repr=False)
    header: Header = field(compare=False, repr=False)  # the first image's, with all the affines
    content: bytes | None = field(default=None, compare=False, repr=False)  # in place of files

    @classmethod
    def of(cls, stack: Stack) -> Self:
        first = stack.images[0]
        header = first.header
        if not (stack.located and header.to_scale):
            header = replace(header, affines=None)
        elif len(stack.images) > 1:
            header = replace(header, affines=_with_true_step(stack.images))
        if any(image.tags.get("BurnedInAnnotation", "").upper() == "YES" for image in stack.images):
            header = replace(header, tags=header.tags | {"BurnedInAnnotation": "YES"})
        places = tuple((path, frame) for path, own in stack.images for frame in own.frames)
        return cls(first.path, stack.part, places, header)

    @property
    def count(self) -> int:
        return len(self.places)

    @cached_property
    def files(self) -> tuple[Path, ...]:
        return tuple(dict.fromkeys(path for path, _ in self.places))

    @property
    def patient(self) -> str:
        return self.header.patient

    @property
    def title(self) -> str:
        """Its first file, or `dixon.dcm#water`."""
        return f"{self.name}#{self.part}" if self.part and self._shares_files else str(self.name)

    @cached_property
    def sequence(self) -> str:
        """As far as the tags or, without any, the path tell it."""
        if self.header.tags:
            return with_part(sequence_in_tags(self.header.tags), self.part)
        named = "" if self.content else sequence_in_path(self.name, is_volume=self.count > 1)
        return with_part("", self.part) if self.part else named

    @cached_property
    def gaps(self) -> list[Gap]:
        """Where slices are missing."""
        if (affines := self.header.affines) is None:
            return []
        steps = _steps(affines)
        wide = np.flatnonzero(steps > _GAP * spacing_of(affines[0])[2])
        return [Gap(int(index) + 1, float(steps[index])) for index in wide]

    @property
    def stacking(self) -> tuple[object, ...]:
        """Equal for scans in which a slice's number means the same place, to the millimetre."""
        if (affines := self.header.affines) is None:
            return self.header.plane, self.count
        depths = affines[[0, -1], :3, 3] @ normal_of(*affines[0, :3, :2].T)
        return self.header.plane, self.count, *np.rint(depths).tolist()

    def grids(self) -> list[tuple[tuple[int, int], np.ndarray]] | None:
        """The (height, width) and the affine that each slice has once it is read."""
        if (affines := self.header.affines) is None:
            return None
        across, down, _ = spacing_of(affines[0])
        shape = square_size(self.header.shape, down / across)[::-1]
        return [(shape, affine) for affine in resized(affines, self.header.shape, shape)]

    def slice_path(self, number: int | None) -> str:
        """A slice's own file, or `volume.nii.gz#12`."""
        if number is None or self.count == 1:
            return self.title
        return f"{self.title}#{number}" if self._shares_files else str(self.places[number - 1][0])

    def read(self, numbers: Sequence[int] | None = None) -> list[Slice]:
        """The slices with these numbers, or all. One error names every file that fails."""
        slices = []
        for number, frame, size in self._frames(numbers):
            try:
                pixels = final_pixels(frame.values, frame.aspect)
            except Unreadable as problem:
                raise InputError(self._about(self.places[number - 1][0], problem)) from None
            slices.append(
                Slice(
                    pixels,
                    number if self.count > 1 else None,
                    frame.instance,
                    frame.label,
                    None if frame.mask is None else final_mask(frame.mask, frame.aspect),
                    frame.details | {"bytes_per_pixel": size / frame.stored_pixels},
                )
            )
        return slices

    def frames(self) -> Iterator[Frame]:
        """Every slice with its values as the file means them, and pixels that may be oblong."""
        return (frame for _, frame, _ in self._frames(None))

    @property
    def _shares_files(self) -> bool:
        header = self.header
        return header.shares_file or bool(header.part) or len(header.frames) > 1

    def _frames(self, numbers: Sequence[int] | None) -> Iterator[tuple[int, Frame, int]]:
        """Each frame with its number, and with its file's size."""
        wanted = range(1, self.count + 1) if numbers is None else numbers
        for number in wanted:
            if not 1 <= number <= self.count:
                raise InputError(
                    f"{self.name}: there is no slice {number}; choose from 1 to {self.count}"
                )
        problems = []
        for path, run in groupby(wanted, key=lambda number: self.places[number - 1][0]):
            own = list(run)
            try:
                with explaining_failure(), self._open(path) as stream:
                    size = stream.seek(0, io.SEEK_END)
                    stream.seek(0)
                    frames = format_of(stream).decode(stream, [self.places[n - 1][1] for n in own])
                    for number, frame in zip(own, frames, strict=True):
                        yield number, frame, size
            except (Unreadable, NotAnImage) as problem:
                problems.append(self._about(path, problem))
        if problems:
            raise InputError("\n  ".join(problems))

    def _open(self, path: Path) -> BinaryIO:
        return path.open("rb") if self.content is None else io.BytesIO(self.content)

    def _about(self, path: Path, problem: Exception) -> str:
        return f"{path if self.content is None else 'The file cannot be read'}: {problem}"


def scans_in_bytes(content: bytes) -> list[Scan]:
    """The volumes or the image of a file that is held in memory."""
    try:
        with explaining_failure():
            stream = io.BytesIO(content)
            headers = format_of(stream).inspect(stream)
    except NotAnImage:
        raise InputError("The file cannot be read: it holds no pixels; send an image") from None
    except Unreadable as problem:
        raise InputError(f"The file cannot be read: {problem}") from None
    images = [Image(Path(), header) for header in headers if not header.is_outline]
    scans = [replace(Scan.of(stack), content=content) for stack in stack_images(images, Counter())]
    if not scans:
        raise InputError("The file is a localiser or an outline; send a scan")
    return scans


def _steps(affines: np.ndarray) -> np.ndarray:
    return np.diff(affines[:, :3, 3] @ normal_of(*affines[0, :3, :2].T))


def _with_true_step(images: list[Image]) -> np.ndarray:
    """The step comes from the positions: tags on thickness leave out the space between slices."""
    affines = np.array([image.affine for image in images])
    step = _steps(affines).min()
    # Slices that were all picked far apart have no usual step, but they have a thickness.
    thickness = float(images[0].tags["SliceThickness"] or np.inf)
    step = thickness if step > _FAR_APART * thickness else step
    affines[:, :3, 2] = normal_of(*affines[0, :3, :2].T) * step
    return affines
