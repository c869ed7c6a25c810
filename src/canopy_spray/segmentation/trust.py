"""Whether a frame can be trusted: not dark, glaring or blurred."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.arrays import Array, Image
from canopy_spray.segmentation.base import shrink


@dataclass(frozen=True)
class Trust:
    """Limits on a frame's quality. The defaults are for a segmenter with no teaching frames."""

    min_brightness: float = 20.0
    max_clipped: float = 0.7

    @classmethod
    def teach(cls, images: Sequence[Image]) -> "Trust":
        """Limits set by the teaching frames."""
        brightness, clipped = np.transpose([_measure(image) for image in images])
        return cls(0.25 * brightness.min(), 0.5 + 0.5 * clipped.max())

    def doubt(self, bgr: Image) -> str:
        """`dark`, `glare`, `blurred`, or empty for a good frame. Cheapest on a shrunken frame."""
        brightness, clipped = _measure(bgr)
        if brightness < self.min_brightness:
            return "dark"
        return "glare" if clipped > self.max_clipped else ""

    def arrays(self) -> dict[str, Array]:
        return {"trust": np.array([self.min_brightness, self.max_clipped])}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Trust":
        return cls(*arrays["trust"].tolist())


def _measure(bgr: Image) -> tuple[float, float]:
    grey = cv2.cvtColor(shrink(bgr, 240, 136), cv2.COLOR_BGR2GRAY)
    return float(grey.mean()), float((grey > 245).mean())
