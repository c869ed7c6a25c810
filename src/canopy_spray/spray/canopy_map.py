"""The rolling map of what the cameras have seen near the vehicle."""

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.boom import Boom, Landing

_FADE_S = 1.5  # a newer view outweighs an older one by e for each of these between them
_KEEP_S = 120.0  # then odometry has drifted, and the spot counts as unseen
_GRID_CELLS = 512  # over twice the furthest that a camera reports
_WALL_COLUMNS, _WALL_ROWS = 2048, 128
_ROW_TOLERANCE_M = 1.0


class _Evidence:
    """Running means of cover and depth, in numbered slots."""

    def __init__(self, slots: int) -> None:
        self.stamp_s = np.zeros(slots)
        self.weight, self.cover, self.depth_m = np.zeros((3, slots), np.float32)

    def add(self, slots: Array, cells: Array, stamp_s: float) -> None:
        # A second camera's frame can be older than what is stored.
        age_s = np.maximum(stamp_s - self.stamp_s[slots], 0).astype(np.float32)
        weight = self.weight[slots] * np.exp(np.minimum(age_s, _KEEP_S) / -_FADE_S)
        weight += cells["weight"]
        share = cells["weight"] / weight
        for mean, new in ((self.cover, cells["cover"]), (self.depth_m, np.fmax(cells["depth"], 0))):
            old = mean[slots]
            mean[slots] = old + share * (new - old)
        self.weight[slots], self.stamp_s[slots] = weight, stamp_s


class _TopMap:
    """Cells seen from above, on a grid that wraps round."""

    def __init__(self, cell_m: float) -> None:
        self.cell_m = cell_m
        self._evidence = _Evidence(_GRID_CELLS**2)
        self._owner = np.zeros(_GRID_CELLS**2, np.int64)

    def _locate(self, x_m: Array, y_m: Array) -> tuple[Array, Array]:
        """Slots, and numbers that tell apart the places that share a slot."""
        column = np.floor(x_m / self.cell_m).astype(np.int64)
        row = np.floor(y_m / self.cell_m).astype(np.int64)
        last = _GRID_CELLS - 1
        return (row & last) * _GRID_CELLS + (column & last), (row << 32) + column

    def add(self, cells: Array, stamp_s: float) -> None:
        slots, places = self._locate(cells["x"], cells["y"])
        self._evidence.weight[slots[self._owner[slots] != places]] = 0
        self._owner[slots] = places
        self._evidence.add(slots, cells, stamp_s)

    def read(self, points_m: Array, now_s: float) -> tuple[Array, Array, Array]:
        slots, places = self._locate(points_m.real, points_m.imag)
        evidence = self._evidence
        seen = (self._owner[slots] == places) & (evidence.weight[slots] > 0)
        seen &= evidence.stamp_s[slots] > now_s - _KEEP_S
        return seen, evidence.cover[slots], evidence.depth_m[slots]


class _WallMap:
    """Cells seen from the side, as upright columns that each face one way.

    Successive frames put the same face at slightly different distances, as the vehicle wanders
    in the alley, so a nozzle reads every column in its line of fire.
    """

    def __init__(self, cell_m: float) -> None:
        self.cell_m = cell_m
        self._evidence = _Evidence(_WALL_COLUMNS * _WALL_ROWS)
        self._place_m = np.full(_WALL_COLUMNS, complex(np.inf, 0))
        self._normal = np.zeros(_WALL_COLUMNS, complex)
        self._columns: dict[tuple[int, int, int], int] = {}  # least recently seen first

    def add(self, cells: Array, stamp_s: float) -> None:
        places_m, first, column_of_cell = np.unique(
            cells["x"] + 1j * cells["y"], return_index=True, return_inverse=True
        )
        normals = cells["normal_x"][first] + 1j * cells["normal_y"][first]
        numbers = (places_m.real / self.cell_m, places_m.imag / self.cell_m)
        quadrants = np.round(np.angle(normals) / (np.pi / 2)) % 4
        keys = np.round([*numbers, quadrants]).astype(np.int64).T.tolist()
        columns = np.array([self._column(tuple(key)) for key in keys])
        self._place_m[columns], self._normal[columns] = places_m, normals
        self._evidence.add(
            columns[column_of_cell] * _WALL_ROWS + self._rows(cells["z"]), cells, stamp_s
        )

    def _column(self, key: tuple[int, int, int]) -> int:
        column = self._columns.pop(key, len(self._columns))
        if column == _WALL_COLUMNS:
            column = self._columns.pop(next(iter(self._columns)))
            self._evidence.weight[column * _WALL_ROWS : (column + 1) * _WALL_ROWS] = 0
        self._columns[key] = column
        return column

    def _rows(self, height_m: Array) -> Array:
        return np.floor(height_m / self.cell_m).astype(np.int64) % _WALL_ROWS

    def read(
        self, points_m: Array, aim: complex, heights_m: Array, now_s: float
    ) -> tuple[Array, Array, Array]:
        """At (..., nozzles) points on one side's face, for (nozzles, samples) heights."""
        middle_m = points_m.mean()
        radius_m = abs(points_m - middle_m).max() + _ROW_TOLERANCE_M + self.cell_m
        near = np.flatnonzero(abs(self._place_m - middle_m) < radius_m)
        near = near[(self._normal[near] / aim).real < -0.8]
        offset_m = (self._place_m[near] - points_m[..., None]) / aim
        in_line = np.maximum(1 - abs(offset_m.imag) / self.cell_m, 0)
        in_line *= abs(offset_m.real) < _ROW_TOLERANCE_M
        used = in_line.any(axis=tuple(range(points_m.ndim)))
        near, in_line = near[used], in_line[..., None, used]

        evidence = self._evidence
        slots = near[:, None] * _WALL_ROWS + self._rows(heights_m)[:, None]
        age_s = np.maximum(now_s - evidence.stamp_s[slots], 0)
        weight = evidence.weight[slots] * np.exp(age_s / -_FADE_S) * (age_s < _KEEP_S)
        total, cover, depth_m = (
            (in_line @ values)[..., 0, :]
            for values in (weight, weight * evidence.cover[slots], weight * evidence.depth_m[slots])
        )
        seen = total > 0
        total[~seen] = 1
        return seen, cover / total, depth_m / total


class CanopyMap:
    def __init__(self, boom: Boom, margin_m: float) -> None:
        self._boom = boom
        self._along_m = np.array([0, -margin_m, margin_m] if margin_m else [0.0])[:, None, None]
        # Staggered along the track, so that a band does not cross a row of cells all at once.
        stagger_m = 0.05 * (-1) ** np.arange(boom.across_m.shape[1])
        self._band_m = self._along_m[..., None] + stagger_m + 1j * boom.across_m[boom.down]
        self._groups = {side: np.flatnonzero(boom.side == side) for side in set(boom.side.tolist())}
        self._top: _TopMap | None = None
        self._wall: _WallMap | None = None

    def clear(self) -> None:
        self._top = self._wall = None

    def add(self, cells: Array, stamp_s: float) -> bool:
        """Fuse one frame's cells. False if they are not the size of those in the map."""
        cell_m = round(float(cells["size"][0]), 6)
        layer: _TopMap | _WallMap
        if cells["normal_z"][0] > 0.5:
            layer = self._top = self._top or _TopMap(cell_m)
        else:
            layer = self._wall = self._wall or _WallMap(cell_m)
        if layer.cell_m == cell_m:
            layer.add(cells, stamp_s)
        return layer.cell_m == cell_m

    def read(self, landing: Landing, now_s: float) -> tuple[Array, Array]:
        """Cover and depth of each band, shaped as `landing.centre_m`. Unseen cover is NaN."""
        shape = (len(self._along_m), *landing.centre_m.shape, self._boom.across_m.shape[1])
        seen, cover, depth_m = np.zeros((3, *shape))
        for side, nozzles in self._groups.items():
            centre_m = landing.centre_m[:, nozzles]
            if not side and self._top:
                points_m = centre_m[..., None] + landing.forward[..., None] * self._band_m
                found = self._top.read(points_m, now_s)
            elif side and self._wall:
                points_m = centre_m + landing.forward * self._along_m
                heights_m = landing.height_m[nozzles, None] + self._boom.across_m[nozzles]
                found = self._wall.read(
                    points_m, 1j * side * landing.forward[0, 0], heights_m, now_s
                )
            else:
                continue
            seen[:, :, nozzles], cover[:, :, nozzles], depth_m[:, :, nozzles] = found
        # The unseen part of a band counts as empty. The margins take the most that is in reach.
        cover *= seen
        total = cover.sum(axis=-1)
        band_cover = np.where(seen[0].any(axis=-1), total.max(axis=0) / shape[-1], np.nan)
        return band_cover, (cover * depth_m).sum(axis=(0, -1)) / (total.sum(axis=0) + 1e-9)
