"""Small drawn heads, each with a texture of its own, and ways to copy them."""

import io

import cv2
import numpy as np
from PIL import Image

from tumorlab.auditing.audit import audit_cohort
from tumorlab.inputs.filters import apply_filters
from tumorlab.settings.schema import DataSettings


def head(seed, side=160):
    """All heads have the same bright skull, so only their texture tells them apart."""
    rng = np.random.default_rng(seed)
    texture = sum(
        cv2.resize(rng.normal(size=(cells, cells)), (side, side), interpolation=cv2.INTER_CUBIC)
        for cells in (8, 24)
    )
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    radius = np.hypot(x / 0.75, y / 0.9)
    pixels = np.select([radius < 0.9, radius < 1], [110 + 22 * texture, 220])
    return pixels.clip(0, 255).astype(np.uint8)


def recompressed(pixels):
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, "JPEG", quality=40)
    return np.asarray(Image.open(buffer))


def filtered(name):
    return lambda pixels: apply_filters(pixels, name)


WHOLE_COPIES = {
    "halved": lambda pixels: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "stretched": lambda pixels: cv2.resize(pixels, (300, 220)),
    "recompressed": recompressed,
    "mirrored": lambda pixels: pixels[:, ::-1].copy(),
    "turned": lambda pixels: np.rot90(pixels).copy(),
    "turned and mirrored": lambda pixels: np.rot90(pixels, 3)[::-1].copy(),
    "darkened": filtered("brightness 0.5"),
    "coloured": lambda pixels: np.dstack([pixels, pixels, pixels // 2]),
}
COPIES = WHOLE_COPIES | {
    "cropped": lambda pixels: pixels[12:-12, 12:-12],
    "cropped and turned": lambda pixels: np.rot90(pixels[14:-6, 4:-10]).copy(),
    "blurred": filtered("gaussian_blur 2"),
    "median": filtered("median 2"),
    "sharpened": filtered("unsharp_mask 2"),
    "flattened": filtered("contrast 0.5"),
}


def audited(folder, images, **options):
    """Save images under their relative paths, and audit the folder."""
    for path, pixels in images.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / path)
    return audit_source(folder, **options)


def audit_source(source, **options):
    settings = DataSettings(
        source=str(source),
        positive=None,
        sequences=None,
        slices=None,
        max_groups=None,
        control="none",
    )
    return audit_cohort(source, settings, **options)
