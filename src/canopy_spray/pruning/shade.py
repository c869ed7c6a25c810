"""From a photo of a shadow board to its two features.

After "A Support Vector Model of Pruning Trees Evaluation Based on OTSU Algorithm", section III.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.errors import InputError, suggest
from canopy_spray.base.resizing import shrink
from canopy_spray.pruning.board import find_board, straighten
from canopy_spray.segmentation.base import check_image

BOARD_PX = 1500  # every board is brought to this size, since uniformity is counted in pixels
POOL_PX = 3
CELL_PX = 100
CHANNELS = {"grey": (0.07, 0.72, 0.21), "blue": (1.0, 0.0, 0.0)}  # equation 1, as blue, green, red
MAX_SHADE_RATIO = 0.82  # two classes closer than this in brightness are not sun and shade
MIN_SUNLIT_LEVEL = 170
_CLEAR_RATIO = 0.7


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
    """Measure one photo. Raises InputError if the board cannot be found."""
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
    # Counted before pooling, whose vote would swallow the smallest flecks of sun.
    shadow_rate = 1 - cv2.countNonZero(lit) / lit.size
    pooled = pool(lit)
    return Measurement(Features(shadow_rate, uniformity(pooled)), pooled, corners, note)


def split_light(grey: Array) -> tuple[Mask, str]:
    """1 in the sun by Otsu's threshold, and a note if the board gave it nothing to split."""
    lit = cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY | cv2.THRESH_OTSU)[1]
    sun, shade = cv2.mean(grey, lit)[0], cv2.mean(grey, 1 - lit)[0]
    if lit.any() and not lit.all() and shade < MAX_SHADE_RATIO * sun and sun - shade > 15:
        return lit, ""
    level = cv2.mean(grey)[0]
    if level >= MIN_SUNLIT_LEVEL:
        return (grey > level * _CLEAR_RATIO).view(np.uint8), "little contrast; taken as sunlit"
    return (grey > level / _CLEAR_RATIO + 15).view(np.uint8), "little contrast; taken as shaded"


def pool(lit: Mask) -> Mask:
    """The majority in each 3 x 3 block (algorithm 2)."""
    sums = cv2.boxFilter(lit, -1, (POOL_PX, POOL_PX), normalize=False)
    return np.asarray(sums[1::POOL_PX, 1::POOL_PX] > POOL_PX**2 // 2).view(np.uint8)


def uniformity(lit: Mask) -> float:
    """The standard deviation of the count of lit pixels in each cell (equation 7)."""
    cells = lit.reshape(len(lit) // CELL_PX, CELL_PX, -1, CELL_PX)
    return float(cells.sum(axis=(1, 3)).std())
