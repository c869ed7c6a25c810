"""The parameters of the two valve outputs."""

import re
from dataclasses import dataclass

from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import REQUIRED, group, one_each, parameter
from canopy_spray.spray.nozzles.shared_pump import Pump

PUMP = "pump"
KEEP_ALIVE = "keep_alive"
MAX_CHANNELS = {"ardupilot": 32, "px4": 6}
UDP_LINK = re.compile(r"udp(in|out):[\w.-]+:(?P<port>\d{1,5})")


@dataclass(frozen=True, kw_only=True)
class OutputSettings:
    outputs: tuple[str, ...] = parameter(
        REQUIRED,
        "What each output drives: a nozzle of the controller by name, `pump` (which makes the "
        "nozzles on/off sections) or `keep_alive` (a square wave for a watchdog relay).",
    )
    pump: Pump = group(Pump)
    timeout_s: float = parameter(
        0.3, "A command this old closes the valves.", "s", within=(0.1, 0.5)
    )
    hardware_timeout_s: float | None = parameter(
        None,
        "Declares that your hardware closes the valves by itself this long after the computer "
        "stops. Needed for PX4 and ros2_control, which hold their last command.",
        "s",
        within=(0.01, 2),
    )
    flow_topic: str = parameter("spray/flow", "The controller's commands.")

    def __post_init__(self) -> None:
        for name in self.outputs:
            if self.outputs.count(name) > 1:
                raise InputError(f"outputs names {name} twice; keep one")
        if not self.nozzles:
            raise InputError("outputs names no nozzle; list the controller's nozzles.names")
        if PUMP not in self.outputs:
            if self.pump != Pump():
                raise InputError("pump is set up but has no output; add pump to outputs")
        elif self.pump.controls is None:
            raise InputError("pump.controls is missing; set it to flow or pressure")
        elif bool(self.pump.section_flow_l_min) == bool(self.pump.catch_test):
            raise InputError("set one of pump.section_flow_l_min and pump.catch_test")
        elif self.pump.section_flow_l_min:
            one_each("pump.section_flow_l_min", self.pump.section_flow_l_min, len(self.nozzles))

    @property
    def nozzles(self) -> tuple[str, ...]:
        return tuple(name for name in self.outputs if name not in (PUMP, KEEP_ALIVE))

    def _require_hardware_timeout(self, holder: str) -> None:
        if self.hardware_timeout_s is None:
            raise InputError(
                f"{holder} keeps the valves open if this computer dies; fit hardware that closes "
                "them, such as a watchdog relay on a keep_alive output, then set hardware_timeout_s"
            )

    def _spans(self, off_name: str, full_name: str) -> tuple[tuple[float, float], ...]:
        off, full = (
            one_each(name, getattr(self, name), len(self.outputs)) for name in (off_name, full_name)
        )
        spans = tuple(zip(off, full, strict=True))
        if any(low == high for low, high in spans):
            raise InputError(f"{off_name} equals {full_name}; they must differ on every output")
        return spans


@dataclass(frozen=True, kw_only=True)
class MavlinkSettings(OutputSettings):
    link: str = parameter(
        REQUIRED, "The way to the autopilot: `udpin:HOST:PORT`, `udpout:HOST:PORT` or `/dev/...`."
    )
    baud: int = parameter(115_200, "For a serial link.", "bit/s", within=(57_600, 3_000_000))
    autopilot: str = parameter(REQUIRED, "`ardupilot` or `px4`.", choices=tuple(MAX_CHANNELS))
    system_id: int = parameter(1, "The vehicle's MAVLink system.", within=(1, 255))
    channels: tuple[int, ...] = parameter(
        REQUIRED,
        "For each of `outputs`, the n of ArduPilot's SERVOn or of PX4's Actuator Set n.",
        within=(1, 32),
    )
    off_us: tuple[int, ...] = parameter(
        (1000,), "The pulse that means off.", "µs", within=(500, 2500)
    )
    full_us: tuple[int, ...] = parameter(
        (2000,), "The pulse for full duty.", "µs", within=(500, 2500)
    )
    status_topic: str = parameter("spray/status", "Text to pass on to the ground station.")

    def __post_init__(self) -> None:
        super().__post_init__()
        udp = UDP_LINK.fullmatch(self.link)
        if not (0 < int(udp["port"]) < 2**16 if udp else self.link.startswith("/")):
            raise InputError(
                f"link is {self.link!r}; write udpin:HOST:PORT to listen, udpout:HOST:PORT to "
                "call, or a serial device's full path"
            )
        if not len(self.outputs) == len(self.channels) == len(set(self.channels)):
            raise InputError(
                f"channels needs {len(self.outputs)} different values, one for each output"
            )
        if max(self.channels) > (most := MAX_CHANNELS[self.autopilot]):
            raise InputError(f"channels on {self.autopilot} go from 1 to {most}; choose from those")
        self._spans("off_us", "full_us")
        if self.autopilot == "px4":
            self._require_hardware_timeout("PX4")

    @property
    def spans_us(self) -> tuple[tuple[float, float], ...]:
        """Each output's pulse when off and when full."""
        return self._spans("off_us", "full_us")


@dataclass(frozen=True, kw_only=True)
class Ros2ControlSettings(OutputSettings):
    command_topic: str = parameter(
        REQUIRED,
        "The `commands` topic of a forward command controller whose joints are in the order of "
        "`outputs`.",
    )
    manager: str | None = parameter(
        None,
        "Its controller manager; by default `controller_manager` beside it. Empty for a listener "
        "that is not ros2_control.",
    )
    off_value: tuple[float, ...] = parameter((0.0,), "The command that means off.")
    full_value: tuple[float, ...] = parameter((1.0,), "The command for full duty.")

    def __post_init__(self) -> None:
        super().__post_init__()
        self._spans("off_value", "full_value")
        self._require_hardware_timeout("ros2_control")

    @property
    def spans(self) -> tuple[tuple[float, float], ...]:
        """Each output's command when off and when full."""
        return self._spans("off_value", "full_value")
