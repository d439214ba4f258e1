"""A picture of a scan as it was read, from which to choose slices."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo

from tumorlab.common.errors import InputError
from tumorlab.common.files import replacing
from tumorlab.reading import Scan, Slice, find_volumes, pixel_hash

_RECEIPT = "tumorlab preview"
_TILE_SIDE = 256
_MONTAGE_SIDE = 6400
_CAPTION_HEIGHT = 20


def write_preview(path: Path, out: Path) -> int:
    """Write a lone slice, or a numbered montage of a volume or series. Returns the slices shown."""
    if out.suffix.lower() != ".png" or out.is_dir():
        raise InputError(f"{out}: a preview is a PNG file; give a name that ends in .png")
    scans = find_volumes(path)
    if scans[0].header.is_outline:
        raise InputError(f"{path} is an outline; name the image that it was drawn on")
    if out.resolve() in {file.resolve() for scan in scans for file in scan.files}:
        raise InputError(f"{out} is the image itself; give the preview another name")
    if out.resolve().is_relative_to(path.resolve()):
        raise InputError(f"{out} is inside the series' folder; write the preview elsewhere")
    slices = [(_caption(scan, piece), piece) for scan in scans for piece in scan.read()]
    picture = _montage(slices) if len(slices) > 1 else Image.fromarray(slices[0][1].pixels)
    notes = PngInfo()
    notes.add_text(_RECEIPT, pixel_hash(np.asarray(picture)))
    if out.exists() and not _is_preview(out, picture):
        raise InputError(f"{out} was edited, or is no preview; give the preview another name")
    try:
        with replacing(out) as draft:
            picture.save(draft, "PNG", pnginfo=notes)
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; write the preview elsewhere") from error
    return len(slices)


def _is_preview(file: Path, new: Image.Image) -> bool:
    """A preview carries its own receipt. Nothing is lost by replacing a picture with itself."""
    try:
        with Image.open(file) as old:
            pixels = pixel_hash(np.asarray(old))
            return pixels in (old.info.get(_RECEIPT), pixel_hash(np.asarray(new)))
    except OSError:
        return False


def _caption(scan: Scan, piece: Slice) -> str:
    caption = f"{scan.part} {piece.number or 1}".strip()
    gap = next((gap for gap in scan.gaps if gap.after + 1 == piece.number), None)
    return f"{caption} (after {gap.millimetres:.3g} mm)" if gap else caption


def _montage(slices: Sequence[tuple[str, Slice]]) -> Image.Image:
    columns = math.ceil(math.sqrt(len(slices)))
    side = min(_TILE_SIDE, _MONTAGE_SIDE // columns)
    cell_height = side + _CAPTION_HEIGHT
    sheet = Image.new("RGB", (columns * side, math.ceil(len(slices) / columns) * cell_height))
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(_CAPTION_HEIGHT - 4)
    for place, (caption, piece) in enumerate(slices):
        left, top = place % columns * side, place // columns * cell_height
        tile = ImageOps.pad(Image.fromarray(piece.pixels), (side, side))
        sheet.paste(tile, (left, top + _CAPTION_HEIGHT))
        draw.text((left + side // 2, top + 2), caption, "yellow", font, anchor="ma")
    return sheet
