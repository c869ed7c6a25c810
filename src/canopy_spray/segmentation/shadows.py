"""Shadow region luminance compensation (SRLCM), section 3.1 of the OCC-K paper."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.segmentation.base import check_image

SHADOW_SHARE = 0.1
_CIVE = np.array([[0.385, -0.811, 0.441, 18.78745]], np.float32)  # blue, green, red, offset


def vegetation(bgr: Image) -> Array:
    """The paper's foreground: true where the colour index CIVE is under Otsu's threshold."""
    cive = cv2.transform(bgr.astype(np.float32), _CIVE)
    levels = cv2.normalize(cive, np.empty(0), 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    return cv2.threshold(levels, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1].view(bool)


def shadow_curve(bgr: Image) -> Array:
    """The new Lab lightness for each old one: the darkest tenth takes the foreground's spread."""
    lightness = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab)[..., 0]
    curve = np.arange(256, dtype=np.uint8)
    shadow = np.bincount(lightness.ravel(), minlength=256)
    shadow[curve >= np.quantile(lightness, SHADOW_SHARE)] = 0
    target = np.bincount(lightness[vegetation(bgr)], minlength=256)
    if shadow.any() and target.any():
        shaded, present = np.flatnonzero(shadow)[-1] + 1, np.flatnonzero(target)
        ranks = shadow.cumsum()[:shaded] / shadow.sum()
        curve[:shaded] = np.interp(ranks, target[present].cumsum() / target.sum(), present)
    return curve


def relight(bgr: Image, curve: Array) -> Image:
    """Apply a lightness curve. Colour (Lab's a and b) is kept, and so is every lit pixel."""
    lab = cv2.cvtColor(bgr, cv2.COLOR_BGR2Lab)
    lightness = cv2.LUT(lab[..., 0], curve)
    changed = (lightness != lab[..., 0]).view(np.uint8)
    lab[..., 0] = lightness
    return cv2.copyTo(cv2.cvtColor(lab, cv2.COLOR_Lab2BGR), changed, bgr.copy())


def compensate_shadows(bgr: Image) -> Image:
    """A copy of a BGR image with its darkest tenth as bright as its vegetation."""
    check_image(bgr)
    return relight(bgr, shadow_curve(bgr))
