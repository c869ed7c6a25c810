"""A frame as a coarse grid of tiles, each with its colour and its amount of detail."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.resizing import shrink

COLOUR_BINS = (16, 16, 16)  # of brightness, blueness and redness
_LIGHT_STEP, _TINT_STEP = 0.18, 0.08  # of their logarithms
_BLACK_LEVEL = 20  # keeps the noise of deep shadows from looking like detail
_TILE_COUNT = 2025
_TILE_PX = 4  # of a frame shrunk so far that little of its sensor noise is left
_PATCH_TILES = 4  # about a tenth of the frame each way
WIDE = (13, 13)
_SKY_DETAIL, _MORE_THAN_NOISE = 1.5, 0.5
_MOST_OF_SCENE, _COMMON_SHARE = 0.6, 0.03


@dataclass(frozen=True, eq=False)
class Tiles:
    colour: Image
    shade: Array  # the logarithms of brightness, blueness and redness
    bins: Array  # those as one index into a flat table of COLOUR_BINS
    detail: Array  # fine contrast, in percent of the brightness: about 3 on leaves, 0.1 on mud
    grain: Array  # that contrast itself, signed, at twice the tiles' resolution
    grey: Array  # as mist leaves things
    grainy: Array  # over a wide area, with little but fine detail: gravel, and never a veil
    sky: Array

    @classmethod
    def of(cls, bgr: Image, from_side: bool) -> "Tiles":
        height, width = bgr.shape[:2]
        scale = (_TILE_COUNT / (width * height)) ** 0.5
        columns, rows = (max(1, round(side * scale)) for side in (width, height))
        size = columns * _TILE_PX, rows * _TILE_PX
        # Ending on a halving leaves the same detail and noise, whatever the camera's resolution.
        if width > 2.2 * size[0]:
            bgr = shrink(bgr, 2 * size[0], 2 * size[1])
        small = cv2.resize(bgr, size)
        grey = cv2.cvtColor(small, cv2.COLOR_BGR2GRAY).astype(np.float32)
        fine = cv2.GaussianBlur(grey, (3, 3), 0)
        soft = cv2.GaussianBlur(fine, (5, 5), 0)
        bends = 100 * (fine - soft) / (soft + _BLACK_LEVEL)
        detail = cv2.blur(shrink(np.abs(bends), columns, rows), (2, 2))
        colour = shrink(small, columns, rows)
        blue, green, red = cv2.split(np.log1p(colour / np.float32(_BLACK_LEVEL)))
        shade = np.dstack([green, blue - green, red - green])
        tints = (one / _TINT_STEP + COLOUR_BINS[1] / 2 for one in (blue - green, red - green))
        index = tuple(one.astype(np.intp) for one in (green / _LIGHT_STEP, *tints))
        bins = np.asarray(np.ravel_multi_index(index, COLOUR_BINS, mode="clip"))
        grainy, sky = _grainy(green, detail, from_side), _sky(colour, detail, from_side)
        grain = shrink(bends, 2 * columns, 2 * rows)
        return cls(colour, shade, bins, detail, grain, _grey(colour), grainy, sky)

    def is_mostly(self, chosen: Array) -> bool:
        """Whether these tiles leave so little beside the sky that they stand for the frame."""
        return bool(
            np.count_nonzero(chosen) > _MOST_OF_SCENE * np.count_nonzero(chosen | ~self.sky)
        )

    def has_common_colour(self, among: Array) -> Array:
        """For each tile, whether many of these tiles have its colour."""
        counts = np.bincount(self.bins[among], minlength=math.prod(COLOUR_BINS))
        return np.asarray(counts[self.bins] > _COMMON_SHARE * among.size)

    def fit(self, picture: Array) -> Array:
        """A picture of the whole frame, at one value a tile."""
        return shrink(picture, *self.detail.shape[::-1])


def pale_bins() -> Array:
    """For each colour, whether mist or dust could have it."""
    light, *tints = np.indices(COLOUR_BINS) + 0.5
    is_bright = _BLACK_LEVEL * np.expm1(light * _LIGHT_STEP) > 90
    tint = np.abs(np.array(tints) - COLOUR_BINS[1] / 2).max(axis=0) * _TINT_STEP
    return np.asarray(is_bright & (tint < 0.25)).ravel()


def greatest_in_patch(values: Array) -> Array:
    return np.asarray(cv2.dilate(values, np.ones((_PATCH_TILES,) * 2, np.uint8)))


def patches(chosen: Array, side: int = _PATCH_TILES) -> Array:
    """The chosen tiles without the specks and strips that are narrower than this."""
    block = np.ones((side, side), np.uint8)
    cores = cv2.erode(chosen.view(np.uint8), block, anchor=(0, 0), borderValue=(0,))
    return np.asarray(cv2.dilate(cores, block, anchor=(side - 1, side - 1)).view(bool))


def joined_to(seeds: Array, chosen: Array) -> Array:
    """The regions of chosen tiles that hold a seed."""
    seeds = seeds & chosen
    if not seeds.any():
        return seeds
    count, labels = cv2.connectedComponents(chosen.view(np.uint8), connectivity=4)
    regions = labels.astype(np.intp)
    holds_seed = np.zeros(count, bool)
    holds_seed[regions[seeds]] = True
    return np.asarray(holds_seed[regions])


def widened(chosen: Array, tiles: int = 1) -> Array:
    block = np.ones((2 * tiles + 1,) * 2, np.uint8)
    return np.asarray(cv2.dilate(chosen.view(np.uint8), block).view(bool))


def _grey(colour: Image) -> Array:
    blue, green, red = cv2.split(colour)
    least, most = cv2.min(cv2.min(blue, green), red), cv2.max(cv2.max(blue, green), red)
    return np.asarray((least > 80) & (least > np.float32(0.75) * most))


def _grainy(light: Array, detail: Array, from_side: bool) -> Array:
    """A veil dims a scene's coarse pattern no more than its detail, and bare ground has none."""
    spread = np.sqrt(np.abs(cv2.blur(light * light, WIDE) - cv2.blur(light, WIDE) ** 2))
    of_spread = 30 if from_side else 16  # percent; a wall of leaves is fairly even itself
    return np.asarray((cv2.blur(detail, WIDE) > of_spread * spread) & (detail > _MORE_THAN_NOISE))


def _sky(colour: Image, detail: Array, from_side: bool) -> Array:
    """Smooth, bright and never yellowish, and it does not reach the foot of the frame."""
    blue, green, red = cv2.split(colour.astype(np.int16))
    clear = (blue > 140) & (blue > red + 20) & (blue > green + 5)
    white = (blue > 230) & (green > 220)
    overcast = (blue > 160) & (blue >= green) & (blue >= red - 10)
    bright = (detail < _SKY_DETAIL) & (clear | white | overcast)
    top, foot = np.zeros((2, *detail.shape), bool)
    top[0] = foot[-1] = True
    if from_side:  # there it also shows through the leaves
        found = joined_to(top, bright) | (bright & (clear | white))
    else:
        found = joined_to(top & (clear | white), bright)
    return widened(found & ~joined_to(foot, bright))
