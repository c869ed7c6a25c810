"""The catch test's hold on the valves, through the configured output but with no controller."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rclpy

from canopy_spray.base.errors import InputError
from canopy_spray.config import kind_of
from canopy_spray.nodes.mavlink_valves import MavlinkValves
from canopy_spray.nodes.ros import ros_session
from canopy_spray.nodes.ros2_control_valves import Ros2ControlValves
from canopy_spray.nodes.valve_output import ValveOutput
from canopy_spray.spray.settings import TICK_S
from canopy_spray.valves.catch_test import Step
from canopy_spray.valves.preflight import PATIENCE_S

_DISCOVERY_S = 2.0
CLOSED = Step()


class Bench:
    """Raises KeyboardInterrupt once a signal has come, and InputError on any doubt."""

    def __init__(self, node: ValveOutput[Any], stopping: threading.Event) -> None:
        self._node, self._stopping = node, stopping

    def wait_until_ready(self) -> None:
        """Sends nothing, so that a sprayer at work is not disturbed."""
        started_s = time.monotonic()
        for steady_s in self._ticks():
            fault = self._node.fault()
            if fault and steady_s - started_s > PATIENCE_S:
                raise InputError("; ".join(fault))
            if not fault and steady_s - started_s > _DISCOVERY_S:
                return

    def hold(self, step: Step, until: Callable[[], bool]) -> None:
        last_s = time.monotonic()
        for steady_s in self._ticks():
            if fault := self._node.fault():
                raise InputError("; ".join(fault))
            if step != CLOSED and steady_s - last_s > self._node.settings.timeout_s:
                raise InputError("the computer stalled, so this catch is wrong; run the test again")
            if until():
                return
            self._node.drive(step.levels(self._node.settings, steady_s), steady_s)
            last_s = steady_s

    def hold_for(self, step: Step, seconds: float) -> None:
        end_s = time.monotonic() + seconds
        self.hold(step, lambda: time.monotonic() >= end_s)

    def warning(self) -> str:
        return self._node.warning(time.monotonic())

    def _ticks(self) -> Iterator[float]:
        while not self._stopping.is_set():
            self._refuse_company()
            rclpy.spin_once(self._node, timeout_sec=0)  # for the answers of services
            steady_s = time.monotonic()
            self._node.poll(steady_s)
            yield steady_s
            time.sleep(TICK_S)
        raise KeyboardInterrupt

    def _refuse_company(self) -> None:
        node = self._node
        flow = "/" + node.settings.flow_topic.lstrip("/")
        for topic, _ in node.get_topic_names_and_types():
            if topic.endswith(flow) and node.count_publishers(topic):  # in any namespace
                raise InputError(f"a controller is publishing {topic}; stop it for the test")
        commands = getattr(node.settings, "command_topic", None)
        if commands and node.count_publishers(commands) > 1:
            raise InputError(f"another node is publishing {commands}; stop it for the test")


@contextmanager
def open_bench(config: Path, section: str) -> Iterator[Bench]:
    """The valves are closed on the way out, whatever the cause."""
    kind = str(kind_of(section))
    node_class = MavlinkValves if kind == "mavlink_valves" else Ros2ControlValves
    with ros_session(["nozzles", "--ros-args", "-r", f"__node:={section}"]) as stopping:
        node = node_class(kind, [config])
        try:
            node.connect()
            bench = Bench(node, stopping)
            bench.wait_until_ready()
            try:
                yield bench
            finally:
                node.finish()
        finally:
            node.destroy_node()
