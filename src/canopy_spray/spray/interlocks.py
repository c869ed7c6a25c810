"""Checks on the controller's inputs. Each gives a reason to hold flow, or None."""

import math
from collections import deque
from statistics import median
from typing import NamedTuple

from canopy_spray.geometry.pose import Pose
from canopy_spray.spray.motion import Motion
from canopy_spray.spray.reasons import Reason
from canopy_spray.spray.settings import Limits

SLOWEST_FIX_S = 1.5
_SLIP_WINDOW_S = 1.0
_FUTURE_S = 0.1
_FAULT_HOLD_S = 0.3
_CLOCK_JUMP_S = 1.0
_CLOCK_STOPPED_S = 0.3


class StampFaults(NamedTuple):
    stale: Reason
    invalid: Reason
    future: Reason
    out_of_order: Reason

    @classmethod
    def of(cls, name: str) -> "StampFaults":
        return cls(Reason[f"stale_{name}"], *(Reason[f"{name}_{one}"] for one in cls._fields[1:]))


class Source:
    """The stamps of one input."""

    def __init__(self, faults: StampFaults, timeout_s: float) -> None:
        self._faults, self._timeout_s = faults, timeout_s
        self.reset()

    def reset(self) -> None:
        self.stamp_s = -math.inf
        self._fault, self._fault_until_s = self._faults.stale, -math.inf

    def accept(self, stamp_s: float, now_s: float, is_valid: bool = True) -> bool:
        """Whether a message may be used. A bad one holds flow for a moment; a repeat does not."""
        if not (is_valid and math.isfinite(stamp_s)):
            self.flag(self._faults.invalid, now_s)
        elif stamp_s > now_s + _FUTURE_S:
            self.flag(self._faults.future, now_s)
        elif stamp_s < self.stamp_s:
            self.flag(self._faults.out_of_order, now_s)
        elif stamp_s > self.stamp_s:
            self.stamp_s = stamp_s
            return True
        return False

    def flag(self, fault: Reason, now_s: float) -> None:
        self._fault, self._fault_until_s = fault, now_s + _FAULT_HOLD_S

    def reason(self, now_s: float) -> Reason | None:
        if now_s < self._fault_until_s:
            return self._fault
        return self._faults.stale if now_s - self.stamp_s > self._timeout_s else None


class CameraSource(Source):
    """One unusable frame costs nothing, as the map holds earlier ones. A run of them holds flow."""

    def __init__(self, timeout_s: float) -> None:
        super().__init__(StampFaults.of("camera"), timeout_s)
        self.side: int | None = None  # of the nozzles that it serves, once its cells have shown

    def reset(self) -> None:
        super().reset()
        self.working_s = -math.inf
        self.doubt: Reason | None = None

    def fault(self, now_s: float) -> Reason | None:
        return self.doubt if now_s - self.working_s > self._timeout_s else None


class FixSource(Source):
    """Odometry carries the position between fixes, so a slow receiver may keep its own pace."""

    def __init__(self, timeout_s: float) -> None:
        super().__init__(StampFaults(*[Reason.no_fix] * 4), max(timeout_s, SLOWEST_FIX_S))
        self._least_timeout_s = timeout_s
        self._periods_s: deque[float] = deque(maxlen=5)

    def accept(self, stamp_s: float, now_s: float, is_valid: bool = True) -> bool:
        period_s = stamp_s - self.stamp_s
        accepted = super().accept(stamp_s, now_s, is_valid)
        if accepted and math.isfinite(period_s):
            self._periods_s.append(period_s)
            usual_s = min(1.5 * median(self._periods_s), SLOWEST_FIX_S)
            self._timeout_s = max(self._least_timeout_s, usual_s)
        return accepted


class Slip:
    """Whether the twist, which sets the dose, agrees with the change of position."""

    def __init__(self) -> None:
        self._slip_m, self._travel_m = 0j, 0.0

    def add(self, before: Pose, after: Pose) -> None:
        step_s, moved_m = after.stamp_s - before.stamp_s, after.xy_m - before.xy_m
        mean_m_s = (before.velocity_m_s + after.velocity_m_s) / 2
        kept = math.exp(-step_s / _SLIP_WINDOW_S)
        self._slip_m = kept * self._slip_m + moved_m - complex(mean_m_s[0], mean_m_s[1]) * step_s
        self._travel_m = kept * self._travel_m + math.hypot(mean_m_s[0], mean_m_s[1]) * step_s

    def reason(self) -> Reason | None:
        return Reason.odometry_slip if abs(self._slip_m) > 0.4 + 0.25 * self._travel_m else None


class Clock:
    """ROS time, watched against a steady clock."""

    def __init__(self) -> None:
        self._last: tuple[float, float] | None = None
        self._jumped_s = -math.inf

    def jumped(self, now_s: float, steady_s: float) -> bool:
        last = self._last
        if last is None or now_s != last[0]:
            self._last = now_s, steady_s
        # Simulated time reads zero until /clock is first heard; leaving zero is no jump.
        if last and last[0] and not 0 <= now_s - last[0] < _CLOCK_JUMP_S:
            self._jumped_s = steady_s
            return True
        return False

    def reason(self, steady_s: float) -> Reason | None:
        if not self._last or not self._last[0] or steady_s - self._last[1] > _CLOCK_STOPPED_S:
            return Reason.clock_stopped
        return Reason.clock_jump if steady_s - self._jumped_s < _FAULT_HOLD_S else None


def motion_reason(motion: Motion, limits: Limits) -> Reason | None:
    pose = motion.pose
    if not pose.height_known:
        return Reason.height_unknown
    if pose.position_m[2] > limits.max_height_m:
        return Reason.too_high
    if pose.position_m[2] < limits.min_height_m:
        return Reason.too_low
    if pose.rotation[2, 2] < math.cos(math.radians(limits.max_tilt_deg)):
        return Reason.tilted
    if abs(motion.velocity_m_s) > limits.max_speed_m_s:
        return Reason.too_fast
    if abs(motion.forward_m_s) < limits.min_speed_m_s:
        is_sideways = abs(motion.velocity_m_s) > 2 * limits.min_speed_m_s
        return Reason.moving_sideways if is_sideways else Reason.too_slow
    return Reason.reversing if motion.forward_m_s < 0 and not limits.allow_reverse else None
