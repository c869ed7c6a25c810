"""Flow commands to a ros2_control forward command controller."""

import time

from std_msgs.msg import Float64MultiArray

from canopy_spray.base.arrays import Array
from canopy_spray.nodes.controller_watch import ControllerWatch
from canopy_spray.nodes.valve_output import ValveOutput
from canopy_spray.valves.levels import scaled
from canopy_spray.valves.settings import Ros2ControlSettings


class Ros2ControlValves(ValveOutput[Ros2ControlSettings]):
    def connect(self) -> None:
        super().connect()
        self._spans = self.settings.spans
        self._commands = self.create_publisher(Float64MultiArray, self.settings.command_topic, 1)
        self._watch = ControllerWatch(self, self.settings)

    def poll(self, steady_s: float) -> None:
        self._watch.poll(steady_s)

    def drive(self, levels: Array, steady_s: float) -> None:
        self._commands.publish(Float64MultiArray(data=scaled(levels, self._spans)))

    def fault(self) -> tuple[str, str] | None:
        check = self._watch.check(time.monotonic())
        return None if check.ok else (check.detail, check.fix)
