"""A canopy mask to single crowns, in pixels."""

import cv2
import numpy as np

from canopy_spray.arrays import Array, Mask


def split_crowns(mask: Mask, crown_width_px: float | None) -> Array:
    """An int32 image of crown numbers from 1 up, and 0 where there is no crown."""
    canopy = (mask > 0).astype(np.uint8)
    depth = cv2.distanceTransform(canopy, cv2.DIST_L2, 5)
    width = crown_width_px or 2 * float(depth.max())
    depth = cv2.GaussianBlur(depth, (0, 0), max(0.5, width / 10))
    reach = np.ones((int(0.4 * width) * 2 + 1,) * 2, np.uint8)
    peaks = (depth == cv2.dilate(depth, reach)) & (depth > 0.1 * width)
    if not peaks.any():
        return np.zeros(mask.shape, np.int32)
    _, nearest = cv2.distanceTransformWithLabels((~peaks).astype(np.uint8), cv2.DIST_L2, 5)
    return np.asarray(nearest * canopy, np.int32)
