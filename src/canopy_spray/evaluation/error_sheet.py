"""A contact sheet of where methods go wrong."""

from collections.abc import Sequence

import cv2
import numpy as np

from canopy_spray.base.arrays import Image, Mask
from canopy_spray.base.resizing import resize_labels, shrink
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, LabelledFrame

TILE_PX = 320
FALSE_BGR, MISSED_BGR = (0, 120, 255), (255, 130, 0)  # told apart with any colour vision
_LINE_PX, _GAP_PX = 24, 4


def thumbnail(image: Image) -> Image:
    scale = TILE_PX / max(image.shape[:2])
    height, width = (max(1, round(side * scale)) for side in image.shape[:2])
    return shrink(image, width, height)


def error_tile(frame: LabelledFrame, mask: Mask) -> Image:
    """The frame in grey, with false and missed canopy in colour."""
    tile = cv2.cvtColor(thumbnail(frame.image), cv2.COLOR_BGR2GRAY)[..., None].repeat(3, axis=2)
    found, labels = (resize_labels(plane, *tile.shape[1::-1]) for plane in (mask, frame.mask))
    tile[(found > 0) & (labels == BACKGROUND)] = FALSE_BGR
    tile[(found == 0) & (labels == CANOPY)] = MISSED_BGR
    return tile


def contact_sheet(rows: Sequence[Sequence[tuple[str, Image]]]) -> Image:
    """Rows of captioned tiles, under a key to the colours."""
    key = [
        _caption("Orange: false canopy (waste)", FALSE_BGR),
        _caption("Blue: missed canopy", MISSED_BGR),
        *(_caption("") for _ in rows[0][2:]),
    ]
    return np.vstack([np.hstack(key), *(np.hstack([_cell(*cell) for cell in row]) for row in rows)])


def _cell(caption: str, tile: Image) -> Image:
    margins = (0, _GAP_PX), (0, TILE_PX + _GAP_PX - tile.shape[1]), (0, 0)
    return np.vstack([_caption(caption), np.pad(tile, margins, constant_values=255)])


def _caption(text: str, bgr: tuple[int, int, int] = (0, 0, 0)) -> Image:
    line = np.full((_LINE_PX, TILE_PX + _GAP_PX, 3), 255, np.uint8)
    text = text if len(text) <= 36 else f"{text[:10]}...{text[-23:]}"
    return cv2.putText(line, text, (2, 17), cv2.FONT_HERSHEY_SIMPLEX, 0.5, bgr, 1, cv2.LINE_AA)
