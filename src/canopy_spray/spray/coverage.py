"""What earlier passes of this job have sprayed."""

from collections import deque

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.boom import Boom
from canopy_spray.spray.settings import ControlSettings

_TILE = 16
_MAX_TILES = 2**18  # 1000 ha, or 200 km of alley; the memory is taken only as it is used
_DOWN_CELL_M, _SIDE_CELL_M = 0.1, 0.2
_ROW_TOLERANCE_M = 0.6  # under half of the closest row spacing
_OFF_ABOVE, _ON_BELOW = 0.55, 0.45


class Coverage:
    """Bits on a sparse grid, in field metres.

    Downward spray has one layer, with 4 by 4 cells to a word. Sideways spray has a layer for each
    quarter of the compass that it is aimed at, which keeps a row's two faces apart, and a word a
    cell, with a bit for each nozzle height.
    """

    def __init__(self, boom: Boom, settings: ControlSettings) -> None:
        self._boom = boom
        heights_m, rank = np.unique(settings.nozzles.z_m, return_inverse=True)
        self._bit = (1 << rank * 16 // max(len(heights_m), 16))[:, None]
        self._cell_m = np.where(boom.down, _DOWN_CELL_M, _SIDE_CELL_M)[:, None]
        # Across a downward band, finely enough to touch each cell; along a sideways line of fire.
        count = max(int(boom.width_m[boom.down].max(initial=0) / 0.07) + 1, 14)
        steps = 1j * ((np.arange(count) + 0.5) / count - 0.5)
        down = boom.down[:, None]
        self._mark_m = steps * np.where(down, boom.width_m[:, None], _SIDE_CELL_M)
        self._probe_m = steps * np.where(down, boom.width_m[:, None], 2 * _ROW_TOLERANCE_M)
        self._probe_quarter = np.arange(count) % 2
        # Marks wait until the whole boom has left them behind, so a pass never meets its own.
        lag_gap_s = abs(settings.valve.open_lag_s - settings.valve.close_lag_s)
        self._wait_m = 2 + np.ptp(settings.nozzles.x_m) + lag_gap_s * settings.limits.max_speed_m_s
        self.clear()

    def clear(self) -> None:
        self._tiles: dict[int, int] = {}
        self._bits = np.zeros((_MAX_TILES + 1) * _TILE**2, np.uint16)  # tile 0 stays empty
        self._waiting: deque[tuple[float, Array, Array, Array]] = deque()
        self._covered: Array = np.zeros(len(self._bit), bool)

    def covered(self, centre_m: Array, forward: complex) -> Array:
        """For each nozzle, whether an earlier pass took most of its band."""
        points_m = centre_m[:, None] + forward * self._probe_m
        quarters = self._quarters(self._boom.side[:, None], forward)
        # Either of the two nearest quarters; the opposite face is in neither.
        layers = np.where(self._boom.down[:, None], 4, (quarters // 1 + self._probe_quarter) % 4)
        slots, bits = self._locate(points_m, slice(None), layers, False)
        sprayed = self._bits[slots] & bits
        share = np.count_nonzero(sprayed, axis=1) / points_m.shape[1]
        mostly = share > np.where(self._covered, _ON_BELOW, _OFF_ABOVE)
        self._covered = np.where(self._boom.down, mostly, share > 0)
        return np.asarray(self._covered)

    def note(self, centre_m: Array, forward: complex, spraying: Array, travelled_m: float) -> None:
        """Record one tick. `travelled_m` is the vehicle's odometer."""
        nozzles = np.flatnonzero(spraying)
        if len(nozzles):
            self._waiting.append(
                (travelled_m, nozzles, centre_m[nozzles], np.full(len(nozzles), forward))
            )
        # Several ticks at once cost little more than one.
        if self._waiting and travelled_m - self._waiting[0][0] > self._wait_m + 0.3:
            due = []
            while self._waiting and travelled_m - self._waiting[0][0] > self._wait_m:
                due.append(self._waiting.popleft()[1:])
            self.mark(*(np.concatenate(part) for part in zip(*due, strict=True)))

    def mark(self, nozzles: Array, centre_m: Array, forward: Array) -> None:
        """Count these commands' spots as sprayed from now on."""
        # A step either way along the track closes the gaps between ticks at speed.
        along_m = np.array([-0.05, 0.05])[:, None, None]
        points_m = centre_m[:, None] + forward[:, None] * (self._mark_m[nozzles] + along_m)
        quarters = np.round(self._quarters(self._boom.side[nozzles], forward)) % 4
        layers = np.where(self._boom.down[nozzles], 4, quarters)[:, None]
        slots, bits = self._locate(points_m, nozzles, layers, True)
        for bit in np.unique(bits):
            self._bits[slots[bits == bit]] |= bit
        self._bits[: _TILE**2] = 0

    @staticmethod
    def _quarters(side: Array, forward: "Array | complex") -> Array:
        return np.asarray(np.angle(forward) / (np.pi / 2) + side)

    def _locate(
        self, points_m: Array, nozzles: "Array | slice", layers: Array, grow: bool
    ) -> tuple[Array, Array]:
        """Each point's word of the store, and its bit."""
        cells, down = points_m / self._cell_m[nozzles], self._boom.down[nozzles, None]
        column, row = np.floor(cells.real).astype(np.int64), np.floor(cells.imag).astype(np.int64)
        bits = np.where(down, 1 << (row & 3) * 4 + (column & 3), self._bit[nozzles])
        column, row = column >> 2 * down, row >> 2 * down
        keys = ((row // _TILE << 28) + column // _TILE) * 8 + layers.astype(np.int64)
        wanted = sorted(set(keys.ravel().tolist()))  # quicker than np.unique on so few
        if grow:
            for key in wanted:
                if len(self._tiles) < _MAX_TILES:
                    self._tiles.setdefault(key, len(self._tiles) + 1)
        tiles = np.array([self._tiles.get(key, 0) for key in wanted], np.int64)
        within = row % _TILE * _TILE + column % _TILE
        return tiles[np.searchsorted(wanted, keys)] * _TILE**2 + within, bits.astype(np.uint16)

    @property
    def problem(self) -> str:
        is_full = len(self._tiles) >= _MAX_TILES
        return "the coverage map is full; start a new job" if is_full else ""
