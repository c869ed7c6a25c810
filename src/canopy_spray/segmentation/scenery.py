"""What a frame shows beside the background that was taught, whatever a model makes of it."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Mask
from canopy_spray.base.resizing import resize_labels
from canopy_spray.segmentation.base import BACKGROUND, CANOPY
from canopy_spray.segmentation.tiles import COLOUR_BINS, Tiles, patches

_USUAL_SHARE = 0.4
_SHADE_WEIGHTS = np.array([[1.0, 2.0, 2.0]], np.float32)  # tints span less than brightness does
_OTHER_SHADE = 0.3
_LIKELIER = 2.0  # a colour of the background is this much commoner there than in canopy
_ROUGHER = 1.5
_THING_TILES = 3


@dataclass(frozen=True, eq=False)
class Scenery:
    canopy_share: float  # of the teaching frames' labels
    is_background: Array  # for each colour

    @classmethod
    def teach(cls, frames: Sequence[Tiles], masks: Sequence[Mask]) -> "Scenery":
        """With no frames, no colour is known to be background."""
        counts = np.zeros((2, *COLOUR_BINS))
        for tiles, mask in zip(frames, masks, strict=True):
            labels = resize_labels(mask, *tiles.bins.shape[::-1])
            for count, label in zip(counts, (CANOPY, BACKGROUND), strict=True):
                np.add.at(count.reshape(-1), tiles.bins[labels == label], 1)
        canopy, background = counts.reshape(2, -1)
        share = float(canopy.sum() / counts.sum()) if background.any() else _USUAL_SHARE
        return cls(share, (background - 1) * share > _LIKELIER * canopy * (1 - share))

    def things(self, tiles: Tiles, fouled: Array) -> Array:
        """The tiles that stand out of the ground as crowns do: rougher, and of another shade."""
        detail = cv2.blur(tiles.detail, (3, 3))
        sample = np.where(fouled, np.inf, detail).ravel()[::7]
        smoothest = np.argsort(sample, kind="stable")[: len(sample) // 3 + 1]
        ground = tiles.shade.reshape(-1, 3)[::7][smoothest].mean(axis=0)
        apart = cv2.transform(np.abs(tiles.shade - ground), _SHADE_WEIGHTS).reshape(detail.shape)
        stands_out = (detail > _ROUGHER * sample[smoothest].mean()) & (apart > _OTHER_SHADE)
        return patches(stands_out & ~self.is_background[tiles.bins] & ~tiles.sky, _THING_TILES)

    def arrays(self) -> dict[str, Array]:
        return {"canopy_share": np.array(self.canopy_share), "is_background": self.is_background}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Scenery":
        is_background = arrays["is_background"].astype(bool).reshape(COLOUR_BINS).ravel()
        return cls(float(arrays["canopy_share"]), is_background)
