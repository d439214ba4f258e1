"""A whole scan as one block of voxels, with one contrast, that can be sampled on any grid."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from tumorlab.common.errors import InputError
from tumorlab.reading.geometry import PLANES, affine_of, normal_of, plane_of, spacing_of
from tumorlab.reading.pixels import check_mask_size, pixel_hash, square_size
from tumorlab.reading.scans import Scan

# The usual grey of tissue is 101, twice its signal is 175, and nothing saturates.
_GAIN = 0.42
TISSUE = 48
# In millimetres, for a file that does not say.
_NOMINAL_SIDE, _NOMINAL_STEP, _NOMINAL_DEPTH = 240, 5, 160
_PORTRAIT_DEPTH = 8
_FILLED_SHARE = 0.1
_TEXTURED = 0.05


class Lattice(NamedTuple):
    """`affine` takes (column, row, slice, 1) to millimetres; `shape` is (slices, rows, columns)."""

    shape: tuple[int, ...]
    affine: np.ndarray


@dataclass(frozen=True, eq=False)
class Volume:
    """uint8 (slices, rows, columns), and each slice's affine. Unless `located`, those are made up,
    and give no size. `details` are its file's, and `patterns` tell its slices by texture.
    """

    values: np.ndarray
    affines: np.ndarray
    located: bool
    details: dict[str, str | float] = field(default_factory=dict)
    patterns: frozenset[str] = frozenset()

    @classmethod
    def on(cls, lattice: Lattice, values: np.ndarray, *, located: bool = True) -> Self:
        affines = np.tile(lattice.affine, (len(values), 1, 1))
        affines[:, :, 3] += np.outer(np.arange(len(values)), lattice.affine[:, 2])
        return cls(values, affines, located)

    @cached_property
    def image(self) -> str:
        return pixel_hash(self.values)

    @property
    def plane(self) -> str:
        return plane_of(*self.affines[0, :3, :2].T).name

    @cached_property
    def places(self) -> np.ndarray:
        """Each slice's place in `lattice`, which has no gaps."""
        depths = self.affines[:, :3, 3] @ normal_of(*self.affines[0, :3, :2].T)
        if len(depths) == 1:
            return np.zeros(1, int)
        steps = np.rint(np.diff(depths) / np.median(np.diff(depths))).clip(1)
        return np.r_[0, np.cumsum(steps)].astype(int)

    @cached_property
    def lattice(self) -> Lattice:
        affine, last = self.affines[0].copy(), int(self.places[-1])
        if last:
            affine[:, 2] = (self.affines[-1, :, 3] - affine[:, 3]) / last
        return Lattice((last + 1, *self.values.shape[1:]), affine)

    def marked(self, masks: list[np.ndarray]) -> Self:
        """The same voxels, 255 within these masks of the slices."""
        check_mask_size(masks[0], self.values[0])
        return replace(self, values=np.stack(masks) * np.uint8(255))

    def sampled(self, lattice: Lattice) -> np.ndarray:
        """uint8, and 0 outside. Voxels that are finer than the lattice are averaged."""
        import SimpleITK

        own = self.lattice
        nearest = np.abs(np.arange(own.shape[0])[:, None] - self.places).argmin(axis=1)
        to_own = np.linalg.inv(own.affine) @ lattice.affine
        bins = np.rint(np.abs(to_own[:3, :3]).max(axis=1)).clip(1, own.shape[::-1])
        image = SimpleITK.GetImageFromArray(self.values[nearest])
        image = SimpleITK.BinShrink(image, bins.astype(int).tolist())
        moved = SimpleITK.AffineTransform(to_own[:3, :3].ravel().tolist(), to_own[:3, 3].tolist())
        size, kind = [int(side) for side in lattice.shape[::-1]], SimpleITK.sitkFloat32
        sampled = SimpleITK.Resample(image, size, moved, SimpleITK.sitkLinear, outputPixelType=kind)
        return np.rint(SimpleITK.GetArrayViewFromImage(sampled)).astype(np.uint8)

    def on_slices_of(self, other: Volume) -> np.ndarray:
        if self.values.shape == other.values.shape and np.array_equal(self.affines, other.affines):
            return self.values
        if not self.values.any():
            return np.zeros_like(other.values)
        return self.sampled(other.lattice)[other.places]

    def portrait(self) -> np.ndarray:
        """A picture from the middle of the tissue, much the same at any slice thickness."""
        across, down, step = spacing_of(self.lattice.affine)
        tissue = (self.values[:, ::4, ::4] > TISSUE).sum(axis=(1, 2)) + 1e-6
        distances = np.abs(self.places - np.average(self.places, weights=tissue)) * step
        weights = np.maximum(0, 1 - distances / max(_PORTRAIT_DEPTH, distances.min() + step))
        near = weights > 0
        picture = np.average(self.values[near], 0, weights[near]).round().astype(np.uint8)
        return cv2.resize(picture, square_size(picture.shape, down / across))


def read_volume(scan: Scan) -> Volume:
    slices = []
    for frame in scan.frames():
        values = frame.values.astype(np.float32)
        slices.append(values if values.ndim == 2 else values.mean(axis=2))
    if len({each.shape for each in slices}) > 1:
        raise InputError(f"{scan.name}: its slices differ in size, so they make no whole scan.")
    rising = (each[::2, 1::2] > each[::2, :-1:2] for each in slices)
    patterns = frozenset(pixel_hash(each) for each in rising if each.sum() > _TEXTURED * each.size)
    values = _as_grey(np.stack(slices))
    if scan.header.affines is None:
        lattice = _nominal(values.shape, frame.aspect, scan.header.plane)
        volume = Volume.on(lattice, values, located=False)
    else:
        volume = Volume(values, scan.header.affines, located=True)
    return replace(volume, details=frame.details, patterns=patterns)


def _as_grey(values: np.ndarray) -> np.ndarray:
    """By the signal of ordinary tissue, which a bright lesion hardly moves. The result depends on
    no bit depth, slope or intercept."""
    finite = np.isfinite(values)
    if not finite.all():
        values[~finite] = values[finite].min() if finite.any() else 0
    sample = values[:, ::3, ::3]
    air, corner = np.quantile(sample, 0.001, method="lower"), values[0, 0, 0]
    if corner > air and (sample == corner).mean() > _FILLED_SHARE:
        values[values == corner] = air  # as after scaling a stripped brain to a mean of 0
    signal = sample[sample > air] - air
    if not signal.size:
        return np.zeros(values.shape, np.uint8)
    tissue = signal[signal >= min(signal.mean(), signal.max())].mean()
    for _ in range(3):
        tissue = np.median(signal[signal > 0.4 * tissue])
    values -= air
    values *= _GAIN / tissue
    np.tanh(values.clip(0, out=values), out=values)
    values *= 255
    return np.rint(values, out=values).astype(np.uint8)


def _nominal(shape: tuple[int, ...], aspect: float, plane: str) -> Lattice:
    """Centred, so that the sequences of one visit fall on each other."""
    count, rows, columns = shape
    pixel = _NOMINAL_SIDE / max(columns, rows * aspect)
    across, down, through = plane_axes(plane or "axial")
    step = min(_NOMINAL_STEP, _NOMINAL_DEPTH / count)
    affine = affine_of(across * pixel, down * pixel * aspect, through * step, np.zeros(3))
    affine[:3, 3] = -affine[:3, :3] @ (np.array(shape[::-1]) - 1) / 2
    return Lattice(shape, affine)


def plane_axes(name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The directions across, down and through the slices of a plane."""
    through, plane = next(each for each in enumerate(PLANES) if each[1].name == name)
    axes = np.eye(3)
    return axes[plane.across], axes[plane.down] * plane.downward, axes[through]
