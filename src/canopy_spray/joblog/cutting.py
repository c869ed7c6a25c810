"""A log's ticks, a part at a time, to pieces of each nozzle's track."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.joblog.flow_log import GAP_S, PARKED_EVERY_S, FlowLog
from canopy_spray.joblog.pieces import PIECE, course_step
from canopy_spray.spray.metering import is_treated
from canopy_spray.spray.reasons import Reason
from canopy_spray.spray.settings import TICK_S

GAP = -1  # the reason of a piece that stands for a gap in the log
CODE = {reason: code for code, reason in enumerate(Reason, 1)}
SWITCHED_OFF = [CODE[Reason.disarmed], CODE[Reason.stopped], CODE[Reason.shutdown]]
_ADRIFT = [CODE[Reason.too_slow], CODE[Reason.moving_sideways]]
_MOST_PIECES = 1_000_000
_ROW_BYTES = 100
_Ticks = dict[str, Array]


class Gap(NamedTuple):
    at_s: float  # into the log
    from_s: float  # the stamps on either side
    to_s: float
    tank_used_l: float  # NaN where the count cannot tell


class Cutter:
    """Give it the parts, and then read its attributes."""

    def __init__(self, description: dict[str, Any], log_bytes: int) -> None:
        self._parameters = parameters = description["parameters"]
        count, self._log_rows = len(parameters["nozzles.names"]), max(log_bytes / _ROW_BYTES, 1)
        self._overrun_s = 0.0
        if description.get("counts_valve_lags"):
            self._overrun_s = parameters["valve.close_lag_s"] - parameters["valve.open_lag_s"]
        self._length_m = float(np.clip(self._log_rows * 2e-7, 0.2, 2))
        self._usual_s, self._least_l_min = TICK_S, np.full(count, np.inf)
        self._history = np.zeros((0, 2, count))
        self._odom_run = 0
        aims = np.resize(parameters.get("nozzles.aim", "down"), count)
        self._sides = [np.flatnonzero(aims == aim) for aim in ("left", "right") if aim in aims]
        self.frame: LocalFrame | None = None
        self.pieces: list[list[Array]] = [[np.zeros(0, PIECE)] for _ in range(count)]
        self.reason_names = [""]
        self.gaps: list[Gap] = []
        self.stamps_s: tuple[float, float] | None = None  # the first and the last
        self.lines_lost, self.duration_s, self.spraying_s, self.held_s = 0, 0.0, 0.0, 0.0
        self.open_s, self.peak_l_min = np.zeros((2, count))

    def read(self, parts: Iterable[FlowLog]) -> None:
        for ticks, after in self._with_next_tick(parts):
            self._time(ticks, after)
            self._cut(ticks, self._amounts(ticks))

    def _with_next_tick(self, parts: Iterable[FlowLog]) -> Iterator[tuple[_Ticks, _Ticks]]:
        ticks = None
        for part in parts:
            self.lines_lost += part.lines_lost
            self.reason_names = part.reason_names
            if len(part.stamp_s):
                self.stamps_s = (self.stamps_s or part.stamp_s)[0], part.stamp_s[-1]
                following = part.columns | {"stamp_s": part.stamp_s, "reason": part.reason_codes}
                if ticks:
                    yield ticks, {name: values[:1] for name, values in following.items()}
                ticks = following
        if ticks:
            yield ticks, {name: values[:0] for name, values in ticks.items()}

    def _time(self, ticks: _Ticks, after: _Ticks) -> None:
        """A command stands until the next. Across a gap or a clock jump it counts for one tick."""
        stamp_s, reason, speed_m_s, tank_l = (
            np.concatenate([ticks[name], after[name]])
            for name in ("stamp_s", "reason", "speed_m_s", "tank_l")
        )
        steps_s = np.diff(stamp_s)
        slow_m_s = self._parameters.get("limits.min_speed_m_s", 0.2) + 0.01
        parked = ((reason > 0) & ~(abs(speed_m_s) > slow_m_s)).all(axis=1)
        parked = parked[:-1] & parked[1:] & (reason[:-1, 0] == reason[1:, 0])
        if len(working_s := steps_s[(steps_s > 0) & ~parked]) > 2:
            self._usual_s = float(np.median(working_s))
        longest_s = max(GAP_S, 2 * self._usual_s) + PARKED_EVERY_S * parked
        is_gap = (steps_s < 0) | (steps_s > longest_s)
        last_s = self._usual_s if len(steps_s) or self.duration_s else 0.0
        seconds = np.append(np.where(is_gap, self._usual_s, steps_s), last_s)
        ticks["seconds"] = seconds = seconds[: len(ticks["stamp_s"])]
        ends_s = self.duration_s + np.cumsum(seconds)
        self.duration_s, gaps = float(ends_s[-1]), np.flatnonzero(is_gap)
        for at in gaps:
            last_l = ticks["flow_l_min"][at].sum() * seconds[at] / 60
            used_l = tank_l[at, 0] - tank_l[at + 1, 0] - last_l
            is_told = used_l > -0.01 and reason[at, 0] != CODE[Reason.shutdown]  # not refilled
            from_s, to_s = stamp_s[at : at + 2]
            self.gaps.append(Gap(ends_s[at], from_s, to_s, used_l if is_told else np.nan))
        ticks["first_s"] = ends_s - seconds
        ticks["odom_restarts"] = ticks["reason"][:, 0] == CODE[Reason.odometry_jump]
        if len(gaps):
            fill = {"reason": GAP, "seconds": 0, "first_s": ends_s[gaps]}
            # A controller that is still armed has not been restarted, so neither has odom.
            fill["odom_restarts"] = reason[gaps + 1, 0] == CODE[Reason.disarmed]
            for name, values in ticks.items():
                ticks[name] = np.insert(values, gaps + 1, fill.get(name, np.nan), axis=0)

    def _amounts(self, ticks: _Ticks) -> _Ticks:
        seconds, free = ticks["seconds"][:, None], ticks["reason"] == 0
        flow, wanted, full = (
            np.fmax(ticks[f"{kind}_l_min"], 0) for kind in ("flow", "wanted", "blanket")
        )
        self.spraying_s += float(ticks["seconds"] @ (flow > 0).any(axis=1))
        self.held_s += float(ticks["seconds"] @ ~free.all(axis=1))
        self.open_s += ticks["seconds"] @ (flow > 0)
        self.peak_l_min = np.maximum(self.peak_l_min, flow.max(axis=0))
        # Pulses are given at the valve's least flow, so a log that has any shows what that is.
        own_least_l_min = np.where(flow > 0, flow, np.inf).min(axis=0)
        self._least_l_min = np.minimum(self._least_l_min, own_least_l_min)
        least_l_min = np.nan_to_num(self._least_l_min, posinf=0)
        ticks["treated"] = is_treated(flow, wanted, full, least_l_min)
        extra_l_min, extra_treated = self._through_valve(flow, ticks["treated"])

        speed_m_s, cover = np.fmax(abs(ticks["speed_m_s"]), 0), ticks["cover"]
        ticks["canopy"] = cover > self._parameters.get("dose.min_cover", 0.1)
        vehicle_m_s = abs(np.nan_to_num(ticks["speed_m_s"]).mean(axis=1, keepdims=True))
        length_m, minutes = speed_m_s * seconds, seconds / 60
        # What a valve adds after a stop may fall on a parked sprayer's long tick.
        lagging_s = np.minimum(seconds, 2 * self._usual_s)
        used_l, extra_l = flow * minutes, extra_l_min * lagging_s / 60
        treated_m = length_m * ticks["treated"] + speed_m_s * lagging_s * extra_treated
        wall_m = np.zeros(free.shape)
        for side in self._sides:
            own_m = treated_m.T[side]
            wall_m.T[side] = own_m * (own_m.max(axis=0) / np.maximum(own_m.sum(axis=0), 1e-12))
        return {
            "length_m": length_m,
            "span_m": np.broadcast_to(vehicle_m_s * seconds, free.shape),
            "seconds": np.broadcast_to(seconds, free.shape),
            "seen_s": seconds * (cover >= 0),
            "canopy_s": seconds * ticks["canopy"],
            "cover_s": seconds * np.fmax(cover, 0),
            "treated_m": treated_m,
            "wall_m": wall_m,
            "used_l": used_l,
            "delivered_l": used_l + extra_l,
            "wanted_l": wanted * minutes * free,
            "blanket_l": full * minutes * free,
            # At a crown's edge the controller has allowed for the lags, but not within a pulse.
            "short_l": (wanted * minutes - used_l - extra_l * (full < least_l_min)) * free,
        }

    def _through_valve(self, flow_l_min: Array, treated: Array) -> tuple[Array, Array]:
        """What unequal lags add to each or take off: a rise waits for one, a fall the other."""
        if not self._overrun_s:
            return np.zeros(1), np.zeros(1)
        whole, part = divmod(abs(self._overrun_s) / self._usual_s, 1)
        count, slower = int(whole) + 1, np.maximum if self._overrun_s > 0 else np.minimum
        given = np.stack([flow_l_min, treated], axis=1)
        padded = np.concatenate([np.zeros((count, *given.shape[1:])), self._history, given])
        self._history, passed = padded[-count:], given
        for back in range(1, count + 1):
            passed, before = slower(passed, padded[-back - len(given) : -back]), passed
        extra = before + part * (passed - before) - given
        return extra[:, 0], extra[:, 1]

    def _starts(self, ticks: _Ticks, length_m: Array) -> Array:
        """Where a nozzle's piece ends, and its next begins."""
        reason, count = ticks["reason"], len(length_m)
        adrift = np.asarray(is_adrift(reason, ticks["x_m"]).all(axis=1, keepdims=True))
        tick = np.arange(count)
        # A heading that wavers about a point of the compass must not cut at every tick.
        heading = np.exp(1j * np.radians(np.fmax(ticks["course_deg"][::5, :1], 0)))
        states = [
            np.where(adrift, tick[:, None] // 25, np.cumsum(length_m, axis=0) // self._length_m),
            course_step(heading)[tick // 5],
            reason,
            np.isnan(ticks["latitude_deg"]),
        ]
        finer = [
            ticks["treated"],
            ticks["wanted_l_min"] > 0,
            ticks["canopy"],
            np.isnan(ticks["cover"]),
        ]
        starts = np.zeros(reason[1:].shape, bool)
        for state in states:
            starts |= state[1:] != state[:-1]
        for state in finer:  # however a long log flickers, its pieces must fit in memory
            more = starts | ((state[1:] != state[:-1]) & ~adrift[1:])
            if more.sum() * self._log_rows < _MOST_PIECES * reason.size:
                starts = more
        return np.vstack([np.ones_like(reason[:1], bool), starts])

    def _cut(self, ticks: _Ticks, amounts: _Ticks) -> None:
        count = len(ticks["seconds"])
        starts = np.flatnonzero(self._starts(ticks, amounts["length_m"]).T)
        nozzle, tick = np.divmod(starts, count)
        pieces = np.zeros(len(starts), PIECE)
        for name, values in amounts.items():
            pieces[name] = np.add.reduceat(values.T.ravel(), starts)
        pieces["first_s"], pieces["reason"] = ticks["first_s"][tick], ticks["reason"][tick, nozzle]
        restarts = ticks["odom_restarts"]
        runs = self._odom_run + np.cumsum(np.diff(restarts, prepend=False) & restarts)
        pieces["odom_run"], self._odom_run = runs[tick], int(runs[-1])

        last = tick + np.diff(starts, append=ticks["reason"].size) - 1
        course_deg = np.fmax(ticks["course_deg"][(tick + last + 1) // 2, nozzle], 0)
        pieces["forward"] = np.exp(1j * np.radians(90 - course_deg))
        place_m, pieces["located"] = self._places_m(ticks, tick, nozzle)
        way = pieces["forward"] * self._senses(ticks, tick, last, nozzle)
        # A command's spot is half a nominal tick past its start, however long it then stood.
        lead_m = np.fmax(abs(ticks["speed_m_s"][tick, nozzle]), 0) * TICK_S / 2
        pieces["start_m"], pieces["run_m"] = place_m - lead_m * way, pieces["length_m"] * way
        bounds = np.searchsorted(nozzle, np.arange(1, len(self.pieces)))
        for kept, own in zip(self.pieces, np.split(pieces, bounds), strict=True):
            kept.append(own.copy())  # so that each nozzle's can be freed by itself

    def _places_m(self, ticks: _Ticks, tick: Array, nozzle: Array) -> tuple[Array, Array]:
        """And whether each is on the earth."""
        place_m = ticks["x_m"][tick, nozzle] + 1j * ticks["y_m"][tick, nozzle]
        degrees = np.array(
            [ticks[name][tick, nozzle] for name in ("latitude_deg", "longitude_deg")]
        )
        if (located := np.isfinite(degrees).all(axis=0)).any():
            self.frame = self.frame or LocalFrame(*degrees[:, located][:, 0])
            place_m[located] = self.frame.to_metres(*degrees[:, located])
        return place_m, located

    def _senses(self, ticks: _Ticks, first: Array, last: Array, nozzle: Array) -> Array:
        """-1 where a piece runs against the heading. The logged speed does not tell."""
        senses, reason = np.ones(len(first)), ticks["reason"][first, nozzle]
        may_reverse = (reason > 0) | bool(self._parameters.get("limits.allow_reverse"))
        if len(chosen := np.flatnonzero(may_reverse)):
            # Over a second or so, since the spot also steps between those of the two lags.
            ends = np.maximum(first[chosen] - 25, 0), np.minimum(last[chosen] + 25, last.max())
            is_free = reason[chosen] == 0
            before_m, after_m = (
                self._places_m(ticks, np.where(is_free, wide, own[chosen]), nozzle[chosen])[0]
                for wide, own in zip(ends, (first, last), strict=True)
            )
            course = np.exp(1j * np.radians(ticks["course_deg"][first, nozzle][chosen] - 90))
            senses[chosen[((after_m - before_m) * course).real < 0]] = -1
        return senses


def is_adrift(reason: Array, place_m: Array) -> Array:
    """Whether travel must be taken from the places before and after, and not from the speed."""
    return np.asarray((reason != 0) & (np.isnan(place_m) | np.isin(reason, _ADRIFT)))
