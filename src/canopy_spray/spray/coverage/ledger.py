"""How much more each nozzle may give, after what this job has already laid at its spot."""

from collections.abc import Mapping

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry.georeference import Georeference
from canopy_spray.spray.boom import Boom
from canopy_spray.spray.coverage.surfaces import GroundDose, WallDose
from canopy_spray.spray.coverage.tiles import CELL_M
from canopy_spray.spray.settings import TICK_S, ControlSettings

MOST_DOSE = 1.45  # times the rate, where a band overlaps sprayed ground in part
_SHUT_FROM, _OPEN_BELOW = 0.8, 0.7  # the share of a band that is sprayed
_CLEAR_M = 1.6 * CELL_M  # a mark this far behind shares no cell with its nozzle
_BATCH_M = 0.1
_REVERSING_M_S = 0.1


class _Group:
    """The nozzles that spray one surface.

    A mark waits, in odom, until its nozzle has left it behind or has turned back. So a pass never
    meets its own spray, and a hover or a step back meets all of it.
    """

    def __init__(self, surface: GroundDose | WallDose, nozzles: Array, lead_m: Array) -> None:
        self.surface, self.nozzles, self._lead_m = surface, nozzles, lead_m
        self.found = surface.read(np.zeros(len(nozzles), complex), 1, 0.0)
        self._waiting: list[tuple[Array, ...]] = []
        self._checked_m = np.zeros(len(nozzles), complex)

    def note(self, odom_m: Array, forward: complex, dose: Array, speed_m_s: Array) -> None:
        if len(own := np.flatnonzero(dose)):
            total = self.found[own] + dose[own, None]
            self._waiting.append(
                (own, odom_m[own], np.full(len(own), forward), speed_m_s[own], total)
            )

    def commit(self, odom_m: Array, speed_m_s: Array, lag_gap_s: float, tie: Georeference) -> None:
        """Several ticks at once cost little more than one."""
        if not self._waiting:
            return
        own, *_, last_m_s, _ = self._waiting[-1]
        has_turned = (speed_m_s[own] * np.sign(last_m_s) < -_REVERSING_M_S).any()
        if not (has_turned or abs(odom_m - self._checked_m).max() > _BATCH_M):
            return
        self._checked_m, marks = odom_m, self.waiting()
        own, at_m, _, then_m_s, _ = marks
        clear_m = _CLEAR_M + self._lead_m[own] + abs(then_m_s) * (lag_gap_s + TICK_S / 2)
        is_due = (abs(odom_m[own] - at_m) > clear_m) & tie.knows_turn
        is_due |= speed_m_s[own] * np.sign(then_m_s) < -_REVERSING_M_S
        self._waiting = [] if is_due.all() else [tuple(column[~is_due] for column in marks)]
        if is_due.any():
            self._mark(tie, *(column[is_due] for column in marks))

    def flush(self, tie: Georeference) -> None:
        if self._waiting:
            self._mark(tie, *self.waiting())
        self._waiting = []

    def waiting(self) -> list[Array]:
        return [np.concatenate(column) for column in zip(*self._waiting, strict=True)]

    def _mark(
        self,
        tie: Georeference,
        own: Array,
        at_m: Array,
        forward: Array,
        speed_m_s: Array,
        dose: Array,
    ) -> None:
        # A step either way along the track closes the gaps between ticks at speed.
        track_m = at_m + forward * speed_m_s * TICK_S * np.array([[-1 / 3], [0], [1 / 3]])
        self.surface.mark(own, tie.to_steady_field(track_m), forward * tie.turn, dose)


class Coverage:
    """In field metres, which are odom's own where there is no fix."""

    def __init__(self, boom: Boom, settings: ControlSettings, tie: Georeference) -> None:
        self._boom, self._nozzles, self._tie = boom, settings.nozzles, tie
        self._lag_gap_s = abs(settings.valve.open_lag_s - settings.valve.close_lag_s)
        self.clear()

    def clear(self) -> None:
        boom, x_m, z_m = self._boom, np.array(self._nozzles.x_m), np.array(self._nozzles.z_m)
        # Bands that overlap share one dose, so a mark also waits for the last of them.
        lead_m = (abs(x_m[:, None] - x_m) * boom.overlaps).max(axis=1)
        self._groups: dict[str, _Group] = {}
        if len(down := np.flatnonzero(boom.down)):
            self._groups["ground"] = _Group(GroundDose(boom.width_m[down]), down, lead_m[down])
        if len(side := np.flatnonzero(~boom.down)):
            wall = WallDose(boom.side[side], z_m[side], boom.width_m[side])
            self._groups["wall"] = _Group(wall, side, lead_m[side])
        self._is_shut = np.zeros(len(x_m), bool)

    def allowance(self, odom_m: Array, forward: complex) -> Array:
        """The share of its dose that each nozzle may give here. Follow it with `note`."""
        tie, (sprayed, peak) = self._tie, np.zeros((2, len(odom_m)))
        field_m = tie.to_steady_field(odom_m)
        for group in self._groups.values():
            own = group.nozzles
            group.found = dose = group.surface.read(field_m[own], forward * tie.turn, tie.drift_m)
            if dose.any():
                sprayed[own], peak[own] = np.minimum(dose, 1).mean(axis=1), group.surface.peak(dose)
        self._is_shut = sprayed >= np.where(self._is_shut, _OPEN_BELOW, _SHUT_FROM)
        return np.where(self._is_shut, 0.0, np.minimum(np.maximum(MOST_DOSE - peak, 0), 1))

    def note(self, odom_m: Array, forward: complex, dose: Array, speed_m_s: Array) -> None:
        """Record one tick. `speed_m_s` is each nozzle's own, and negative backwards."""
        for group in self._groups.values():
            own = group.nozzles
            group.commit(odom_m[own], speed_m_s[own], self._lag_gap_s, self._tie)
            group.note(odom_m[own], forward, dose[own], speed_m_s[own])

    def flush(self) -> None:
        """Enter the marks that wait, before odom loses its meaning."""
        for group in self._groups.values():
            group.flush(self._tie)

    def mark(self, nozzles: Array, field_m: Array, forward: Array) -> None:
        """Count these spots as fully sprayed from now on."""
        track_m = field_m + forward * np.array([[-0.05], [0.05]])
        for group in self._groups.values():
            if (own := np.isin(nozzles, group.nozzles)).any():
                places = np.searchsorted(group.nozzles, nozzles[own])
                group.surface.mark(places, track_m[:, own], forward[own], np.ones((own.sum(), 1)))

    def arrays(self) -> dict[str, Array]:
        arrays = {}
        for name, group in self._groups.items():
            arrays[f"{name}.keys"], arrays[f"{name}.cells"] = group.surface.tiles.arrays()
            own, at_m, forward, *_ = group.waiting() or np.zeros((3, 0), int)
            arrays[f"{name}.nozzles"] = group.nozzles[own]
            arrays[f"{name}.field_m"] = self._tie.to_steady_field(at_m)
            arrays[f"{name}.forward"] = forward * self._tie.turn
        return arrays

    def restore(self, arrays: Mapping[str, Array]) -> None:
        """Raises KeyError or ValueError if the arrays are not of this boom."""
        for name, group in self._groups.items():
            group.surface.restore(arrays[f"{name}.keys"], arrays[f"{name}.cells"])
            self.mark(*(arrays[f"{name}.{part}"] for part in ("nozzles", "field_m", "forward")))

    @property
    def problem(self) -> str:
        is_full = any(group.surface.tiles.is_full for group in self._groups.values())
        return "the coverage map is full; start a new job" if is_full else ""
