"""A photo being painted. Every change goes to disk at once, as a mask that `teach` reads.

The page sends all that a mask is made of, so it can go on across a restart of the command.
"""

import base64
import hashlib
import io
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import PIL.Image
from rasterio.features import rasterize
from shapely.geometry import LineString

from canopy_spray.base.arrays import Mask
from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import replace_file
from canopy_spray.base.resizing import resize_labels
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, UNLABELLED
from canopy_spray.teaching.label_folder import Photo

BRUSHES = {"canopy": CANOPY, "background": BACKGROUND, "eraser": UNLABELLED}
_THINNEST_RADIUS_PX = 0.75  # reaches a pixel's centre wherever it is put


class StaleError(Exception):
    """The page has not seen what is on the disk."""


class Sheet:
    def __init__(self, folder: Path, photo: Photo) -> None:
        self.photo = photo
        # Strokes reach only the very photo that they were painted on, whatever it is called.
        self.id = digest(bytes(photo.path.resolve()), photo.path.read_bytes())
        self._path = photo.label_file or folder / "masks" / f"{photo.path.stem}.png"
        self.refusal = ""
        self._sent: dict[str, Any] = {"revision": None}
        if photo.label_file and not self._is_plain_mask():
            self.refusal = f"Its labels come from {self._path.name}. Change them in their own tool."

    def paint(self) -> dict[str, Any]:
        """What the page starts from: a mask as base64 PNG, the strokes on it, and its revision."""
        if self.refusal:
            return {"base": _encoded(self.photo.painted.mask), "strokes": [], "revision": ""}
        if (revision := digest(stored := self._on_disk())) != self._sent["revision"]:
            self._keep(mask := self._decoded(stored))
            self._sent = {
                "base": _encoded(mask) if stored else "",
                "strokes": [],
                "revision": revision,
            }
        return self._sent

    def save(self, base: str, strokes: list[Any], revision: str) -> str:
        """Gives the new revision. Undo is a save with one stroke fewer."""
        if self.refusal:
            raise InputError(self.refusal)
        mask, stored = self._decoded(base64.b64decode(base)), self._on_disk()
        is_known = revision == digest(stored)
        unexplained = mask if is_known else self._decoded(stored)
        for stroke in strokes:
            _draw(stroke, mask)
            # The reply to a save is lost if the command stops just then.
            is_known = is_known or np.array_equal(mask, unexplained)
        if not is_known:
            raise StaleError
        content = _png(mask)
        self._path.parent.mkdir(exist_ok=True)
        replace_file(self._path, content)
        self._keep(mask)
        self._sent = {"base": base, "strokes": strokes, "revision": digest(content)}
        return digest(content)

    def _keep(self, mask: Mask) -> None:
        painted = self.photo.painted
        small = resize_labels(mask, *painted.mask.shape[::-1])
        self.photo = replace(self.photo, painted=replace(painted, mask=small))

    def _on_disk(self) -> bytes:
        return self._path.read_bytes() if self._path.exists() else b""

    def _decoded(self, png: bytes) -> Mask:
        if not png:
            return np.full(self.photo.size[::-1], UNLABELLED, np.uint8)
        try:
            with PIL.Image.open(io.BytesIO(png), formats=["PNG"]) as picture:
                if picture.size == self.photo.size:
                    mask = np.array(picture.convert("L"))
                    if np.isin(mask, list(BRUSHES.values())).all():
                        return mask
        except (OSError, SyntaxError, PIL.Image.DecompressionBombError):
            pass
        raise InputError(
            f"{self._path.name} is not a mask of 0, 128 and 255 at its image's size. Start the "
            "command again."
        )

    def _is_plain_mask(self) -> bool:
        """Whether it can be written again with nothing lost."""
        painted = self.photo.painted.mask
        try:
            mask = self._decoded(self._on_disk())
        except InputError:
            return False
        return np.array_equal(resize_labels(mask, *painted.shape[::-1]), painted)


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:16]


def _draw(stroke: Any, mask: Mask) -> None:
    """Its width and points are in parts of the frame's width and height."""
    value, width = BRUSHES[stroke["brush"]], float(stroke["width"])
    points = np.array(stroke["points"], float)
    if not (points.shape[1:] == (2,) and (np.abs(points - 0.5) <= 1.5).all() and 0 < width <= 1):
        raise ValueError("a stroke lies outside its frame")
    path = LineString(np.vstack([points, points[-1]]) * mask.shape[::-1])
    shape = path.buffer(max(width * mask.shape[1] / 2, _THINNEST_RADIUS_PX))
    # OpenCV's lines come out a pixel or two wider than they are asked to be.
    rasterize([(shape, value)], out=mask)


def _png(mask: Mask) -> bytes:
    return cv2.imencode(".png", mask, [cv2.IMWRITE_PNG_COMPRESSION, 4])[1].tobytes()


def _encoded(mask: Mask) -> str:
    return base64.b64encode(_png(mask)).decode()
