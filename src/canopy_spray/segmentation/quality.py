"""Whether a frame can be trusted: not dark, glaring or blurred.

Good frames vary widely, and bare ground is a good frame. So no test asks for detail or contrast,
and each limit lies well beyond the teaching frames.
"""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import NamedTuple

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.resizing import with_area

_PIXELS = 32_400
_CLIPPED_LEVEL = 245
_ROUNDING_VARIANCE = 0.25
_FAINTEST_BEND = 1.5  # grey levels; with less there is nothing to judge sharpness by


class Quality(NamedTuple):
    shadows: float  # the grey levels of the 5th, 50th and 95th percentiles
    middle: float
    highlights: float
    clipped: float
    sharpness: float


@dataclass(frozen=True)
class QualityLimits:
    """Limits on a frame's quality. The defaults are for a segmenter with no teaching frames."""

    min_highlights: float = 25.0
    max_shadows: float = 220.0
    max_clipped: float = 0.65
    min_sharpness: float = 0.11

    @classmethod
    def teach(cls, images: Sequence[Image]) -> "QualityLimits":
        """Limits set by the teaching frames."""
        taught = [measure_quality(image) for image in images]
        return cls(
            min_highlights=min(max(0.5 * q.middle, 0.2 * q.highlights) for q in taught),
            max_shadows=(255 + max(q.middle for q in taught)) / 2,
            max_clipped=(1 + max(q.clipped for q in taught)) / 2,
            min_sharpness=least_sharpness(min(q.sharpness for q in taught)),
        )

    def doubt(self, bgr: Image) -> str:
        """`dark`, `glare`, `blurred`, or empty for a good frame. Cheapest on a shrunken frame."""
        quality = measure_quality(bgr)
        if quality.highlights < self.min_highlights:
            return "dark"
        if quality.clipped > self.max_clipped or quality.shadows > self.max_shadows:
            return "glare"
        return "blurred" if quality.sharpness < self.min_sharpness else ""

    def arrays(self) -> dict[str, Array]:
        return {"trust": np.array(astuple(self))}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "QualityLimits":
        return cls(*arrays["trust"].reshape(4).astype(float).tolist())


def measure_quality(bgr: Image) -> Quality:
    grey = cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)
    if grey.size > 1.2 * _PIXELS:
        grey = with_area(grey, _PIXELS)
    below = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel().cumsum() / grey.size
    shadows, middle, highlights = np.searchsorted(below, (0.05, 0.5, 0.95)).tolist()
    # Motion blurs one direction only.
    sharpness = min(_sharpness(grey), _sharpness(cv2.transpose(grey)))
    return Quality(shadows, middle, highlights, float(1 - below[_CLIPPED_LEVEL]), sharpness)


def least_sharpness(usual: float) -> float:
    """Under this, a frame from a camera that usually reaches `usual` is blurred."""
    return min(0.25, 0.5 * usual)


def _sharpness(grey: Mask) -> float:
    """Fine against coarse detail down the columns: 1 for noise, 0.5 for edges, 0.06 for a blur."""
    if len(grey) < 32:
        return 1.0
    bends = [_bend(grey, step) for step in (1, 2, 4, 8)]
    pairs = zip(bends, bends[2:], strict=False)
    return min((fine / coarse for fine, coarse in pairs if coarse > _FAINTEST_BEND), default=1.0)


def _bend(grey: Mask, step: int) -> float:
    """How far a pixel typically is from the mean of those `step` above and below it."""
    between = cv2.addWeighted(grey[: -2 * step], 0.5, grey[2 * step :], 0.5, 0)
    variance = cv2.norm(grey[step:-step], between, cv2.NORM_L2SQR) / between.size
    return float(max(0.0, variance - _ROUNDING_VARIANCE) ** 0.5)
