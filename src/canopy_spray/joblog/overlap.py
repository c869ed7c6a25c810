"""Where pieces of a log lie on one another, counted on a lattice of points."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.joblog.pieces import Strips

_MOST_POINTS = 500_000
_LONGEST_M = 8.0  # a longer piece bridges a gap, and may not have been straight
_FINEST_M = 0.03
_TURN = np.exp(0.4j)  # so that no usual course runs along the lattice
_SAME_FACE_M = 0.6  # two passes put one face this far apart at most; under half a row spacing
_FACE_CORE_M = 0.1


@dataclass(frozen=True)
class Swaths:
    """Pieces of nozzles that all aim down, or all aim sideways."""

    strips: Strips
    along_m: Array  # the odometer at which each begins
    frame: Array  # 0 on the earth, or else 1 and up for each run of odom
    aim: Array  # the direction of a sideways jet, or 0

    @classmethod
    def of(cls, pieces: Array, side: "Array | int", width_m: "Array | float") -> "Swaths":
        strips = Strips(pieces["start_m"], pieces["run_m"], np.broadcast_to(width_m, len(pieces)))
        frame = np.where(pieces["located"], 0, pieces["odom_run"].astype(np.int64) + 1)
        return cls(strips, pieces["along_m"], frame, 1j * side * pieces["forward"])

    @classmethod
    def chained(cls, many: "list[Swaths]") -> "Swaths":
        rows = [(*vars(one.strips).values(), one.along_m, one.frame, one.aim) for one in many]
        start_m, run_m, width_m, *rest = map(np.concatenate, zip(*rows, strict=True))
        return cls(Strips(start_m, run_m, width_m), *rest)

    def __getitem__(self, chosen: Array) -> "Swaths":
        return Swaths(*(one[chosen] for one in vars(self).values()))

    def near(self, others: "Swaths") -> "Swaths":
        """At least those that touch any of `others`."""
        side_m = 2 + max(float(_reach_m(one.strips).max(initial=0)) for one in (self, others)) * 2
        around = np.add.outer([-1, 0, 1], [-1j, 0, 1j]).ravel()
        theirs = np.unique(np.round(others.strips.start_m / side_m))[:, None] + around
        own = np.round(self.strips.start_m / side_m)
        return self[np.isin(own.real * 2**26 + own.imag, theirs.real * 2**26 + theirs.imag)]


def covered_points(asked: Swaths, covering: Swaths, earlier_by_m: float = -np.inf) -> Array:
    """For each of `asked`: how many points it has, and how many of them `covering` took.

    Only a pass that came `earlier_by_m` before on the odometer counts.
    """
    counts = np.zeros((2, len(asked.frame)))
    is_wall = bool(asked.aim.any())
    if is_wall:  # a face is a line, which another pass meets only roughly
        asked, covering = _as_wide(asked, 2 * _FACE_CORE_M), _as_wide(covering, 2 * _SAME_FACE_M)
    area_m2 = np.nansum(abs(covering.strips.run_m) * covering.strips.width_m) * (1 + is_wall)
    area_m2 = max(area_m2, np.nansum(abs(asked.strips.run_m) * asked.strips.width_m))
    step_m = max(_FINEST_M, float(area_m2 / _MOST_POINTS) ** 0.5)
    # A row's two faces lie together, and differ in the quarter of the compass that they face.
    taken = [
        (keys, along_m)
        for offset in ((-0.5, 0.5) if is_wall else (0,))
        for _, keys, along_m in _points(covering, step_m, offset)
    ]
    keys, along_m = map(np.concatenate, zip(([2**63 - 1], [np.inf]), *taken, strict=True))
    order = np.lexsort((along_m, keys))
    keys, along_m = keys[order], along_m[order]
    for owner, own_keys, own_along_m in _points(asked, step_m, 0):
        first = np.searchsorted(keys, own_keys)
        is_taken = (keys[first] == own_keys) & (own_along_m - along_m[first] > earlier_by_m)
        np.add.at(counts[0], owner, 1)
        np.add.at(counts[1], owner[is_taken], 1)
    return counts


def _as_wide(swaths: Swaths, width_m: float) -> Swaths:
    strips = Strips(swaths.strips.start_m, swaths.strips.run_m, np.full(len(swaths.aim), width_m))
    return Swaths(strips, swaths.along_m, swaths.frame, swaths.aim)


def _reach_m(strips: Strips) -> Array:
    return np.asarray(np.hypot(np.minimum(abs(strips.run_m), _LONGEST_M), strips.width_m))


def _points(swaths: Swaths, step_m: float, offset: float) -> Iterator[tuple[Array, Array, Array]]:
    """The lattice points in the swaths: whose each is, a key to its place, and the odometer."""
    strips = swaths.strips
    known = np.isfinite(strips.start_m) & (abs(strips.run_m) > 0) & (abs(strips.run_m) < _LONGEST_M)
    sides = np.ceil(np.where(known, _reach_m(strips), 0) / step_m / 2 + 0.5) * known
    quarter = np.rint(np.angle(swaths.aim) / (np.pi / 2) + offset * 0.999).astype(np.int64) % 4
    layer = swaths.frame % 256 * 4 + quarter * (swaths.aim != 0)
    for side in np.unique(sides[known]):
        steps = np.arange(-side, side + 1)
        around = (steps + 1j * steps[:, None]).ravel()
        owners = np.flatnonzero(sides == side)
        for owner in np.array_split(owners, len(owners) * len(around) // 200_000 + 1):
            start, run = (
                one[owner, None] / (step_m * _TURN) for one in (strips.start_m, strips.run_m)
            )
            point = np.round(start + run / 2) + around
            local = (point - start) * (abs(run) / run)
            inside = (local.real >= 0) & (local.real < abs(run))
            inside &= abs(local.imag) < strips.width_m[owner, None] / step_m / 2
            own, point = owner[np.nonzero(inside)[0]], point[inside]
            column, row = (one.astype(np.int64) % 2**26 for one in (point.real, point.imag))
            keys = layer[own] << 52 | row << 26 | column
            yield own, keys, swaths.along_m[own] + local.real[inside] * step_m
