"""Self-contained HTML pages. A template sits beside this file and extends page.html."""

from base64 import b64encode
from functools import cache
from pathlib import Path

import cv2
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from canopy_spray import __version__
from canopy_spray.arrays import Array


@cache
def _templates() -> Environment:
    return Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def render_page(template_name: str, **values: object) -> str:
    """Fill in a template. Every value is escaped, so users' text stays text."""
    page = _templates().get_template(template_name).render(version=__version__, **values)
    # A file name that is not valid Unicode must not stop the page from being saved.
    return page.encode(errors="replace").decode()


def data_uri(image: Array, kind: str = "jpeg") -> str:
    """A picture to put in `src`. Use `jpeg` for photos, `png` for drawings and transparency."""
    options = [cv2.IMWRITE_JPEG_QUALITY, 80] if kind == "jpeg" else []
    return encoded_uri(cv2.imencode(f".{kind}", image, options)[1].tobytes(), kind)


def encoded_uri(encoded: bytes, kind: str) -> str:
    """The same, for the bytes of an image file."""
    return f"data:image/{kind};base64,{b64encode(encoded).decode()}"
