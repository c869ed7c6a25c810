"""The flow that is wanted to the flow that a valve can give."""

from collections import deque

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.nozzles.curve import NozzleCurve
from canopy_spray.spray.settings import TICK_S, Valve

_PULSE_S = 0.1  # one cycle of the slowest usual PWM valve


def is_treated(
    flow_l_min: Array, wanted_l_min: Array, full_l_min: Array, min_l_min: Array
) -> Array:
    """Whether a command treats its spot, as a pause between pulses does. Nozzles come last."""
    return np.asarray((flow_l_min > 0) | ((wanted_l_min > 0) & (full_l_min < min_l_min)))


class Metering:
    def __init__(self, curve: NozzleCurve, valve: Valve) -> None:
        self._max_l_min = curve.max_flow_l_min
        self.min_l_min = curve.flow(np.full(len(self._max_l_min), valve.min_duty))
        # A valve that closes slower than it opens lengthens each pulse; otherwise it shortens it.
        self._overrun_s = valve.close_lag_s - valve.open_lag_s
        self._pulse_s = max(_PULSE_S + self._overrun_s, _PULSE_S, -self._overrun_s)  # of liquid
        self._recent_l_min: deque[Array] = deque(maxlen=1 + round(abs(self._overrun_s) / TICK_S))
        self._slower = valve.slower
        self._credit_s = np.zeros(len(self._max_l_min))  # time at the minimum flow that is owed
        self._pulsing = np.zeros(len(self._max_l_min), bool)
        self.is_pulsing = False

    def flow(self, wanted_l_min: Array, full_l_min: Array) -> Array:
        """Within the valve's range or zero, and on average never over the full rate."""
        flow_l_min = np.minimum(wanted_l_min, self._max_l_min)
        low = (flow_l_min > 0) & (flow_l_min < self.min_l_min)
        # At a crown's edge, round to the minimum or to nothing. If even the full rate is under
        # the minimum, earn each pulse before giving it.
        earning = low & (full_l_min < self.min_l_min)
        on = flow_l_min >= self.min_l_min / 2
        if earning.any():
            self._credit_s += TICK_S * earning * flow_l_min / np.maximum(self.min_l_min, 1e-9)
            starting = earning & ~self._pulsing & (self._credit_s >= self._pulse_s)
            self._credit_s -= starting * self._overrun_s
            self._pulsing = starting | (earning & self._pulsing & (self._credit_s >= TICK_S))
            self._credit_s -= self._pulsing * TICK_S
            on = np.where(earning, self._pulsing, on)
        self.is_pulsing = bool(earning.any())
        self._pulsing &= earning
        # What a small crown earned is kept for the next, or a row of them would get nothing.
        kept_s = np.minimum(self._credit_s, self._pulse_s + TICK_S)
        self._credit_s = np.where(self._pulsing, self._credit_s, kept_s)
        return np.where(low, on * self.min_l_min, flow_l_min)

    def drawn_l_min(self, flow_l_min: Array) -> Array:
        """What leaves the tank for each nozzle, given each tick's commands in turn."""
        self._recent_l_min.append(flow_l_min)
        if self._overrun_s:
            flow_l_min = self._slower.reduce(self._recent_l_min)
        return flow_l_min
