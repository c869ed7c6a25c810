"""What the controller listens to."""

import math
from functools import partial
from typing import Any

from canopy_spray.messages import reading
from canopy_spray.messages.reading import Input
from canopy_spray.spray.arming import Position
from canopy_spray.spray.controller import Controller
from canopy_spray.spray.flow_meters import TOTAL

_SWITCHES = {  # message type, its field, and the usual readings from off to constant
    "joy_axis": ("sensor_msgs/msg/Joy", "axes", (-1.0, 0.0, 1.0)),
    "joy_button": ("sensor_msgs/msg/Joy", "buttons", (0.0, 1.0)),
    "rc_in": ("mavros_msgs/msg/RCIn", "channels", (1000.0, 1500.0, 2000.0)),
}
_METERS = {
    "joint_state": "sensor_msgs/msg/JointState",
    "float32": "std_msgs/msg/Float32",
    "float64": "std_msgs/msg/Float64",
}
_POSITIONS: tuple[Position, ...] = ("off", "camera", "constant")
_AUTOPILOTS = {"mavros": "mavros_msgs/msg/State", "dji": "psdk_interfaces/msg/DisplayMode"}
_USUAL_MODES = {
    "mavros": (
        *("AUTO", "GUIDED", "LOITER", "POSHOLD", "ZIGZAG"),
        *("MANUAL", "STEERING", "ACRO", "AUTO.MISSION", "POSCTL", "OFFBOARD"),
    ),
    "dji": ("6", "17"),
}
# MAVROS has no name for ZigZag, nor for any mode of a helicopter or of ten or twelve rotors.
_COPTER_MODES = {
    f"CMODE({number})": name
    for number, name in {
        **dict(enumerate(("STABILIZE", "ACRO", "ALT_HOLD", "AUTO", "GUIDED", "LOITER"))),
        16: "POSHOLD",
        24: "ZIGZAG",
    }.items()
}
_MAV_STATE_CRITICAL = 5  # and above: emergency, power-off, flight termination
_DJI_FAILSAFE_MODES = (12, 15, 33)  # automatic landing, return home, forced landing


class ControlListener:
    def __init__(self, controller: Controller) -> None:
        self.controller, self._settings = controller, controller.settings
        autopilot = self._settings.autopilot
        self._modes = {mode.upper() for mode in autopilot.modes or _USUAL_MODES[autopilot.kind]}
        self._refill_pressed = True

    def inputs(self) -> list[Input]:
        """All but the cells."""
        topics, switch, meter = self._settings.topics, self._settings.switch, self._settings.meter
        autopilot, core = self._settings.autopilot, self.controller.inputs
        found = [
            Input(
                topics.odom, reading.ODOMETRY, core.add_pose, "topics.odom", read=reading.read_pose
            ),
            Input(
                topics.fix,
                reading.FIX,
                core.add_fix,
                "topics.fix",
                core.needs_fix,
                reading.read_fix,
            ),
            Input(switch.topic, _SWITCHES[switch.kind][0], self._on_switch, "switch.topic"),
            Input(autopilot.topic, _AUTOPILOTS[autopilot.kind], self._on_state, "autopilot.topic"),
            Input(meter.topic, _METERS[meter.kind], self._on_meter, "meter.topic"),
            *(
                Input(
                    topic, "std_msgs/msg/Bool", partial(self._on_inhibit, topic), "inhibit.topics"
                )
                for topic in self._settings.inhibit.topics
            ),
        ]
        return [one for one in found if one.topic]

    def cell_inputs(self) -> list[Input]:
        return [
            Input(topic, reading.CLOUD, partial(self._on_cells, topic), "topics.cells")
            for topic in self._settings.topics.cells
        ]

    def inactive_guards(self) -> list[str]:
        settings = self._settings
        guards = {
            "field boundary (zones.boundary)": settings.zones.boundary,
            "no-spray zones (zones.no_spray)": settings.zones.no_spray,
            "GNSS quality (no fix heard)": self.controller.inputs.needs_fix,
            "autopilot mode and failsafe (autopilot.topic)": settings.autopilot.topic,
            "switch (switch.topic)": settings.switch.topic,
            "empty tank (job.tank_l)": settings.job.tank_l,
            "blocked nozzles and leaks (meter.topic)": settings.meter.topic,
            "people and wind (inhibit.topics)": settings.inhibit.topics,
        }
        return [guard for guard, source in guards.items() if not source]

    def _on_cells(self, topic: str, message: Any, now_s: float) -> None:
        cells = reading.read_cells(message)
        self.controller.inputs.add_cells(topic, reading.stamp_s(message), cells, now_s)

    def _on_inhibit(self, topic: str, message: Any, now_s: float) -> None:
        self.controller.inhibits.hear(topic, bool(message.data), now_s)

    def _on_meter(self, message: Any, now_s: float) -> None:
        if self._settings.meter.kind == "joint_state":
            readings_l_min = dict(zip(message.name, message.velocity, strict=False))
        else:
            readings_l_min = {TOTAL: message.data}
        if self.controller.meters:
            self.controller.meters.hear(readings_l_min, now_s)

    def _on_switch(self, message: Any, now_s: float) -> None:
        switch = self._settings.switch
        _, field, usual = _SWITCHES[switch.kind]
        positions, readings = switch.positions or usual, getattr(message, field)

        def position(channel: int) -> Position | None:
            """None for a missing channel, or a reading near no position."""
            value = float(readings[channel - 1]) if channel <= len(readings) else math.nan
            gaps = [abs(value - at) for at in positions]
            is_near = min(gaps) < abs(positions[1] - positions[0]) / 2
            return _POSITIONS[gaps.index(min(gaps))] if is_near else None

        self.controller.move_switch(position(switch.channel), now_s)
        if switch.refill_channel:
            pressed = position(switch.refill_channel) == _POSITIONS[len(positions) - 1]
            if pressed and not self._refill_pressed and self.controller.arming.latched:
                self.controller.job.refill()
            self._refill_pressed = pressed

    def _on_state(self, message: Any, now_s: float) -> None:
        if self._settings.autopilot.kind == "dji":
            mode, failsafe = str(message.display_mode), message.display_mode in _DJI_FAILSAFE_MODES
        else:
            mode = message.mode.upper()
            failsafe = not message.connected or message.system_status >= _MAV_STATE_CRITICAL
        is_allowed = mode in self._modes or _COPTER_MODES.get(mode) in self._modes
        self.controller.arming.hear_autopilot(is_allowed, failsafe, now_s)
