"""ArduPilot, through the script that makes its outputs expire. The script describes the format."""

import math
import struct
from binascii import crc_hqx
from collections import deque
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

from canopy_spray.base.arrays import Array
from canopy_spray.base.checks import CheckResult
from canopy_spray.valves.firmware import SILENCE_S, Firmware, compare, unread
from canopy_spray.valves.levels import scaled
from canopy_spray.valves.settings import MavlinkSettings

SCRIPT_NAME = "canopy_spray_valves.lua"
MARK = "CSPRAY1"
SCRIPT_FUNCTIONS = range(94, 110)
TUNNEL_BYTES = 128
_GREET_S = 0.5
TUNNEL_TYPE = 0xC59A  # MAVLink leaves the types above 32767 to local use.


def script_text() -> str:
    return files("canopy_spray.valves").joinpath(SCRIPT_NAME).read_text(encoding="utf-8")


def script_command(boot_ms: int, lifetime_ms: int, pulses_us: Mapping[int, int]) -> bytes:
    body = MARK.encode() + struct.pack("<IHB", boot_ms % 2**32, lifetime_ms, len(pulses_us))
    body += b"".join(struct.pack("<BH", *output) for output in pulses_us.items())
    return body + struct.pack("<H", crc_hqx(body, 0))


class ArduPilot(Firmware):
    name = "ArduPilot"
    heartbeat_id = 3

    def __init__(self, settings: MavlinkSettings) -> None:
        super().__init__(settings)
        self._spans_us = settings.spans_us
        self._reported_s = self._greeted_s = -math.inf
        self._unheeded_since_s = math.inf
        self._boot_ms = 0
        self._clock_leads_s: deque[float] = deque(maxlen=8)

    def parameter_names(self, values: Mapping[str, float]) -> list[str]:
        channels = self.settings.channels
        return [f"SERVO{channel}_{what}" for channel in channels for what in ("FUNCTION", "TRIM")]

    def idle_checks(self, values: Mapping[str, float]) -> list[CheckResult]:
        checks = []
        wiring = zip(self.settings.outputs, self.settings.channels, self._spans_us, strict=True)
        for output, channel, (off_us, _) in wiring:
            subject, function = f"output {output}", f"SERVO{channel}_FUNCTION"
            if function not in values:
                checks.append(unread(subject, function))
            elif values[function] not in SCRIPT_FUNCTIONS:
                detail = f"{function} is {values[function]:g}, not 94-109"
                fix = "check the channel, give it a script function (94 to 109) and reboot"
                checks.append(CheckResult(False, subject, detail, fix))
            else:
                checks.append(compare(subject, {f"SERVO{channel}_TRIM": off_us}, values))
        return checks

    def hear(self, message: Any, steady_s: float) -> None:
        if message.get_type() != "NAMED_VALUE_FLOAT" or message.name != MARK:
            return
        if message.time_boot_ms < self._boot_ms:
            self._clock_leads_s.clear()
        self._boot_ms = message.time_boot_ms
        self._clock_leads_s.append(self._boot_ms / 1000 - steady_s)
        if message.value == len(self.settings.channels):
            self._unheeded_since_s = math.inf
        self._reported_s = steady_s

    def greet(self, mav: Any, steady_s: float) -> None:
        """The script reports only where it is spoken to. This command has no lifetime."""
        if steady_s - max(self._reported_s, self._greeted_s) > _GREET_S:
            self._greeted_s = steady_s
            self._tunnel(mav, script_command(0, 0, {}))

    def path_check(self, steady_s: float) -> CheckResult:
        if steady_s - self._reported_s <= SILENCE_S:
            return CheckResult(True, "expiry script", "the expiry script is running")
        fix = (
            "copy the file from `canopy-spray nozzles script` to APM/scripts on the SD card, "
            "set SCR_ENABLE to 1 and the port's SERIALn_PROTOCOL to 2, and reboot"
        )
        return CheckResult(False, "expiry script", "the expiry script is not running", fix)

    def warning(self, steady_s: float) -> str:
        unheeded = self._reported_s - self._unheeded_since_s > 1
        return "the script gets no timely commands" if unheeded else ""

    def send(self, mav: Any, levels: Array, steady_s: float) -> None:
        if not self._clock_leads_s:
            return
        self._unheeded_since_s = min(self._unheeded_since_s, steady_s)
        # The report that came quickest gives the autopilot's clock best.
        boot_ms = int((steady_s + max(self._clock_leads_s)) * 1000)
        pulses_us = map(round, scaled(levels, self._spans_us))
        outputs = dict(zip(self.settings.channels, pulses_us, strict=True))
        self._tunnel(mav, script_command(boot_ms, round(self.settings.timeout_s * 1000), outputs))

    def _tunnel(self, mav: Any, command: bytes) -> None:
        mav.tunnel_send(*self.target, TUNNEL_TYPE, len(command), command.ljust(TUNNEL_BYTES, b"\0"))
