"""The MAVLink conversation: heartbeats, parameters, outputs and status text. It never waits."""

import math
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import import_extra
from canopy_spray.valves.ardupilot import ArduPilot
from canopy_spray.valves.firmware import SILENCE_S, Firmware
from canopy_spray.valves.link_claim import LinkClaim
from canopy_spray.valves.ports import open_port
from canopy_spray.valves.px4 import Px4
from canopy_spray.valves.settings import MavlinkSettings
from canopy_spray.valves.status_text import StatusText

OUR_COMPONENT = 192  # The second onboard computer; MAVROS is the first.
REPEAT_S = 0.035  # Every other tick: a lost "off" is soon made good, and a thin link copes.
HEARTBEAT_S = 1.0
FIRST_RETRY_S, REREAD_S = 1.0, 10.0
MAX_READS = 64


class Autopilot:
    """Call `poll` every tick. Outputs open only while every one of `checks` is good."""

    def __init__(self, settings: MavlinkSettings) -> None:
        self._dialect = import_extra("pymavlink.dialects.v20.common", "mavlink")
        self._settings = settings
        self._firmware: Firmware = (Px4 if settings.autopilot == "px4" else ArduPilot)(settings)
        self._claim = LinkClaim(settings)
        try:
            self._port = open_port(settings)
        except Exception:
            self._claim.release()
            raise
        self._mav = self._dialect.MAVLink(self._port, settings.system_id, OUR_COMPONENT)
        self._mav.robust_parsing = True
        self._heard_s = self._heartbeat_s = self._sent_s = -math.inf
        self._heartbeat_id: int | None = None
        self._values: dict[str, float] = {}
        self._asked: dict[str, tuple[float, float]] = {}  # When to ask next, and the last wait.
        self._take_stock()
        self._has_passed = False
        self._was_open = np.zeros(len(settings.outputs), bool)
        self.status_text = StatusText()
        self.checks = [self._link_check(0.0)]
        self._claim.post(self.checks)

    @property
    def fault(self) -> CheckResult | None:
        return next((check for check in self.checks if not check.ok), None)

    def warning(self, steady_s: float) -> str:
        return self._firmware.warning(steady_s)

    def poll(self, steady_s: float) -> None:
        for _ in range(MAX_READS):
            if not (data := self._port.read()):
                break
            for message in self._mav.parse_buffer(data) or ():
                if (message.get_srcSystem(), message.get_srcComponent()) == self._firmware.target:
                    self._hear(message, steady_s)
        if steady_s - self._heartbeat_s >= HEARTBEAT_S:
            self._heartbeat_s, names = steady_s, self._dialect
            kind = (names.MAV_TYPE_ONBOARD_CONTROLLER, names.MAV_AUTOPILOT_INVALID)
            self._mav.heartbeat_send(*kind, 0, 0, names.MAV_STATE_ACTIVE)
        checks = [self._link_check(steady_s)]
        if checks[0].ok:
            checks += [*self._idle_checks, self._firmware.path_check(steady_s)]
            self._ask_for_a_parameter(steady_s)
            self._firmware.greet(self._mav, steady_s)
            if text := self.status_text.due(steady_s):
                self._mav.statustext_send(self._dialect.MAV_SEVERITY_WARNING, text)
        if checks != self.checks:
            self.checks = checks
            self._claim.post(checks)

    def drive(self, levels: Array, steady_s: float) -> None:
        """An output that opens or closes is sent at once; other changes wait their turn."""
        # Before the parameters have passed, even "off" could open a valve: on PX4 through a
        # reversed pin, on ArduPilot by waking an output whose idle is on. Afterwards, going quiet
        # would leave the last command standing.
        self._has_passed |= self._idle_is_off
        if not self._has_passed:
            return
        levels = levels * (self.fault is None)
        switched = ((levels > 0) != self._was_open).any()
        if switched or steady_s - self._sent_s >= REPEAT_S:
            self._was_open, self._sent_s = levels > 0, steady_s
            self._firmware.send(self._mav, levels, steady_s)

    def close(self) -> None:
        self._port.close()
        self._claim.release()

    def _hear(self, message: Any, steady_s: float) -> None:
        self._firmware.hear(message, steady_s)
        if message.get_type() == "HEARTBEAT":
            if steady_s - self._heard_s > SILENCE_S:  # It may have rebooted with new parameters.
                self._values, self._asked = {}, {}
                self._take_stock()
                self.status_text.say_again()
            self._heard_s, self._heartbeat_id = steady_s, message.autopilot
        elif message.get_type() == "PARAM_VALUE" and message.param_id in self._names:
            name, value = message.param_id, self._firmware.parameter_value(message)
            self._asked[name] = (steady_s + REREAD_S, 0.0)
            if value != self._values.get(name):
                self._values[name] = value
                self._take_stock()

    def _take_stock(self) -> None:
        self._names = self._firmware.parameter_names(self._values)
        self._idle_checks = self._firmware.idle_checks(self._values)
        self._idle_is_off = all(check.ok for check in self._idle_checks)

    def _ask_for_a_parameter(self, steady_s: float) -> None:
        for name in self._names:
            due_s, wait_s = self._asked.get(name, (-math.inf, 0.0))
            # A board answers nothing for a pin that it lacks.
            if steady_s >= due_s and (name in self._values or not self._idle_is_off):
                wait_s = min(max(2 * wait_s, FIRST_RETRY_S), REREAD_S)
                self._asked[name] = (steady_s + wait_s, wait_s)
                self._mav.param_request_read_send(*self._firmware.target, name.encode(), -1)
                return

    def _link_check(self, steady_s: float) -> CheckResult:
        settings, firmware = self._settings, self._firmware
        if steady_s - self._heard_s > SILENCE_S:
            fix = f"check the cable, system_id {settings.system_id} and link {settings.link}"
            return CheckResult(False, "autopilot", "no heartbeat from the autopilot", fix)
        if self._heartbeat_id != firmware.heartbeat_id:
            fix = "set the parameter autopilot to the firmware that the vehicle runs"
            return CheckResult(False, "autopilot", f"the autopilot is not {firmware.name}", fix)
        return CheckResult(True, "autopilot", f"{firmware.name} answers on {settings.link}")
