"""Sheets of slices: samples of each preprocessing step, and explanations."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from tumorlab.reading.pixels import Window, grey
from tumorlab.reporting.lettering import drawable, font_for

_TILE, _CAPTION, _HEADING, _GAP = 384, 52, 44, 8
_MOST_OPAQUE = 0.5


def write_sheet(
    path: Path, title: str, tiles: Sequence[tuple[np.ndarray, str]], columns: int = 4
) -> None:
    """Pictures in a grid, each over a caption of up to two lines."""
    rows = -(-len(tiles) // columns)
    size = (columns * (_TILE + _GAP), _HEADING + rows * (_TILE + _CAPTION))
    sheet = Image.new("RGB", size, "white")
    pen = ImageDraw.Draw(sheet)
    _write(pen, (2, 6), title, 24)
    for index, (pixels, caption) in enumerate(tiles):
        row, column = divmod(index, columns)
        x, y = column * (_TILE + _GAP), _HEADING + row * (_TILE + _CAPTION)
        picture = Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)
        sheet.paste(ImageOps.pad(picture.convert("RGB"), (_TILE, _TILE)), (x, y))
        _write(pen, (x + 2, y + _TILE + 3), caption, 18)
    path.parent.mkdir(parents=True, exist_ok=True)
    sheet.save(path, dpi=(300, 300), compress_level=2)


def _write(pen: ImageDraw.ImageDraw, place: tuple[int, int], text: str, size: int) -> None:
    text = drawable(text)
    font = font_for(text)
    face = ImageFont.truetype(font.fname, size) if font else ImageFont.load_default(size)
    pen.text(place, text, "black", face)


def with_heat(
    pixels: np.ndarray,
    heat: np.ndarray,
    mask: np.ndarray | None = None,
    outline: np.ndarray | None = None,
) -> np.ndarray:
    layer = overlay(heat, mask, outline)
    opacity = layer[..., 3:] / 255
    return (grey(pixels)[..., None] * (1 - opacity) + layer[..., :3] * opacity).astype(np.uint8)


def overlay(heat: np.ndarray, mask: np.ndarray | None, outline: np.ndarray | None) -> np.ndarray:
    """RGBA: the explanation, the edge of the user's mask in green, and the model's in blue."""
    levels = (heat * 255).astype(np.uint8)
    colours = cv2.applyColorMap(levels, cv2.COLORMAP_INFERNO)[..., ::-1]
    layer = np.dstack([colours, (levels * _MOST_OPAQUE).astype(np.uint8)])
    for marked, colour in ((mask, (0, 255, 0, 255)), (outline, (0, 200, 255, 255))):
        if marked is not None:
            edges, _ = cv2.findContours(
                marked.astype(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE
            )
            cv2.drawContours(layer, edges, -1, colour, 1 + max(heat.shape) // 600)
    return layer


def with_window(pixels: np.ndarray, window: Window) -> np.ndarray:
    coloured = cv2.cvtColor(grey(pixels), cv2.COLOR_GRAY2RGB)
    corners = (window.left, window.top), (window.right - 1, window.bottom - 1)
    return cv2.rectangle(coloured, *corners, (255, 160, 0), 1 + max(pixels.shape) // 250)
