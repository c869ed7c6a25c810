"""A canopy mask to single crowns, in pixels.

A crown is a peak of the distance to the canopy's edge: the centre of a disc that fits inside.
Lengths below are in typical crown widths.
"""

import math
from collections import defaultdict
from typing import NamedTuple

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Mask

_WORKING_WIDTH_PX = 24  # wider crowns are split on a coarser grid
_LEAST_RADIUS = 0.08  # thinner canopy is a speck
_SAPLING_RADII = (0.035, 0.12)
_LEAST_SAPLING_PX = 3
_LARGEST_HOLE = 0.06  # an area; the gap between four touching crowns is 0.21
_NEAREST_CROWNS = 0.5
_NEAREST_WITHOUT_NECK = 0.9
_NECK = 0.85  # of the smaller crown's radius


class _Disc(NamedTuple):
    row: int
    column: int
    radius: float


def split_crowns(mask: Mask, crown_width_px: float | None) -> Array:
    """An int32 image of crown numbers from 1 up, and 0 on background and on specks.

    Without `crown_width_px`, the typical width is judged from the mask.
    """
    canopy = (mask > 0).view(np.uint8)
    if not canopy.any():
        return np.zeros(mask.shape, np.int32)
    if crown_width_px:
        return _split(canopy, crown_width_px)
    # Saplings may stand beside woodland, so small patches get a typical width of their own.
    depth = _depth(canopy)
    patches: Array = cv2.connectedComponents(canopy)[1]
    peaks = _peaks(depth, 0.5)
    radii = np.zeros(patches.max() + 1, np.float32)
    np.maximum.at(radii, patches[peaks], depth[peaks])
    width = _typical_width(depth[peaks])
    large = radii >= _SAPLING_RADII[1] * width
    small = ~large & (radii >= max(_SAPLING_RADII[0] * width, _LEAST_SAPLING_PX))
    if not small.any():
        return _split(canopy, width)
    crowns = _split(large[patches].view(np.uint8), width)
    saplings = _split(small[patches].view(np.uint8), _typical_width(radii[small]))
    return np.where(saplings > 0, saplings + crowns.max(), crowns)


def _split(canopy: Mask, width: float) -> Array:
    width = min(width, 2 * max(canopy.shape))
    step = max(1, int(width / _WORKING_WIDTH_PX))
    width = max(3.0, width / step)
    solid = _solid(np.ascontiguousarray(canopy[step // 2 :: step, step // 2 :: step]), width)
    if not solid.any():
        return np.zeros(canopy.shape, np.int32)
    depth = cv2.GaussianBlur(_depth(solid), (0, 0), width / 20)
    crowns = _share_out(solid, _crown_discs(depth * solid, width), width)
    if step > 1:
        crowns = np.pad(crowns, (0, 1), "edge").astype(np.float32)
        grown = np.where(crowns > 0, crowns, cv2.dilate(crowns, np.ones((3, 3), np.uint8)))
        crowns = grown.astype(np.int32).repeat(step, axis=1).repeat(step, axis=0)
    return np.asarray(crowns[: canopy.shape[0], : canopy.shape[1]] * canopy)


def _depth(canopy: Mask) -> Array:
    """Each pixel's distance to the background. Beyond the image counts as background."""
    return cv2.distanceTransform(np.pad(canopy, 1), cv2.DIST_L2, 5)[1:-1, 1:-1]


def _peaks(depth: Array, least: float) -> tuple[Array, ...]:
    return np.nonzero((depth >= cv2.dilate(depth, np.ones((3, 3), np.uint8))) & (depth >= least))


def _typical_width(radii: Array) -> float:
    """From the radius that half of the inscribed discs' area lies above."""
    radii = np.sort(radii)
    area = np.cumsum(radii.astype(float) ** 2)
    return 2.4 * float(radii[np.searchsorted(area, area[-1] / 2)])


def _solid(canopy: Mask, width: float) -> Mask:
    """Without the holes that a crown has between its branches."""
    if not canopy.size:
        return canopy
    _, gaps, stats, _ = cv2.connectedComponentsWithStats(1 - np.pad(canopy, 1), connectivity=4)
    filled = stats[:, cv2.CC_STAT_AREA] < _LARGEST_HOLE * width**2
    filled[0], filled[gaps[0, 0]] = True, False
    return np.asarray(filled[gaps[1:-1, 1:-1]].view(np.uint8))


def _crown_discs(depth: Array, width: float) -> list[_Disc]:
    """The peaks, largest first, but for those that are a lobe of a larger one."""
    rows, columns = _peaks(depth, _LEAST_RADIUS * width)
    radii = depth[rows, columns]
    order = np.argsort(-radii, kind="stable")
    reach = max(width, 1.5 * float(radii.max(initial=0)))
    nearby: dict[tuple[int, int], list[_Disc]] = defaultdict(list)
    discs = []
    for disc in map(_Disc, rows[order].tolist(), columns[order].tolist(), radii[order].tolist()):
        down, across = int(disc.row / reach), int(disc.column / reach)
        if not any(_is_lobe(disc, larger, depth, width) for larger in nearby[down, across]):
            discs.append(disc)
            for i, j in np.ndindex(3, 3):
                nearby[down + i - 1, across + j - 1].append(disc)
    return discs


def _is_lobe(disc: _Disc, larger: _Disc, depth: Array, width: float) -> bool:
    apart = math.dist(disc[:2], larger[:2])
    if apart < max(_NEAREST_CROWNS * width, larger.radius + disc.radius / 2):
        return True
    if apart >= _NEAREST_WITHOUT_NECK * width:
        return False
    rows, columns = np.linspace(disc[:2], larger[:2], 12).round().astype(int).T
    return bool(depth[rows, columns].min() > _NECK * disc.radius)


def _share_out(solid: Mask, discs: list[_Disc], width: float) -> Array:
    """Give each pixel to the disc with the nearest rim, by choice one that it is joined to."""
    patches = cv2.connectedComponents(solid)[1]
    crowns, best = np.zeros(solid.shape, np.int32), np.full(solid.shape, np.inf, np.float32)
    for number, (row, column, radius) in enumerate(discs, start=1):
        reach = int(radius + width)
        window = np.s_[
            max(0, row - reach) : row + reach + 1, max(0, column - reach) : column + reach + 1
        ]
        down = np.arange(len(solid[window]), dtype=np.float32) - min(row, reach)
        across = np.arange(solid[window].shape[1], dtype=np.float32) - min(column, reach)
        distance = np.sqrt(down[:, None] ** 2 + across**2)
        apart = patches[window] != patches[row, column]
        cost = distance - radius + apart * np.float32(2 * width)
        won = (cost < best[window]) & ~(apart & (distance > _NEAREST_CROWNS * width))
        best[window][won], crowns[window][won] = cost[won], number
    return np.asarray(crowns * solid)
