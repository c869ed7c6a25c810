"""What both valve outputs share: the watchdog, health, and ending closed."""

import gc
import time
from typing import Any, TypeVar

import numpy as np
from rclpy.utilities import get_rmw_implementation_identifier
from sensor_msgs.msg import JointState

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.messages.reading import stamp_s
from canopy_spray.messages.writing import SIMULATED_FRAME
from canopy_spray.nodes.base import ERROR, OK, WARN, SettingsNode, newest
from canopy_spray.nodes.transport import check_middleware
from canopy_spray.spray.settings import TICK_S
from canopy_spray.valves.flow_gate import FlowCommand
from canopy_spray.valves.levels import Levels
from canopy_spray.valves.settings import OutputSettings

Output = TypeVar("Output", bound=OutputSettings)
_LAST_OFFS = 5


class ValveOutput(SettingsNode[Output]):
    """A subclass supplies the hardware. The catch test uses that half alone."""

    def connect(self) -> None:
        """Take hold of the hardware, and send it nothing yet."""
        if self.is_simulated:
            raise InputError("valves never run on simulated time; remove use_sim_time or this node")
        check_middleware(get_rmw_implementation_identifier())

    def poll(self, steady_s: float) -> None:
        """Runs every tick."""

    def drive(self, levels: Array, steady_s: float) -> None:
        raise NotImplementedError

    def fault(self) -> tuple[str, str] | None:
        """Why the hardware cannot be driven, and the fix."""
        raise NotImplementedError

    def warning(self, steady_s: float) -> str:
        return ""

    def announce(self, health: str) -> None:
        """Tell the operator, where there is a way."""

    def start(self) -> None:
        self._levels = Levels(self.settings)
        self.connect()
        self.create_subscription(JointState, self.settings.flow_topic, self._on_flow, newest())
        self.every(TICK_S, self._tick)
        self.every(0.5, self._report_health)
        gc.freeze()

    def finish(self) -> None:
        for _ in range(_LAST_OFFS):
            self.drive(np.zeros(len(self.settings.outputs)), time.monotonic())
            time.sleep(TICK_S)

    def _on_flow(self, message: Any) -> None:
        simulated = message.header.frame_id == SIMULATED_FRAME or self.is_simulated
        command = FlowCommand(
            message.name, message.velocity, message.effort, stamp_s(message), simulated
        )
        steady_s = time.monotonic()
        self._levels.gate.offer(command, self.now_s(), steady_s)
        self.drive(self._levels.at(steady_s), steady_s)

    def _tick(self) -> None:
        steady_s = time.monotonic()
        self.poll(steady_s)
        self.drive(self._levels.at(steady_s), steady_s)

    def _report_health(self) -> None:
        steady_s = time.monotonic()
        level, health, fix = OK, "ready", ""
        if fault := self.fault():
            level, (health, fix) = ERROR, fault
        elif hold := self._levels.gate.hold(steady_s):
            level, health = ERROR, hold
        elif warning := self.warning(steady_s):
            level, health = WARN, warning
        elif short := self._levels.under_dosed(steady_s):
            level, health = WARN, f"pump under-doses {', '.join(short)}"
        missed_l = zip(self.settings.nozzles, self._levels.missed_l, strict=True)
        values = {f"under_dosed_l.{name}": f"{litres:.3f}" for name, litres in missed_l if litres}
        self.report(level, f"{health}; {fix}" if fix else health, values)
        self.announce(health)
