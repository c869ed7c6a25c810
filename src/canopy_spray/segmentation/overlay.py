"""A mask drawn over its picture."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.resizing import resize_labels

TINT_BGR = (255, 0, 255)  # magenta: nothing in an orchard has it
UNKNOWN_BGR = (0, 200, 255)  # amber
_STRIPES = 40  # across the picture
_OPACITY = 0.3
_TINT = np.column_stack([np.eye(3) * (1 - _OPACITY), np.multiply(TINT_BGR, _OPACITY)])


def draw_overlay(bgr: Image, mask: Mask, unknown: Array | None = None) -> Image:
    """A copy of the picture with canopy tinted and outlined, and what is unknown hatched.

    The mask may have any size, and is canopy from 128 up, so a probability serves too.
    `unknown` is true or false on a grid of any size.
    """
    height, width = bgr.shape[:2]
    probability = cv2.resize(mask, (width, height), interpolation=cv2.INTER_LINEAR)
    canopy = cv2.threshold(probability, 127, 255, cv2.THRESH_BINARY)[1]
    hatched = None
    if unknown is not None and unknown.any():
        hatched = resize_labels(unknown.view(np.uint8), width, height)
        canopy[hatched > 0] = 0
    overlay = cv2.copyTo(cv2.transform(bgr, _TINT), canopy, bgr.copy())
    _outline(overlay, canopy, TINT_BGR)
    if hatched is not None:
        _hatch(overlay, hatched)
    return overlay


def _hatch(picture: Image, part: Mask) -> None:
    height, width = part.shape
    striped = picture.copy()
    for x in range(0, width + height, max(4, width // _STRIPES)):
        cv2.line(striped, (x, 0), (x - height, height), UNKNOWN_BGR, max(1, width // 400))
    cv2.copyTo(striped, part, picture)
    _outline(picture, part, UNKNOWN_BGR)


def _outline(picture: Image, part: Mask, bgr: tuple[int, int, int]) -> None:
    outlines = cv2.findContours(part, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    cv2.polylines(picture, outlines, True, bgr, max(1, picture.shape[1] // 800))
