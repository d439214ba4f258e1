"""Each model's colour, the same in MLflow and in every figure."""

import zlib

from tumorlab.results.about import CLINICAL, About
from tumorlab.results.result import EXTERNAL

_OF_MODELS = {
    "dinov2": "#0072b2",
    "orbital-cnn": "#d55e00",
    "brain-cnn": "#cc79a7",
    "vgg16": "#e69f00",
    "resnet50": "#009e73",
    "inception-v3": "#56b4e9",
    CLINICAL: "#555555",
}
_OTHERS = (
    "#882255", "#117733", "#999933", "#aa4499", "#44aa99", "#cc6677", "#661100", "#8c510a",
    "#7b3294", "#b2182b",
)  # fmt: skip


def colours_of(results: list[About]) -> list[str]:
    """Distinct, as far as the palette goes. A model keeps its colour on the held-out patients."""
    chosen: dict[str, str] = {}
    names = [
        about.name.removesuffix(EXTERNAL) if about.held_out else about.name for about in results
    ]
    for name in names:
        chosen.setdefault(name, colour_of(name, set(chosen.values())))
    return [chosen[name] for name in names]


def colour_of(name: str, taken: set[str]) -> str:
    start = zlib.crc32(name.encode()) % len(_OTHERS)
    offers = [*_OTHERS[start:], *_OTHERS[:start]]
    return _OF_MODELS.get(name) or next((each for each in offers if each not in taken), offers[0])
