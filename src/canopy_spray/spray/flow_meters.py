"""Measured flow, held against what was commanded."""

import math
from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.settings import TICK_S, ControlSettings

TOTAL = "total"  # the name of the one meter for all nozzles
SILENT_S, WINDOW_S = 1.0, 3.0
LACKING = ("dry", "low")
_JUDGE_EVERY, _COUNT_EVERY = 10, 50  # ticks
_DRY, _LEAKING = 0.3, 1.6  # of the command
_NOISE, _LEAST = 0.02, 0.06  # of one nozzle's full flow


class MeterCount(NamedTuple):
    """Of one meter since its last count, while it could be heard."""

    meter: str
    measured_l: float
    commanded_l: float
    fault: str  # dry, low, high, leaking, or empty for none


class FlowMeters:
    """The delay from a command to its reading is not known, so every delay gets the benefit."""

    def __init__(self, settings: ControlSettings, max_flow_l_min: Array) -> None:
        self._settings, self._is_total = settings.meter, settings.meter.kind != "joint_state"
        self.names = (TOTAL,) if self._is_total else settings.nozzles.names
        self._full_l_min = max_flow_l_min.min(keepdims=True) if self._is_total else max_flow_l_min
        lag_s = settings.meter.lag_s + max(settings.valve.open_lag_s, settings.valve.close_lag_s)
        self._lag, self._window = round(lag_s / TICK_S), round(WINDOW_S / TICK_S)
        self._reading_l_min = np.zeros(len(self.names))
        self._heard_s = np.full(len(self.names), -math.inf)
        # Running litres: commanded, measured, and seconds of silence.
        self._history: deque[Array] = deque(maxlen=self._window + self._lag + 1)
        self._history.extend([np.zeros((3, len(self.names)))] * (self._window + self._lag + 1))
        self._uncounted_l, self._ticks = np.zeros((2, len(self.names))), 0
        self._worst: dict[str, str] = {}
        self.faults: dict[str, str] = {}  # by meter
        self.silent: list[str] = []
        self.has_run_dry = False
        self.blocked = np.zeros(len(settings.nozzles.names), bool)

    def hear(self, readings_l_min: Mapping[str, float], now_s: float) -> None:
        for place, name in enumerate(self.names):
            reading_l_min = readings_l_min.get(name, math.nan)
            if -self._full_l_min[place] < reading_l_min < 1e4:
                self._reading_l_min[place], self._heard_s[place] = max(reading_l_min, 0), now_s

    def forgive(self) -> None:
        """Judge afresh, as after a refill or a repair."""
        self._history.append(self._history[-1] + np.array([[0], [0], [TICK_S]]))
        self.faults, self.has_run_dry = {}, False
        self.blocked[:] = False

    def used_l(self, drawn_l_min: Array, seconds: float, now_s: float) -> float:
        """Call it each tick with each nozzle's command. A silent meter's command stands for it."""
        commanded = drawn_l_min.sum(keepdims=True) if self._is_total else drawn_l_min
        is_heard = abs(now_s - self._heard_s) <= SILENT_S
        is_shut = self._history[-1][0] == self._history[-1 - self._lag][0]
        is_noise = is_shut & (commanded == 0) & (self._reading_l_min < _NOISE * self._full_l_min)
        measured = np.where(is_heard, self._reading_l_min * ~is_noise, commanded)
        step = np.array([commanded / 60, measured / 60, ~is_heard]) * seconds
        self._history.append(self._history[-1] + step)
        self._uncounted_l += step[1::-1] * is_heard
        self._ticks += 1
        if self._ticks % _JUDGE_EVERY == 0:
            self.silent = [
                name for name, heard in zip(self.names, is_heard, strict=True) if not heard
            ]
            self._judge()
        return float(step[1].sum())

    def counts(self, is_last: bool = False) -> tuple[MeterCount, ...]:
        """About once a second, for the meters that have something to tell."""
        if self._ticks % _COUNT_EVERY and not is_last:
            return ()
        counts = tuple(
            MeterCount(name, litres[0], litres[1], self._worst.get(name, ""))
            for name, litres in zip(self.names, self._uncounted_l.T.tolist(), strict=True)
            if any(litres) or name in self._worst
        )
        self._uncounted_l[:], self._worst = 0, {}
        return counts

    def _judge(self) -> None:
        history = np.array(self._history)
        by_delay_l = history[self._window :, 0] - history[: -self._window, 0]
        least_l, most_l = by_delay_l.min(axis=0), by_delay_l.max(axis=0)
        measured_l = history[-1, 1] - history[-1 - self._window, 1]
        is_heard = history[-1, 2] == history[-1 - self._window, 2]
        slack_l, tolerance = _LEAST * self._full_l_min * WINDOW_S / 60, self._settings.tolerance
        was_open = is_heard & (least_l > slack_l)
        verdicts = {
            "dry": was_open & (measured_l < _DRY * least_l),
            "low": was_open & (measured_l < (1 - tolerance) * least_l - slack_l / 3),
            "leaking": is_heard & (measured_l > _LEAKING * most_l + slack_l),
            "high": is_heard & (measured_l > (1 + tolerance) * most_l + slack_l),
        }
        faults = np.select(list(verdicts.values()), list(verdicts), "").tolist()
        self.faults = {name: one for name, one in zip(self.names, faults, strict=True) if one}
        self._worst |= self.faults
        is_dry = verdicts["dry"]
        all_lack = (is_dry | verdicts["low"])[was_open].all()
        if is_dry.any() and all_lack and (self._is_total or was_open.sum() > 1):
            self.has_run_dry = True
        elif not self._is_total:
            self.blocked |= is_dry
