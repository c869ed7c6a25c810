"""Log-odds made to follow the edges of leaves, which patches are too coarse for."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.teaching.teacher.logistic import fit_rule, sigmoid, with_ones

_OWN_COLOURS, _OWN_WEIGHT, _EVERY = 0.5, 300, 11
_SUREST = 4.0
_COLOUR_NOISE = 3e-4  # a variance, of levels from 0 to 1


def sharpened(log_odds: Array, looks: Array, picture: Image, patch_px: int) -> Array:
    """All three have one size. `looks` describes each pixel."""
    rows = with_ones(looks.reshape(log_odds.size, -1))
    some = rows[::_EVERY]
    weights = np.full(len(some), _OWN_WEIGHT / len(some), np.float32)
    # What canopy looks like in this very frame's light. Only its fine pattern is news.
    rule = fit_rule(some, sigmoid(2 * log_odds.ravel()[::_EVERY]), weights)
    by_look = (rows @ rule).reshape(log_odds.shape)
    log_odds = log_odds + _OWN_COLOURS * (by_look - cv2.blur(by_look, (4 * patch_px + 1,) * 2))
    return _guided(log_odds.clip(-_SUREST, _SUREST), picture, patch_px)


def _guided(values: Array, guide: Image, radius_px: int) -> Array:
    """He et al. 2013: in each window, the linear function of colour that fits the values best."""

    def mean(picture: Array) -> Array:
        return cv2.blur(picture, (2 * radius_px + 1,) * 2)

    colour = guide / np.float32(255)
    usual, usual_value = mean(colour), mean(values)
    products = (colour[..., None] * colour[..., None, :]).reshape(*values.shape, 9)
    spread = mean(products).reshape(*values.shape, 3, 3) - usual[..., None] * usual[..., None, :]
    spread += _COLOUR_NOISE * np.eye(3, dtype=np.float32)
    together = mean(colour * values[..., None]) - usual * usual_value[..., None]
    slopes = np.linalg.solve(spread, together[..., None])[..., 0]
    offset = usual_value - (slopes * usual).sum(axis=2)
    return np.asarray((mean(slopes) * colour).sum(axis=2) + mean(offset))
