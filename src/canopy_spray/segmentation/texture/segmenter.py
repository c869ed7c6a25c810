"""The taught segmenter: planes of colour and texture, read by a very small network."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.resizing import shrink
from canopy_spray.segmentation.base import LabelledFrame, Segmentation, TaughtSegmenter, View
from canopy_spray.segmentation.inspection import Inspector, frame_doubt
from canopy_spray.segmentation.quality import QualityLimits
from canopy_spray.segmentation.texture.augmentation import Examples
from canopy_spray.segmentation.texture.familiarity import Familiarity
from canopy_spray.segmentation.texture.network import (
    STRIDE_PX,
    Weights,
    forward,
    keep_heap,
    stored_weights,
)
from canopy_spray.segmentation.texture.planes import frame_planes
from canopy_spray.segmentation.texture.training import fit
from canopy_spray.segmentation.training_set import training_size

WORKING_PIXELS = 130_000
_MOST_PIXELS = 2_000_000


@dataclass(frozen=True, eq=False)
class Texture(TaughtSegmenter):
    method = "texture"
    needs_background = True
    context_px = 96

    view: View
    weights: Weights
    quality: QualityLimits
    familiarity: Familiarity
    inspector: Inspector
    working_metres_per_px: float | None = None

    def segment(self, bgr: Image, metres_per_px: float | None = None) -> Segmentation:
        frame, planes, probability = self._read(bgr, metres_per_px)
        # From close by, the working frame is too small to show the lens's state.
        sharp = frame if frame[..., 0].size > 0.8 * WORKING_PIXELS else bgr
        findings, spoilt = self.inspector.inspect(sharp, probability), self.quality.doubt(frame)
        unfamiliar = not spoilt and self.familiarity.unfamiliar(planes, probability, self.view)
        return Segmentation(probability, frame_doubt(findings, spoilt, unfamiliar), findings)

    def segment_only(self, bgr: Image) -> Segmentation:
        return Segmentation(self._read(bgr, None)[2])

    def _read(self, bgr: Image, metres_per_px: float | None) -> tuple[Image, Array, Mask]:
        """The frame at its working size, its planes, and what the network makes of them."""
        frame = shrink(bgr, *working_size(bgr, self._working_pixels(bgr, metres_per_px)))
        planes = frame_planes(frame, self.view)
        log_odds = forward(self.weights, planes).log_odds
        return frame, planes, cv2.convertScaleAbs(np.tanh(log_odds / 4), alpha=127.5, beta=127.5)

    def _working_pixels(self, bgr: Image, metres_per_px: float | None) -> float:
        """As many as show the canopy at its taught size, within a bound on the cost."""
        if not (self.working_metres_per_px and metres_per_px and 0 < metres_per_px < math.inf):
            return WORKING_PIXELS
        pixels, scale = bgr.shape[0] * bgr.shape[1], metres_per_px / self.working_metres_per_px
        cut_to_scale = math.isclose(scale, 1, rel_tol=0.005)  # as a window of a map is
        most = _MOST_PIXELS if cut_to_scale else max(2.25 * WORKING_PIXELS, pixels / 8)
        return float(min(max(pixels * scale**2, WORKING_PIXELS / 16), most, _MOST_PIXELS))

    @classmethod
    def teach(
        cls,
        frames: list[LabelledFrame],
        view: View,
        metres_per_px: float | None,
        roughly: bool = False,
    ) -> "Texture":
        from threadpoolctl import threadpool_limits

        keep_heap()
        rng = np.random.default_rng(0)
        pixel_m = (metres_per_px or 0) * (frames[0].mask.size / WORKING_PIXELS) ** 0.5
        sizes = [working_size(frame.image) for frame in frames]
        frames = [training_size(frame) for frame in frames]
        small = [shrink(frame.image, *size) for frame, size in zip(frames, sizes, strict=True)]
        # Threads only slow products this small, and would change their last bits.
        with threadpool_limits(1):
            weights = fit(Examples(frames, sizes, view, rng), view, rng, roughly)
            familiarity = Familiarity.teach(small, view, rng)
        quality, inspector = QualityLimits.teach(small), Inspector.teach(frames, view)
        return cls(view, weights, quality, familiarity, inspector, pixel_m or None)

    @classmethod
    def teach_roughly(cls, frames: list[LabelledFrame], view: View) -> "Texture":
        return cls.teach(frames, view, None, roughly=True)

    def arrays(self) -> dict[str, Array]:
        return {
            **self.inspector.arrays(),
            **self.weights,
            **self.quality.arrays(),
            **self.familiarity.arrays(),
            "metres_per_px": np.array(self.working_metres_per_px or 0.0),
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], view: View) -> "Texture":
        if not all(array.size and np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("an array is empty or not finite")
        keep_heap()
        weights, familiarity = stored_weights(arrays), Familiarity.from_arrays(arrays)
        pixel_m = float(arrays["metres_per_px"]) or None
        quality, inspector = QualityLimits.from_arrays(arrays), Inspector.from_arrays(arrays, view)
        return cls(view, weights, quality, familiarity, inspector, pixel_m)


def working_size(bgr: Image, pixels: float = WORKING_PIXELS) -> tuple[int, int]:
    """The nearest width and height that the network takes."""
    height, width = bgr.shape[:2]
    strides = math.sqrt(pixels / (width * height)) / STRIDE_PX
    across, down = (STRIDE_PX * max(1, round(side * strides)) for side in (width, height))
    return across, down
