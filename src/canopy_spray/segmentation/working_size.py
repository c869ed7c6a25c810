"""Frames at the size that a method works at."""

import cv2

from canopy_spray.arrays import Array
from canopy_spray.segmentation.base import LabelledFrame, shrink


def with_area(image: Array, pixels: int) -> Array:
    """The image in its own shape, holding about this many pixels."""
    height, width = image.shape[:2]
    scale = (pixels / (width * height)) ** 0.5
    return shrink(image, max(1, round(width * scale)), max(1, round(height * scale)))


def frame_with_area(frame: LabelledFrame, pixels: int) -> LabelledFrame:
    image = with_area(frame.image, pixels)
    mask = cv2.resize(frame.mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return LabelledFrame(frame.name, image, mask)
