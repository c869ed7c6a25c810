"""The valve output's part of `canopy-spray doctor`. It reads, and drives nothing."""

import time

from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import InputError
from canopy_spray.spray.settings import TICK_S
from canopy_spray.valves.autopilot import Autopilot
from canopy_spray.valves.firmware import declared_timeout
from canopy_spray.valves.levels import Levels
from canopy_spray.valves.link_claim import LinkInUseError, posted_checks
from canopy_spray.valves.settings import MavlinkSettings, OutputSettings

PATIENCE_S = 6.0


def check_outputs(settings: OutputSettings, patience_s: float = PATIENCE_S) -> list[CheckResult]:
    """Gives up on a silent or wrongly set autopilot after `patience_s`."""
    try:
        Levels(settings)  # Reads the pump's catch test.
        if isinstance(settings, MavlinkSettings):
            return _check_autopilot(settings, time.monotonic() + patience_s)
    except InputError as error:
        return [CheckResult.failure("valve output", error)]
    return [declared_timeout(settings.hardware_timeout_s)]


def _check_autopilot(settings: MavlinkSettings, deadline_s: float) -> list[CheckResult]:
    try:
        autopilot = Autopilot(settings)
    except LinkInUseError:
        return _ask_running_output(settings, deadline_s)
    try:
        while autopilot.fault and time.monotonic() < deadline_s:
            autopilot.poll(time.monotonic())
            time.sleep(TICK_S)
        return autopilot.checks
    finally:
        autopilot.close()


def _ask_running_output(settings: MavlinkSettings, deadline_s: float) -> list[CheckResult]:
    while True:
        checks = posted_checks(settings)
        if checks and (all(one.ok for one in checks) or time.monotonic() > deadline_s):
            return checks
        if time.monotonic() > deadline_s + 1:
            raise InputError(f"whatever holds {settings.link} reports nothing; stop it first")
        time.sleep(TICK_S)
