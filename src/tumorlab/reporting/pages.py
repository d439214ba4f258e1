"""Self-contained HTML pages. Templates escape every value, so users' text stays text."""

import base64
import io
import re
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from PIL import Image

_TEMPLATES = Environment(
    loader=PackageLoader("tumorlab.reporting"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_CODE = re.compile(r"`[^`]+`|(?<!\S)--[a-z][a-z-]*")
_ESTIMATE = re.compile(r"−?\d[\d.]* \(−?\d[^()]*\)")


def _prose(text: str) -> Markup:
    """`Commands` and --options as code, and no line break within a figure and its interval."""
    safe = _CODE.sub(lambda found: f"<code>{found[0].strip('`')}</code>", str(escape(text)))
    return Markup(_ESTIMATE.sub(r'<span class="figure">\g<0></span>', safe))


_TEMPLATES.globals["prose"] = _prose


def render(template: str, **values: Any) -> str:
    return _TEMPLATES.get_template(template).render(**values)


def data_uri(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def thumbnail_uri(pixels: np.ndarray, side: int) -> str:
    image = Image.fromarray(pixels)
    image.thumbnail((side, side))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return data_uri(buffer.getvalue(), "jpeg")
