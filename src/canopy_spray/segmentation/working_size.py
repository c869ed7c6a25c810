"""Frames at the size that a method works at."""

from canopy_spray.arrays import Array
from canopy_spray.segmentation.base import shrink


def size_with_area(image: Array, pixels: int) -> tuple[int, int]:
    """The width and height that keep the image's shape and hold about this many pixels."""
    height, width = image.shape[:2]
    scale = (pixels / (width * height)) ** 0.5
    return max(1, round(width * scale)), max(1, round(height * scale))


def with_area(image: Array, pixels: int) -> Array:
    return shrink(image, *size_with_area(image, pixels))
