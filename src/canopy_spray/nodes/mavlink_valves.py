"""Flow commands to an ArduPilot's or PX4's outputs, and status to the ground station."""

import time

from std_msgs.msg import String

from canopy_spray.base.arrays import Array
from canopy_spray.nodes.base import LATCHED
from canopy_spray.nodes.valve_output import ValveOutput
from canopy_spray.valves.autopilot import Autopilot
from canopy_spray.valves.settings import MavlinkSettings

_SETTLING_S = 3.0  # The first checks fail only because nothing has been read yet.


class MavlinkValves(ValveOutput[MavlinkSettings]):
    def connect(self) -> None:
        super().connect()
        self._autopilot = Autopilot(self.settings)
        self._settled_s = time.monotonic() + _SETTLING_S

    def start(self) -> None:
        super().start()
        self.create_subscription(
            String,
            self.settings.status_topic,
            lambda status: self._autopilot.status_text.set("controller", status.data),
            LATCHED,
        )

    def finish(self) -> None:
        super().finish()
        self._autopilot.close()

    def poll(self, steady_s: float) -> None:
        self._autopilot.poll(steady_s)

    def drive(self, levels: Array, steady_s: float) -> None:
        self._autopilot.drive(levels, steady_s)

    def fault(self) -> tuple[str, str] | None:
        check = self._autopilot.fault
        return (check.detail, check.fix) if check else None

    def warning(self, steady_s: float) -> str:
        return self._autopilot.warning(steady_s)

    def announce(self, health: str) -> None:
        if time.monotonic() > self._settled_s:
            self._autopilot.status_text.set("valves", f"Valves: {health}")
