"""Who may start the spray, and what stops it until a person says otherwise."""

import math
from typing import Literal

from canopy_spray.spray.reasons import ArmingError, Reason
from canopy_spray.spray.settings import AutopilotSettings, SwitchSettings

Position = Literal["off", "camera", "constant"]
_STEADY_S = 0.15


class Arming:
    def __init__(self, switch: SwitchSettings, autopilot: AutopilotSettings) -> None:
        self._switch, self._autopilot = switch, autopilot
        self.latched: Reason | None = Reason.disarmed  # None while armed
        self.position: Position | None = None
        self._switch_heard_s = self._off_since_s = self._autopilot_heard_s = -math.inf
        self._failsafe, self._mode_allowed = False, False

    def arm(self) -> None:
        """Raises ArmingError if it may not."""
        if self._failsafe:
            raise ArmingError(Reason.failsafe)
        if self.position == "off":
            raise ArmingError(Reason.stopped)
        self.latched = None

    def stop(self, reason: Reason = Reason.stopped) -> None:
        self.latched = reason

    def move_switch(self, position: Position | None, now_s: float) -> bool:
        """True if this asks to arm. `position` is None for a reading that makes no sense.

        Only a move from a steady off does, so neither a switch left on nor a glitch starts spray.
        """
        was_off = self.position == "off" and self._is_fresh(
            self._switch_heard_s, self._switch, now_s
        )
        self.position, self._switch_heard_s = position, now_s if position else -math.inf
        if position == "off" and not was_off:
            self._off_since_s = now_s
        if position in ("off", None) and not self.latched:
            self.stop(Reason.stopped if position else Reason.switch_lost)
        return was_off and position not in ("off", None) and now_s - self._off_since_s > _STEADY_S

    def hear_autopilot(self, mode_allowed: bool, failsafe: bool, now_s: float) -> None:
        self._mode_allowed, self._failsafe, self._autopilot_heard_s = mode_allowed, failsafe, now_s
        if failsafe and not self.latched:
            self.stop(Reason.failsafe)

    def reason(self, now_s: float) -> Reason | None:
        if self.latched:
            return self.latched
        if self._switch.topic and not self._is_fresh(self._switch_heard_s, self._switch, now_s):
            if self.position is not None:
                self.stop(Reason.switch_lost)
            return Reason.switch_lost
        if self._autopilot.topic:
            if not self._is_fresh(self._autopilot_heard_s, self._autopilot, now_s):
                return Reason.autopilot_silent
            if not self._mode_allowed:
                return Reason.mode_not_allowed
        return None

    @staticmethod
    def _is_fresh(heard_s: float, source: SwitchSettings | AutopilotSettings, now_s: float) -> bool:
        return abs(now_s - heard_s) <= source.timeout_s
