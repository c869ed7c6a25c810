"""Where a single frame shows a fouled lens: in patches with less detail than a scene has.

Whatever lies on the glass is out of focus, and veils what is behind it. But some ground is smooth
too, so the least detail that passes depends on a patch's colour, and is learnt where it can be.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.segmentation.base import View
from canopy_spray.segmentation.tiles import (
    COLOUR_BINS,
    WIDE,
    Tiles,
    greatest_in_patch,
    joined_to,
    pale_bins,
    patches,
    widened,
)

# The least detail of a patch, of a pale patch and of a wide grey area is a share of the teaching
# frames' usual detail, within these bounds. From above, whole frames of smooth soil are usual.
_OF_USUAL_DETAIL = {"aerial": (0.4, 0.25, 0.4), "side": (0.4, 0.4, 0.4)}
_LOWEST = {"aerial": (0.45, 0.5, 0.7), "side": (0.45, 0.8, 0.9)}
_HIGHEST = {"aerial": (0.45, 1.3, 1.5), "side": (0.8, 1.3, 1.3)}
# It is lower where the teaching frames themselves are that smooth.
_OF_SMOOTHEST_ALIKE, _OF_SMOOTHEST_GREY = 0.45, 0.6
_BLANK_DETAIL = 0.45
_GRAINY_CLARITY = 3.0
_FRINGE = 1.5  # fouling thins towards its edge


@dataclass(frozen=True, eq=False)
class DetailLimits:
    """The least detail that a clean lens shows."""

    by_colour: Array
    wide_grey: float  # over an area that one roof or rock does not fill

    @classmethod
    def teach(cls, frames: Sequence[Tiles], view: View) -> "DetailLimits":
        """With no frames, limits that suit any camera."""
        usual, grey, smoothest = [], np.inf, np.full(COLOUR_BINS, np.inf)
        for tiles in (one for one in frames if not one.sky.all()):
            scene = ~tiles.sky
            usual.append(np.median(tiles.detail[scene]))
            grey = min(grey, float(_wide_grey_detail(tiles).min()))
            detail = greatest_in_patch(tiles.detail)
            np.minimum.at(smoothest.reshape(-1), tiles.bins[scene], detail[scene])
        limit = np.multiply(_OF_USUAL_DETAIL[view], min(usual, default=0))
        plain, pale, wide = np.clip(limit, _LOWEST[view], _HIGHEST[view])
        # The light changes, so a taught colour also speaks for those beside it.
        beside = np.lib.stride_tricks.sliding_window_view(np.pad(smoothest, 1, "edge"), (3, 3, 3))
        alike = _OF_SMOOTHEST_ALIKE * beside.min(axis=(3, 4, 5)).ravel()
        by_colour = np.minimum(np.where(pale_bins(), pale, plain), alike).astype(np.float32)
        return cls(by_colour, float(min(wide, _OF_SMOOTHEST_GREY * grey)))

    def clarity(self, tiles: Tiles) -> Array:
        """Each tile's detail, as a multiple of the least that passes."""
        clarity = tiles.detail / np.maximum(self.by_colour[tiles.bins], 1e-3)
        return np.asarray(np.maximum(clarity, np.float32(_GRAINY_CLARITY) * tiles.grainy))

    def arrays(self) -> dict[str, Array]:
        return {"least_detail": self.by_colour, "least_grey_detail": np.array(self.wide_grey)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "DetailLimits":
        by_colour = arrays["least_detail"].astype(np.float32).reshape(COLOUR_BINS).ravel()
        return cls(by_colour, float(arrays["least_grey_detail"]))

    def fouled(self, tiles: Tiles, clarity: Array) -> Array:
        """For each tile, whether it looks fouled."""
        if tiles.detail.max() < _BLANK_DETAIL:
            return np.ones(clarity.shape, bool)
        smooth = (clarity < 1) & ~tiles.sky
        if patches(smooth).any():
            # A patch of the very colour that much of the clear picture has is more of that ground.
            smooth &= ~tiles.has_common_colour((clarity > _FRINGE) & ~widened(smooth, 2))
        veiled = widened(_wide_grey_detail(tiles) < self.wide_grey, WIDE[0] // 2)
        found = patches(smooth) | veiled
        if not found.any():
            return found
        # Beside a large splash, small smooth spots are splashes too.
        found = joined_to(found | patches(smooth, 2), (clarity < _FRINGE) & ~tiles.sky | veiled)
        # There is no telling where a grey veil ends and a grey sky begins.
        return widened(found | joined_to(widened(veiled), tiles.sky & tiles.grey))


def describe_part(part: Array) -> str:
    """Such as `12% of the picture, at the top left`."""
    rows, columns = np.nonzero(part)
    down = ("top", "", "bottom")[int(3 * rows.mean() / part.shape[0])]
    across = ("left", "", "right")[int(3 * columns.mean() / part.shape[1])]
    place = f"{down} {across}".strip() or "middle"
    return f"{part.mean():.0%} of the picture, around the {place}"


def _wide_grey_detail(tiles: Tiles) -> Array:
    """The mean detail round each tile that lies in a wide grey area, and infinity elsewhere."""
    grey = (tiles.grey & ~tiles.sky & ~tiles.grainy).astype(np.float32)
    inside = cv2.blur(grey, WIDE, borderType=cv2.BORDER_CONSTANT) > 0.9
    return np.where(inside, cv2.blur(tiles.detail, WIDE), np.inf)
