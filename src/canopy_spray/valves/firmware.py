"""What differs between autopilots."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any

from canopy_spray.base.arrays import Array
from canopy_spray.base.checks import CheckResult
from canopy_spray.valves.settings import MavlinkSettings

AUTOPILOT_COMPONENT = 1
SILENCE_S = 3.0


class Firmware(ABC):
    """`mav` is a pymavlink MAVLink object, and `values` the parameters read so far."""

    name: str
    heartbeat_id: int  # MAV_AUTOPILOT

    def __init__(self, settings: MavlinkSettings) -> None:
        self.settings = settings
        self.target = (settings.system_id, AUTOPILOT_COMPONENT)

    @abstractmethod
    def parameter_names(self, values: Mapping[str, float]) -> list[str]:
        """The parameters to read."""

    @abstractmethod
    def idle_checks(self, values: Mapping[str, float]) -> list[CheckResult]:
        """For each output, whether it is off when nothing drives it."""

    @abstractmethod
    def hear(self, message: Any, steady_s: float) -> None:
        """Any message from the autopilot."""

    def greet(self, mav: Any, steady_s: float) -> None:  # noqa: B027
        """Runs every tick while the autopilot is heard. It may move no output."""

    @abstractmethod
    def path_check(self, steady_s: float) -> CheckResult:
        """Whether commands can reach the outputs."""

    @abstractmethod
    def warning(self, steady_s: float) -> str:
        """Why commands that are being sent may have no effect."""

    @abstractmethod
    def send(self, mav: Any, levels: Array, steady_s: float) -> None:
        """Set every output in one message, and wait for no reply."""

    def parameter_value(self, message: Any) -> float:
        return float(message.param_value)


def compare(subject: str, needed: Mapping[str, float], values: Mapping[str, float]) -> CheckResult:
    """Whether an output's parameters have the values that it needs."""
    for name, value in needed.items():
        if name not in values:
            return unread(subject, name)
        if values[name] != value:
            detail = f"{name} is {values[name]:g}, not {value:g}"
            return CheckResult(
                False, subject, detail, f"set {name} to {value:g}, so idle means off"
            )
    return CheckResult(True, subject, "idle means off")


def unread(subject: str, name: str) -> CheckResult:
    fix = "check that the autopilot has this output, and that the link carries both ways"
    return CheckResult(False, subject, f"{name} is not read yet", fix)


def declared_timeout(timeout_s: float | None) -> CheckResult:
    detail = f"declared as {timeout_s} s; only you can test it, by stopping the computer"
    return CheckResult(True, "hardware timeout", detail)
