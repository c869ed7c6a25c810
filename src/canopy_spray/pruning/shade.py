"""From a photo of a shadow board to its two features.

After "A Support Vector Model of Pruning Trees Evaluation Based on OTSU Algorithm", section III.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.errors import InputError, suggest
from canopy_spray.base.resizing import resize_labels, shrink
from canopy_spray.pruning.board import find_board, straighten
from canopy_spray.segmentation.base import check_image

BOARD_PX = 1500  # every board is brought to this size, since uniformity is counted in pixels
POOL_PX = 3
CELL_PX = 100
CHANNELS = {"grey": (0.07, 0.72, 0.21), "blue": (1.0, 0.0, 0.0)}  # equation 1, as blue, green, red
MAX_SHADE_RATIO = 0.82  # two classes closer than this in brightness are not sun and shade
_CLEAR_RATIO = 0.7
_MIN_FLECK_SHARE = 0.001
_MAX_LITTER_SHARE = 0.15
_MIN_SHADE_BLUENESS = 0.8  # of the sunlit part's
_COLOUR_PX = 300
_EVEN_LIGHT = (
    "sun and shade cannot be told apart, since a camera makes any evenly lit board look alike; "
    "take a spot that has some of each"
)


@dataclass(frozen=True)
class Recipe:
    """How photos are measured. A model holds its own, so that it judges like with like."""

    channel: str = "grey"
    has_board: bool = True

    def __post_init__(self) -> None:
        if self.channel not in CHANNELS:
            raise InputError(f"unknown channel {self.channel}; {suggest(self.channel, CHANNELS)}")


@dataclass(frozen=True)
class Features:
    shadow_rate: float  # 0 to 1
    uniformity: float  # the spread of lit pixels over the cells: 0 is even, 5000 the most patchy

    @classmethod
    def mean(cls, boards: Sequence["Features"]) -> "Features":
        return cls(*np.mean([(b.shadow_rate, b.uniformity) for b in boards], axis=0).tolist())


@dataclass(frozen=True)
class Measurement:
    features: Features
    lit: Mask  # pooled; 1 in the sun
    corners: "Array | None"
    note: str


def measure(bgr: Image, recipe: Recipe = Recipe()) -> Measurement:
    """Measure one photo. Raises InputError if it shows no board, or no sun beside shade."""
    check_image(bgr)
    corners = find_board(bgr) if recipe.has_board else None
    grey = cv2.transform(bgr, np.array([CHANNELS[recipe.channel]]))
    if corners is None:
        # Blending pixels would move the threshold, so a small photo's are repeated.
        grey = shrink(grey, min(grey.shape[1], BOARD_PX), min(grey.shape[0], BOARD_PX))
        board = cv2.resize(grey, (BOARD_PX, BOARD_PX), interpolation=cv2.INTER_NEAREST_EXACT)
    else:
        board = straighten(grey, corners, BOARD_PX)
    lit, note = split_light(board)
    if corners is not None and _is_litter(straighten(bgr, corners, _COLOUR_PX), lit):
        raise InputError(_EVEN_LIGHT)
    # Counted before pooling, whose vote would swallow the smallest flecks of sun.
    shadow_rate = 1 - cv2.countNonZero(lit) / lit.size
    pooled = pool(lit)
    return Measurement(Features(shadow_rate, uniformity(pooled)), pooled, corners, note)


def split_light(grey: Array) -> tuple[Mask, str]:
    """1 in the sun by Otsu's threshold, and a note if there was too little sun for it."""
    lit = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
    sun, shade = cv2.mean(grey, lit)[0], cv2.mean(grey, 1 - lit)[0]
    if lit.any() and not lit.all() and shade < MAX_SHADE_RATIO * sun and sun - shade > 15:
        return lit, ""
    # Only sun is brighter than a white board in shade. Dark specks prove nothing: they may be dirt.
    flecks = (grey > cv2.mean(grey)[0] / _CLEAR_RATIO + 15).view(np.uint8)
    if flecks.mean() < _MIN_FLECK_SHARE:
        raise InputError(_EVEN_LIGHT)
    return flecks, "shaded but for a few flecks of sun"


def _is_litter(board: Image, lit: Mask) -> bool:
    """Whether the little that is dark is a leaf, soil or a thumb. Shade is lit by the blue sky."""
    is_lit = resize_labels(lit, len(board), len(board)) > 0
    if not 0 < 1 - is_lit.mean() < _MAX_LITTER_SHARE:
        return False
    dark, light = (board[part].mean(axis=0) + 4 for part in (~is_lit, is_lit))
    return bool(dark[0] / dark[1:].max() < _MIN_SHADE_BLUENESS * light[0] / light[1:].max())


def pool(lit: Mask) -> Mask:
    """The majority in each 3 x 3 block (algorithm 2)."""
    sums = cv2.boxFilter(lit, -1, (POOL_PX, POOL_PX), normalize=False)
    return np.asarray(sums[1::POOL_PX, 1::POOL_PX] > POOL_PX**2 // 2).view(np.uint8)


def uniformity(lit: Mask) -> float:
    """The standard deviation of the count of lit pixels in each cell (equation 7)."""
    cells = lit.reshape(len(lit) // CELL_PX, CELL_PX, -1, CELL_PX)
    return float(cells.sum(axis=(1, 3)).std())
