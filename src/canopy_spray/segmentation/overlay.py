"""A mask drawn over its picture."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Image, Mask

TINT_BGR = (255, 0, 255)  # magenta: nothing in an orchard has it
_OPACITY = 0.3
_TINT = np.column_stack([np.eye(3) * (1 - _OPACITY), np.multiply(TINT_BGR, _OPACITY)])


def draw_overlay(bgr: Image, mask: Mask) -> Image:
    """A copy of the picture with canopy tinted and outlined.

    The mask may have any size, and is canopy from 128 up, so a probability serves too.
    """
    height, width = bgr.shape[:2]
    probability = cv2.resize(mask, (width, height), interpolation=cv2.INTER_LINEAR)
    canopy = cv2.threshold(probability, 127, 255, cv2.THRESH_BINARY)[1]
    overlay = cv2.copyTo(cv2.transform(bgr, _TINT), canopy, bgr.copy())
    outlines = cv2.findContours(canopy, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    return cv2.polylines(overlay, outlines, True, TINT_BGR, max(1, width // 800))
