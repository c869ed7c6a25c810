"""Find how two overlapping frames must move to coincide."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.arrays import Array
from canopy_spray.survey.canopy_map import Grid
from canopy_spray.survey.sightings import Sighting, unpack

SEARCH_M = 5.0  # three deviations of the gap between two consumer GNSS fixes
_OUTSIDE, _NEUTRAL = 0, 128
_DETAIL_CELLS = 21
_WINDOW_CELLS = 13
_MIN_POINTS = 5
_MIN_AGREEMENT = 0.35
_GROUND_CONTRAST = 2.0


@dataclass(frozen=True, eq=False)
class Patch:
    """A frame on a north-up grid, less its local mean, so that small things count."""

    grid: Grid
    detail: Array  # uint8 about _NEUTRAL, and _OUTSIDE beyond the frame

    @classmethod
    def of_crowns(cls, sighting: Sighting, cell_m: float) -> "Patch":
        grid = Grid.covering(sighting.bounds, cell_m)
        belief, weight = sighting.draw(cv2.blur(unpack(sighting.belief_jpeg), (3, 3)), grid)
        return cls._finish(grid, 0.5 * _detail(belief, weight > 0), weight > 0)

    @classmethod
    def of_ground(cls, sighting: Sighting, cell_m: float) -> "Patch":
        grid = Grid.covering(sighting.bounds, cell_m)
        grey = cv2.cvtColor(unpack(sighting.picture_jpeg), cv2.COLOR_BGR2GRAY)
        grey, weight = sighting.draw(grey, grid)
        is_ground = (sighting.draw(unpack(sighting.belief_jpeg), grid)[0] < 128) & (weight > 0)
        return cls._finish(grid, _GROUND_CONTRAST * _detail(grey, is_ground), weight > 0)

    @classmethod
    def _finish(cls, grid: Grid, detail: Array, is_inside: Array) -> "Patch":
        levels = np.clip(_NEUTRAL + cv2.GaussianBlur(detail, (5, 5), 0), 1, 255)
        return cls(grid, (levels * is_inside).astype(np.uint8))


def _detail(values: Array, is_used: Array) -> Array:
    used, box = is_used.astype(np.float32), (_DETAIL_CELLS, _DETAIL_CELLS)
    mean = cv2.blur(values * used, box) / (cv2.blur(used, box) + 1e-6)
    return np.asarray((values - mean) * used)


@dataclass(frozen=True)
class Tie:
    """The first frame's point p is the second's `second_m + ratio * (p - first_m)`."""

    first_m: complex
    second_m: complex
    ratio: complex
    spread_m: float  # of the points behind it, which says how well `ratio` is known


def find_tie(first: Patch, second: Patch) -> Tie | None:
    """A shift by correlation, then a shift, turn and scale from tracked corners."""
    box = first.grid.box_of(second.grid.bounds)
    if box is None:
        return None
    reach = 2 * math.ceil(SEARCH_M / first.grid.cell_m / 2)
    rows, columns = box
    grid = first.grid.part(
        (
            slice(rows.start - reach, rows.stop + reach),
            slice(columns.start - reach, columns.stop + reach),
        )
    )
    ours, theirs = _cut(first, grid), _cut(second, grid)
    shift = _best_shift(ours[reach:-reach, reach:-reach], theirs, reach)
    if shift is None:
        return None
    theirs = np.roll(theirs, -shift[::-1], axis=(0, 1))
    pairs = _matching_points(ours, theirs)
    if pairs is None:
        return None
    first_m, second_m = grid.points_m(*pairs[0].T), grid.points_m(*(pairs[1] + shift).T)
    first_offsets, second_offsets = first_m - first_m.mean(), second_m - second_m.mean()
    spread_m = float(first_offsets.std())
    ratio = (second_offsets * first_offsets.conj()).mean() / spread_m**2
    return Tie(first_m.mean(), second_m.mean(), ratio, spread_m)


def _cut(patch: Patch, grid: Grid) -> Array:
    cut = np.full(grid.shape, _OUTSIDE, np.uint8)
    cut[grid.box_of(patch.grid.bounds)] = patch.detail[patch.grid.box_of(grid.bounds)]
    return cut


def _best_shift(ours: Array, theirs: Array, reach: int) -> "Array | None":
    """Columns and rows. Each shift is scored on its own overlap, so that none is favoured."""
    (our_mask, our_values), (their_mask, their_values) = (
        (mask := (half != _OUTSIDE).astype(np.float32), (half - np.float32(_NEUTRAL)) * mask)
        for half in (ours[::2, ::2], theirs[::2, ::2])
    )
    product, our_energy, their_energy = (
        cv2.matchTemplate(image, template, cv2.TM_CCORR)
        for image, template in (
            (their_values, our_values),
            (their_mask, our_values**2),
            (their_values**2, our_mask),
        )
    )
    # A sliver of overlap matches anything, so its score is held down.
    floor = 0.1 * max(our_energy.max(), their_energy.max()) + 1e3
    score = product / np.sqrt(np.maximum(our_energy, floor) * np.maximum(their_energy, floor))
    steps = np.linspace(-1, 1, reach + 1)
    # Among rows of like trees several shifts fit, and the least is the likeliest.
    preference = 0.05 * (steps**2 + steps[:, None] ** 2)
    row, column = np.unravel_index((score - preference).argmax(), score.shape)
    return 2 * np.array([column, row]) - reach if score[row, column] > 0.25 else None


def _matching_points(ours: Array, theirs: Array) -> tuple[Array, Array] | None:
    both = ((ours != _OUTSIDE) & (theirs != _OUTSIDE)).view(np.uint8)
    core = cv2.erode(both, np.ones((_WINDOW_CELLS, _WINDOW_CELLS), np.uint8))
    left, top, width, height = cv2.boundingRect(both)
    if not core.any():
        return None
    box = slice(top, top + height), slice(left, left + width)
    ours, theirs = (np.where(both[box], image[box], np.uint8(_NEUTRAL)) for image in (ours, theirs))
    corners = cv2.goodFeaturesToTrack(ours, 40, 0.05, 7, mask=core[box], blockSize=5)
    if corners is None or len(corners) < _MIN_POINTS:
        return None
    tracked, is_found, _ = cv2.calcOpticalFlowPyrLK(  # type: ignore[call-overload]
        ours, theirs, corners, None, winSize=(_WINDOW_CELLS, _WINDOW_CELLS), maxLevel=1
    )
    corners, tracked = (
        points.reshape(-1, 2)[is_found.ravel() > 0] for points in (corners, tracked)
    )
    if len(corners) < _MIN_POINTS:
        return None
    _, agrees = cv2.estimateAffinePartial2D(corners, tracked, ransacReprojThreshold=1.2)
    agrees = agrees.ravel() > 0
    if agrees.sum() < max(_MIN_POINTS, _MIN_AGREEMENT * len(corners)):
        return None
    origin = np.array([left, top], float)
    return corners[agrees] + origin, tracked[agrees] + origin
