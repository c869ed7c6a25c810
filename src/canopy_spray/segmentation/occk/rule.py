"""Which clusters are canopy. The paper does not say, so this rule is the project's own.

Its limits are absolute, so that a frame with no foliage has no canopy cluster.
"""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.segmentation.base import View

CANOPY_SCORE = 0.5
_DARK_NOISE_LEVELS = 20
_FULLY_ROUGH = 0.03


def ramp(values: Array, none_at: float, full_at: float) -> Array:
    return np.asarray(np.clip((values - none_at) / (full_at - none_at), 0, 1))


def leafiness(bgr: Array) -> Array:
    """For (n, 3) pixels: 1 from olive to blue-green, and 0 for soil, grey and sky."""
    hue_deg, saturation, _ = cv2.cvtColor(bgr[None] / np.float32(255), cv2.COLOR_BGR2HSV)[0].T
    return np.asarray(ramp(hue_deg, 42, 54) * ramp(hue_deg, 200, 160) * ramp(saturation, 0.08, 0.2))


def roughness(bgr: Image) -> Array:
    """Fine contrast as a share of the brightness around each spot, at half the frame's size."""
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    detail = cv2.absdiff(grey, cv2.blur(grey, (7, 7)))
    half = (-(-grey.shape[1] // 2), -(-grey.shape[0] // 2))
    contrast, brightness = (
        cv2.boxFilter(cv2.resize(plane, half), cv2.CV_32F, (7, 7)) for plane in (detail, grey)
    )
    return np.asarray(contrast / (brightness + _DARK_NOISE_LEVELS))


def leaf_texture(rough: Array) -> Array:
    """0 on smooth things of any colour, such as green water or a tarpaulin, and 255 on leaves."""
    return (255 * ramp(rough, _FULLY_ROUGH / 2, _FULLY_ROUGH)).astype(np.uint8)


def canopy_scores(bgr: Array, rough: Array, labels: Array, count: int, view: View) -> Array:
    """Each cluster's score from 0 to 1, from sampled pixels with their roughness and cluster."""
    sizes = np.maximum(np.bincount(labels, minlength=count), 1)

    def mean(values: Array) -> Array:
        return np.asarray(np.bincount(labels, values, count) / sizes)

    scores = ramp(mean(leafiness(bgr)), 0.2, 0.6)
    if view == "side":
        return scores
    # From above, a dusty or grey crown is hardly green. It still stands out from bare ground:
    # less red, rougher and darker, and not blue as shade and water are.
    blue, green, red = bgr.T.astype(np.float32)
    total = blue + green + red + _DARK_NOISE_LEVELS / 2
    greenness = (green - red) / total
    cluster_roughness = mean(rough)
    signs = [
        ramp(mean(greenness) - np.quantile(greenness, 0.25), 0.01, 0.03),
        ramp(cluster_roughness / (rough.mean() + 1e-6), 1.05, 1.25),
        ramp(mean(total) / total.mean(), 1.1, 0.9),
        ramp(mean((blue - green) / total), 0.05, 0.03),
    ]
    scores = np.maximum(scores, np.min(signs, axis=0))
    # Grass and weeds between the crowns are smoother than the vegetation as a whole.
    usual = (cluster_roughness * scores) @ sizes / (scores @ sizes + 1e-6)
    return np.asarray(np.minimum(scores, ramp(cluster_roughness / (usual + 1e-6), 0.78, 0.98)))
