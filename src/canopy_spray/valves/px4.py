"""PX4 1.14 or later, through its six Actuator Set outputs. They hold their last value."""

import math
import struct
from collections.abc import Mapping
from typing import Any

from canopy_spray.base.arrays import Array
from canopy_spray.base.checks import CheckResult
from canopy_spray.valves.firmware import Firmware, compare, declared_timeout, unread
from canopy_spray.valves.settings import MAX_CHANNELS, MavlinkSettings

DO_SET_ACTUATOR = 187
ACTUATOR_SET_0 = 300
ARMED_FLAG = 128
INT32_TYPE = 6
PINS = [(bank, pin) for bank in ("PWM_AUX", "PWM_MAIN") for pin in range(1, 17)]


def _pins_of(channel: int, values: Mapping[str, float]) -> list[tuple[str, int]]:
    function = ACTUATOR_SET_0 + channel
    return [(bank, pin) for bank, pin in PINS if values.get(f"{bank}_FUNC{pin}") == function]


def _pin_parameters(bank: str, pin: int) -> list[str]:
    return [f"{bank}_REV", *(f"{bank}_{what}{pin}" for what in ("DIS", "MIN", "MAX", "FAIL"))]


def _pin_check(
    subject: str, bank: str, pin: int, span_us: tuple[float, float], values: Mapping[str, float]
) -> CheckResult:
    reverse, disarmed, low, high, failsafe = names = _pin_parameters(bank, pin)
    if missing := [name for name in names if name not in values]:
        return unread(subject, missing[0])
    off_us, full_us = span_us
    bit = 1 << (pin - 1)
    needed = {
        disarmed: off_us,
        low: min(span_us),
        high: max(span_us),
        reverse: int(values[reverse]) & ~bit | bit * (off_us > full_us),
    }
    if values[failsafe] >= 0:  # Left at -1, it is the disarmed value.
        needed[failsafe] = off_us
    return compare(subject, needed, values)


class Px4(Firmware):
    name = "PX4"
    heartbeat_id = 12

    def __init__(self, settings: MavlinkSettings) -> None:
        super().__init__(settings)
        self._armed = False

    def parameter_names(self, values: Mapping[str, float]) -> list[str]:
        names = [f"{bank}_FUNC{pin}" for bank, pin in PINS]
        for channel in self.settings.channels:
            for pin in _pins_of(channel, values):
                names += _pin_parameters(*pin)
        return names

    def parameter_value(self, message: Any) -> float:
        if message.param_type != INT32_TYPE:
            return super().parameter_value(message)
        # PX4 puts an integer's bytes in the float field.
        return float(struct.unpack("<i", struct.pack("<f", message.param_value))[0])

    def idle_checks(self, values: Mapping[str, float]) -> list[CheckResult]:
        checks = []
        settings = self.settings
        wiring = zip(settings.outputs, settings.channels, settings.spans_us, strict=True)
        for output, channel, span_us in wiring:
            subject, pins = f"output {output}", _pins_of(channel, values)
            checks += [_pin_check(subject, *pin, span_us, values) for pin in pins]
            if not pins:
                detail = f"no pin found for Actuator Set {channel}"
                fix = f"set its PWM_AUX_FUNCn or PWM_MAIN_FUNCn to {ACTUATOR_SET_0 + channel}"
                checks.append(CheckResult(False, subject, detail, fix))
        return checks

    def hear(self, message: Any, steady_s: float) -> None:
        if message.get_type() == "HEARTBEAT":
            self._armed = bool(message.base_mode & ARMED_FLAG)

    def path_check(self, steady_s: float) -> CheckResult:
        return declared_timeout(self.settings.hardware_timeout_s)

    def warning(self, steady_s: float) -> str:
        return "" if self._armed else "PX4 is disarmed, so outputs may stay off"

    def send(self, mav: Any, levels: Array, steady_s: float) -> None:
        values = [math.nan] * MAX_CHANNELS["px4"]
        for channel, level in zip(self.settings.channels, levels.tolist(), strict=True):
            values[channel - 1] = 2 * level - 1
        mav.command_long_send(*self.target, DO_SET_ACTUATOR, 0, *values, 0)
