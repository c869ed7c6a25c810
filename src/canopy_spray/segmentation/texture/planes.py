"""A frame to the planes of colour and texture that the network reads."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.segmentation.base import View

PLANE_COUNT = 11
LIGHT, COLOUR, ENERGY, CONTRAST, ROW = 0, slice(1, 3), slice(3, 7), slice(7, 9), 9
ENERGY_OFFSET = 0.5
_BLACK_LEVEL = 8  # keeps the noise of deep shadows from looking like texture


def halved(image: Array) -> Array:
    """The mean of each 2 by 2 block."""
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))


def row_plane(share_down: Array, view: View) -> Array:
    """A column of values for ROW. Seen from above, the row says nothing."""
    return np.asarray((3 * (view == "side") * (share_down - 0.5))[:, None], np.float32)


def frame_planes(bgr: Image, view: View) -> Array:
    """The planes of a whole frame."""
    rows = len(bgr) // 2
    return texture_planes(bgr, row_plane((np.arange(rows) + 0.5) / rows, view))


def texture_planes(bgr: Image, rows: Array) -> Array:
    """(PLANE_COUNT, height / 2, width / 2) float32, each near zero mean and unit spread.

    All are taken from logarithms, so that exposure and shade move LIGHT and little else.
    """
    planes = np.empty((PLANE_COUNT, bgr.shape[0] // 2, bgr.shape[1] // 2), np.float32)
    light = _log(cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY))
    blue, green, red = (_log(channel) for channel in cv2.split(halved(bgr)))
    coarse = halved(light)
    planes[LIGHT] = 1.5 * (coarse - np.float32(np.log(100)))
    planes[COLOUR] = 6 * (green - red), 3 * (green - blue)

    soft = cv2.GaussianBlur(light, (5, 5), 0)
    energies = (
        (8, cv2.absdiff(light, soft)),
        (1, np.abs(cv2.Sobel(light, -1, 1, 0))),
        (1, np.abs(cv2.Sobel(light, -1, 0, 1))),
        (12, cv2.absdiff(soft, cv2.GaussianBlur(soft, (9, 9), 0))),
    )
    for plane, (gain, energy) in zip(planes[ENERGY], energies, strict=True):
        np.subtract(gain * halved(energy), ENERGY_OFFSET, out=plane)
    for plane, (gain, side) in zip(planes[CONTRAST], ((4, 5), (2, 21)), strict=True):
        np.multiply(coarse - cv2.blur(coarse, (side, side)), gain, out=plane)
    planes[ROW] = rows
    planes[-1] = 1  # stands in for a bias in the layers that read the planes
    return planes


def _log(levels: Array) -> Array:
    shifted = np.add(levels, _BLACK_LEVEL, dtype=np.float32)
    return np.asarray(np.log(shifted, out=shifted))
