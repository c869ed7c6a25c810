"""The dose that lies on the ground, and on the rows' faces, in multiples of the rate."""

from collections import deque

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.coverage.tiles import CELL_M, Tiles

_WINDOW_M = 0.4  # of a band; a narrower strip of overlap is within the spray's own spread
_LEVELS = 32  # to a full dose
_RECENT = 0x80  # a flag beside the level
_RECENT_BATCHES = 100  # about ten metres of spraying
_ROW_TOLERANCE_M = 0.6  # under half of the closest row spacing
_SLICES = 32


class GroundDose:
    """Under downward nozzles. A dose is sampled at `across_m` of each band."""

    def __init__(self, width_m: Array) -> None:
        self.tiles = Tiles(np.uint8, 32)
        count = int(width_m.max() / (0.7 * CELL_M)) + 1
        shares = (np.arange(count) + 0.5) / count - 0.5
        self.left_m = width_m[:, None] * shares
        self._across_m = 1j * self.left_m
        apart_m = abs(self._across_m[:, :, None] - self._across_m[:, None])
        inside = apart_m <= _WINDOW_M / 2
        # Over a whole window even at a band's edge, but no wider than the band.
        self._windows = inside / inside.sum(axis=2).max(axis=1)[:, None, None]
        self._recent: deque[Array] = deque()

    def read(self, centre_m: Array, forward: complex, slack_m: float) -> Array:
        """What surely lies there, if older marks may be `slack_m` out of place."""
        points_m = centre_m[:, None] + forward * self._across_m
        cells = self.tiles.cells[self.tiles.slots(points_m)]
        levels = cells % _RECENT
        if slack_m > CELL_M and levels.any():
            shifts_m = slack_m * forward * np.array([1, 1j, -1, -1j])[:, None, None]
            around = self.tiles.cells[self.tiles.slots(points_m + shifts_m)] % _RECENT
            levels = np.where(cells >= _RECENT, levels, np.minimum(levels, around.min(axis=0)))
        return np.asarray(levels / _LEVELS)

    def peak(self, dose: Array) -> Array:
        return np.asarray((self._windows @ dose[..., None]).max(axis=(1, 2)))

    def mark(self, nozzles: Array, track_m: Array, forward: Array, dose: Array) -> None:
        """`track_m` is (steps, marks)."""
        points_m = track_m[..., None] + forward[:, None] * self._across_m[nozzles]
        slots = self.tiles.slots(points_m, grow=True)
        levels = np.minimum(np.rint(dose * _LEVELS), _RECENT - 1).astype(np.uint8)
        self.tiles.cells[slots] |= _RECENT
        self.tiles.combine(np.maximum, slots, np.broadcast_to(levels | _RECENT, slots.shape))
        self._recent.append(slots)
        if len(self._recent) > _RECENT_BATCHES:
            self.tiles.cells[self._recent.popleft()] &= _RECENT - 1

    def restore(self, keys: Array, cells: Array) -> None:
        self.tiles.restore(keys, cells % _RECENT)


class WallDose:
    """Beside sideways nozzles: a bit for each slice of height, so a dose is whole or none.

    There is a layer for each quarter of the compass that spray is aimed at, which keeps a row's
    two faces apart.
    """

    def __init__(self, side: Array, height_m: Array, width_m: Array) -> None:
        self.tiles, self._side = Tiles(np.uint32, 8), side
        low_m, high_m = (height_m - width_m / 2).min(), (height_m + width_m / 2).max()
        heights_m = height_m[:, None] + width_m[:, None] * (np.arange(5) - 2) / 5
        slices = (heights_m - low_m) / (high_m - low_m) * _SLICES
        self._bits = (1 << slices.astype(np.int64)).astype(np.uint32)
        self.left_m = np.zeros(heights_m.shape)
        # Marks take every slice between those that are sampled.
        self._bands = (2 * self._bits[:, -1].astype(np.int64) - self._bits[:, 0]).astype(np.uint32)
        # Along the line of fire.
        reach = np.linspace(-1, 1, int(2 * _ROW_TOLERANCE_M / CELL_M) + 2)
        self._fire_m = 1j * _ROW_TOLERANCE_M * reach

    def read(self, centre_m: Array, forward: complex, slack_m: float) -> Array:
        """A drift across the row is not allowed for: it can only lead to spraying again."""
        quarter = np.floor(_quarters(self._side, forward)).astype(np.int64)
        # In either of the two nearest quarters; the opposite face is in neither.
        layers = (quarter[:, None] + np.arange(2)[:, None, None]) % 4
        slots = self.tiles.slots(centre_m[:, None] + forward * self._fire_m, layers)
        marked = np.bitwise_or.reduce(self.tiles.cells[slots], axis=(0, 2))
        return np.asarray((marked[:, None] & self._bits > 0) * 1.0)

    def peak(self, dose: Array) -> Array:
        return np.asarray(dose.mean(axis=1))

    def mark(self, nozzles: Array, track_m: Array, forward: Array, dose: Array) -> None:
        points_m = track_m[..., None] + forward[:, None] * CELL_M * np.array([-0.5j, 0.5j])
        layers = np.rint(_quarters(self._side[nozzles], forward)).astype(np.int64)[:, None] % 4
        slots = self.tiles.slots(points_m, layers, grow=True)
        bands = np.broadcast_to(self._bands[nozzles, None], slots.shape)
        self.tiles.combine(np.bitwise_or, slots, bands)

    def restore(self, keys: Array, cells: Array) -> None:
        self.tiles.restore(keys, cells)


def _quarters(side: Array, forward: "Array | complex") -> Array:
    return np.asarray(np.angle(forward) / (np.pi / 2) + side)
