"""How much more each nozzle may give, after what this job has already laid at its spot."""

from collections import deque
from collections.abc import Mapping

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry.georeference import Georeference
from canopy_spray.spray.boom import Boom, Sweep
from canopy_spray.spray.coverage.surfaces import GroundDose, WallDose
from canopy_spray.spray.coverage.tiles import CELL_M
from canopy_spray.spray.settings import TICK_S, ControlSettings, Valve

_MOST_DOSE = 1.4  # times the rate, where a band overlaps sprayed ground in part
_LEAST_TOP_UP = 0.08  # of the rate
_SHUT_BELOW, _OPEN_FROM = 0.2, 0.25  # the share of a nozzle's spray that the ground still lacks
_CLEAR_M = 1.6 * CELL_M  # a mark this far behind shares no cell with its nozzle
_BATCH_M = 0.1
_REVERSING_M_S = 0.1


class _Group:
    """The nozzles that spray one surface.

    A mark waits, in odom, until its nozzle has left it behind or has turned back. So a pass never
    meets its own spray, and a hover or a step back meets all of it.
    """

    def __init__(
        self, surface: GroundDose | WallDose, nozzles: Array, lead_m: Array, valve: Valve
    ) -> None:
        self.surface, self.nozzles, self._lead_m = surface, nozzles, lead_m
        self.found = surface.read(np.zeros(len(nozzles), complex), 1, 0.0)
        self._lag_ticks = round(valve.open_lag_s / TICK_S), round(valve.close_lag_s / TICK_S)
        self._slower = valve.slower
        ticks, nothing = max(self._lag_ticks) + 1, np.zeros(len(nozzles))
        self._in_flight = deque([(nothing, self.found)] * ticks, ticks)
        self._waiting: list[tuple[Array, ...]] = []
        self._checked_m = np.zeros(len(nozzles), complex)

    def note(self, sweep: Sweep, dosed_m_s: Array) -> None:
        """Take a tick's command, and mark what arrives from earlier ones where it really lands."""
        self._in_flight.appendleft((dosed_m_s[self.nozzles], self.found))
        (opened_m_s, found), (closed_m_s, _) = (self._in_flight[lag] for lag in self._lag_ticks)
        arriving_m_s = self._slower(opened_m_s, closed_m_s)
        if len(own := np.flatnonzero(arriving_m_s)):
            nozzles = self.nozzles[own]
            speed_m_s = sweep.speed_m_s[nozzles]
            across_m_s = speed_m_s[:, None] - sweep.turn_rad_s * self.surface.left_m[own]
            dose = found[own] + arriving_m_s[own, None] / np.maximum(abs(across_m_s), 0.01)
            forward = np.full(len(own), sweep.forward)
            self._waiting.append((own, sweep.centre_m[nozzles], forward, speed_m_s, dose))

    def commit(self, sweep: Sweep, tie: Georeference) -> None:
        """Several ticks at once cost little more than one."""
        if not self._waiting:
            return
        odom_m, speed_m_s = sweep.centre_m[self.nozzles], sweep.speed_m_s[self.nozzles]
        own, *_, last_m_s, _ = self._waiting[-1]
        has_turned = (speed_m_s[own] * np.sign(last_m_s) < -_REVERSING_M_S).any()
        if not (has_turned or abs(odom_m - self._checked_m).max() > _BATCH_M):
            return
        self._checked_m, marks = odom_m, self.waiting()
        own, at_m, _, then_m_s, _ = marks
        clear_m = _CLEAR_M + self._lead_m[own] + abs(then_m_s) * TICK_S / 2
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
        self._valve = settings.valve
        self.clear()

    def clear(self) -> None:
        boom, x_m, z_m = self._boom, np.array(self._nozzles.x_m), np.array(self._nozzles.z_m)
        # Bands that overlap share one dose, so a mark also waits for the last of them.
        lead_m = (abs(x_m[:, None] - x_m) * boom.overlaps).max(axis=1)
        self._groups: dict[str, _Group] = {}
        if len(down := np.flatnonzero(boom.down)):
            self._groups["ground"] = _Group(
                GroundDose(boom.width_m[down]), down, lead_m[down], self._valve
            )
        if len(side := np.flatnonzero(~boom.down)):
            wall = WallDose(boom.side[side], z_m[side], boom.width_m[side])
            self._groups["wall"] = _Group(wall, side, lead_m[side], self._valve)
        self._is_shut: Array = np.zeros(len(x_m), bool)

    def allowance(self, odom_m: Array, forward: complex) -> Array:
        """The share of its dose that each nozzle may give here. Follow it with `note`."""
        tie, (allowed, needed) = self._tie, np.ones((2, len(odom_m)))
        field_m = tie.to_steady_field(odom_m)
        for group in self._groups.values():
            own = group.nozzles
            group.found = dose = group.surface.read(field_m[own], forward * tie.turn, tie.drift_m)
            if dose.any():
                lacking = np.maximum(1 - dose, 0)
                allowed[own] = np.minimum(
                    lacking.max(axis=1), _MOST_DOSE - group.surface.peak(dose)
                )
                needed[own] = np.minimum(lacking, allowed[own, None]).mean(axis=1)
        worth = np.where(self._is_shut, _OPEN_FROM, _SHUT_BELOW)
        self._is_shut = (allowed < _LEAST_TOP_UP) | (needed < worth * allowed)
        return np.where(self._is_shut, 0.0, allowed)

    def note(self, sweep: Sweep, dosed_m_s: Array) -> None:
        """Record one tick. `dosed_m_s` is the speed at which each command gives its whole dose."""
        for group in self._groups.values():
            group.commit(sweep, self._tie)
            group.note(sweep, dosed_m_s)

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
