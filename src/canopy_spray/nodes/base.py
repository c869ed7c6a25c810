"""What every node shares: checked parameters, inputs, diagnostics and a clean end."""

import sys
import time
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Generic, cast

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import Settings, declarations, plain_values
from canopy_spray.config import kind_of, load_config
from canopy_spray.messages.reading import Input
from canopy_spray.nodes.ros import message_class

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_SILENT_S = 3.0


def newest(depth: int = 1) -> QoSProfile:
    """Best effort, which hears reliable and best-effort publishers alike."""
    return QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)


class SettingsNode(Node, Generic[Settings]):
    """Build the node in `start`, and make it safe in `finish`.

    `settings` is this node's section and `config` the whole file. Parameters are read-only.
    """

    def __init__(self, kind: str, files: list[Path]) -> None:
        super().__init__(kind, automatically_declare_parameters_from_overrides=True)
        given = {name: one.value for name, one in self.get_parameters_by_prefix("").items()}
        given.pop("start_type_description_service", None)
        if not any(word.startswith("use_sim_time:=") for word in sys.argv):  # rclpy's own default
            given.pop("use_sim_time", None)
        name = self.get_name()
        if kind_of(name) != kind:
            raise InputError(f"the node's name is {name}; use {kind} or {kind}_SOMETHING")
        self.config = load_config(files, {name: given}, namespace=self.get_namespace())
        self.settings = cast(Settings, self.config.sections[name])
        self._declare(given)
        self._heard_s: dict[str, float] = {}
        self._started_s = time.monotonic()
        self._required: list[str] = []
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._last_report = ""

    def start(self) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Runs while messages can still be sent, however the node ends."""

    def _declare(self, given: Mapping[str, Any]) -> None:
        if self.get_name() in self.config.simulated:
            self.set_parameters([Parameter("use_sim_time", value=True)])
        values = plain_values(self.settings)
        for entry in declarations(self.settings):
            if entry.name in given:
                self.undeclare_parameter(entry.name)
            descriptor = ParameterDescriptor(
                description=entry.description,
                additional_constraints=entry.limits,
                read_only=True,
                dynamic_typing=entry.name not in values,
            )
            self.declare_parameter(entry.name, values.get(entry.name), descriptor, True)

    @property
    def is_simulated(self) -> bool:
        return bool(self.get_parameter("use_sim_time").value)

    def now_s(self) -> float:
        return float(self.get_clock().now().nanoseconds / 1e9)

    def every(self, period_s: float, callback: Callable[[], object]) -> Any:
        """A timer on the steady clock, which keeps going when ROS time stops or jumps."""
        return self.create_timer(period_s, callback, clock=Clock(clock_type=ClockType.STEADY_TIME))

    def listen(self, inputs: Iterable[Input], depth: int = 10) -> list[Any]:
        return [self._subscribe(one, depth) for one in inputs]

    def _subscribe(self, one: Input, depth: int) -> Any:
        def hear(message: Any) -> None:
            self._heard_s[one.topic] = time.monotonic()
            one.hear(message, self.now_s())

        if one.required:
            self._required.append(one.topic)
        return self.create_subscription(message_class(one.type), one.topic, hear, newest(depth))

    def silent_topics(self, also: Iterable[str] = ()) -> list[str]:
        """Each required topic that has gone quiet, with its publishers and their QoS."""
        quiet_since_s = time.monotonic() - _SILENT_S
        return [
            describe_publishers(self, topic)
            for topic in (*self._required, *also)
            if self._heard_s.get(topic, self._started_s) <= quiet_since_s
        ]

    def report(self, level: bytes, message: str, values: Mapping[str, object]) -> None:
        """Publish this node's health, and log it when it changes."""
        status = DiagnosticStatus(
            level=level,
            name=self.get_name(),
            message=message,
            hardware_id="canopy_spray",
            values=[KeyValue(key=key, value=str(value)) for key, value in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)
        if message != self._last_report and level != OK:
            self.get_logger().warning(message, throttle_duration_sec=1.0)
        self._last_report = message


def describe_publishers(node: Node, topic: str) -> str:
    publishers = [
        f"{one.node_name} ({one.topic_type}, {one.qos_profile.reliability.name.lower()})"
        for one in node.get_publishers_info_by_topic(topic)
    ]
    source = f"published by {', '.join(publishers)}" if publishers else "with no publisher"
    return f"{node.resolve_topic_name(topic)}, {source}"
