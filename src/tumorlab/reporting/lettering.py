"""Users' words in pictures: in an installed font that has their letters, or by a stand-in."""

from collections.abc import Sequence
from functools import cache

from matplotlib import font_manager

_USUAL = "DejaVu Sans"


def font_for(text: str) -> font_manager.FontEntry | None:
    """The usual font if it has every letter, else the first installed one that does."""
    letters = {ord(letter) for letter in text if not letter.isspace()}
    return next((font for font in _fonts() if letters <= _letters_of(font.fname)), None)


def drawable(text: str) -> str:
    return "".join(letter if font_for(letter) else "?" for letter in text)


def class_captions(classes: Sequence[str]) -> list[str]:
    """A name that no font can draw becomes its place among the classes, as the tables list them."""
    return [name if font_for(name) else f"class {n}" for n, name in enumerate(classes, start=1)]


def families_for(texts: Sequence[str]) -> list[str]:
    fonts = filter(None, map(font_for, {*texts, *"".join(texts)}))
    return [_USUAL, *sorted({font.name for font in fonts} - {_USUAL})]


@cache
def _fonts() -> list[font_manager.FontEntry]:
    # The last resort has a box for every letter.
    real = [font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name]
    return sorted(
        real, key=lambda f: (f.name != _USUAL, f.style != "normal", f.weight != 400, f.fname)
    )


@cache
def _letters_of(file: str) -> frozenset[int]:
    try:
        return frozenset(font_manager.get_font(file).get_charmap())
    except OSError, RuntimeError:  # uninstalled since matplotlib listed it
        return frozenset()
