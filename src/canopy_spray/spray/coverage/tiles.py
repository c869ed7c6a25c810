"""A grid without bounds, whose memory is taken only where it is written."""

import numpy as np

from canopy_spray.base.arrays import Array

CELL_M = 0.125
_MAX_BYTES = 2**28


class Tiles:
    def __init__(self, kind: type, side: int) -> None:
        self._side = side
        self._most = _MAX_BYTES // (side**2 * np.dtype(kind).itemsize)
        self._numbers: dict[int, int] = {}
        self.cells: Array = np.zeros((self._most + 1) * side**2, kind)  # tile 0 stays empty

    @property
    def is_full(self) -> bool:
        return len(self._numbers) >= self._most

    def slots(self, points_m: Array, layers: "Array | int" = 0, grow: bool = False) -> Array:
        """Each point's index in `cells`. There are four layers."""
        side, places = self._side, points_m / CELL_M
        column, row = np.floor(places.real).astype(np.int64), np.floor(places.imag).astype(np.int64)
        keys = ((row // side << 28) + column // side) * 4 + layers
        wanted = sorted(set(keys.ravel().tolist()))  # quicker than np.unique on so few
        if grow:
            for key in wanted:
                if not self.is_full:
                    self._numbers.setdefault(key, len(self._numbers) + 1)
        numbers = np.array([self._numbers.get(key, 0) for key in wanted], np.int64)
        tiles = numbers[np.searchsorted(wanted, keys)]
        return np.asarray(tiles * side**2 + row % side * side + column % side)

    def combine(self, how: np.ufunc, slots: Array, values: Array) -> None:
        how.at(self.cells, slots, values)
        self.cells[: self._side**2] = 0

    def arrays(self) -> tuple[Array, Array]:
        """Copies of the tiles' keys and cells."""
        keys = np.fromiter(self._numbers, np.int64, len(self._numbers))
        return keys, self.cells[self._side**2 : (len(keys) + 1) * self._side**2].copy()

    def restore(self, keys: Array, cells: Array) -> None:
        """Raises ValueError if they do not fit together."""
        self.cells[self._side**2 : (len(keys) + 1) * self._side**2] = cells
        self._numbers = {key: number for number, key in enumerate(keys.tolist(), start=1)}
