"""A recording's sensor topics, published in their own time."""

import threading
import time
from collections.abc import Callable
from typing import Any

from canopy_spray.base.errors import InputError
from canopy_spray.messages import reading
from canopy_spray.messages.camera_topics import is_own_picture
from canopy_spray.messages.transforms import TF
from canopy_spray.nodes.ros import MESSAGES, make_message, message_class, ros_session
from canopy_spray.recordings.bags.messages import stock_types
from canopy_spray.recordings.base import Recording

# A list of what is known to be safe: a recording can hold commands for any actuator.
_SENSOR_TYPES = {
    *(reading.IMAGE, reading.COMPRESSED, reading.CAMERA_INFO, reading.ODOMETRY, reading.FIX),
    *("sensor_msgs/msg/Range", "sensor_msgs/msg/Imu"),
    *("mavros_msgs/msg/State", "psdk_interfaces/msg/DisplayMode"),
}
_SENSOR_NAMES = (  # for types that can also carry commands
    *("gimbal", "gimbal_angles", "attitude", "heading", "velocity_ground_fused"),
    *("height_above_ground", "gps_signal_level", "tf_static"),
)
_CLOCK = "rosgraph_msgs/msg/Clock"
_CLOCK_STEP_NS = 10_000_000
_LONGEST_PAUSE_NS = 10 * 10**9
_SETTLE_S = 1.0


def sensor_topics(recording: Recording) -> dict[str, str]:
    """Types by name. Switches are left out, since a recorded one could arm a real sprayer."""
    return {
        name: topic.type
        for name, topic in recording.topics.items()
        if (topic.type in _SENSOR_TYPES or name.rpartition("/")[2] in _SENSOR_NAMES)
        and not is_own_picture(name)
        and not {"setpoint", "cmd", "command", "commands"} & set(name.replace("_", "/").split("/"))
    }


def play(recording: Recording, rate: float, wait_s: float, say: Callable[[str], object]) -> None:
    topics = sensor_topics(recording)
    if not topics:
        raise InputError("the recording has no camera, odometry or other sensor topic to play")
    with ros_session() as stopping:
        import rclpy

        from canopy_spray.nodes.static_transforms import KEPT

        node = rclpy.create_node("canopy_spray_play")
        publishers = {}
        for name, type_name in topics.items():
            try:
                quality = KEPT if type_name == TF else 10
                publishers[name] = node.create_publisher(message_class(type_name), name, quality)
            except InputError as error:
                say(f"leaving out {name}: {error}")
        clock = node.create_publisher(message_class(_CLOCK), "/clock", 10)
        frames = [one for name, one in publishers.items() if "Image" in topics[name]]
        if not _await_listeners(clock, frames, wait_s, stopping):
            say("no node is listening yet; playing anyway")
        _publish(recording, publishers, clock, rate, stopping)
        time.sleep(0.2)  # for the last messages to leave
        node.destroy_node()


def _await_listeners(
    clock: Any, frames: list[Any], wait_s: float, stopping: threading.Event
) -> bool:
    """Until a camera is listened to, and no more listeners have come for a moment."""
    deadline_s, since_s = time.monotonic() + wait_s, time.monotonic()
    counts: list[int] = []
    while time.monotonic() < deadline_s and not stopping.wait(0.05):
        latest = [publisher.get_subscription_count() for publisher in (clock, *frames)]
        if latest != counts:
            counts, since_s = latest, time.monotonic()
        if any(counts[1:] or counts) and time.monotonic() - since_s > _SETTLE_S:
            return True
    return not wait_s


def _publish(
    recording: Recording,
    publishers: dict[str, Any],
    clock: Any,
    rate: float,
    stopping: threading.Event,
) -> None:
    clock_ns, due_s = 0, time.monotonic()
    for topic, received_ns, message in recording.messages(publishers):
        data = _serialise(message)
        if received_ns - clock_ns > _LONGEST_PAUSE_NS:
            clock_ns, due_s = received_ns - 1, time.monotonic()
        while clock_ns < received_ns:
            next_ns = min((clock_ns // _CLOCK_STEP_NS + 1) * _CLOCK_STEP_NS, received_ns)
            # After a stall, carry on from here: a rush to catch up would overrun the nodes.
            due_s = max(due_s + (next_ns - clock_ns) / 1e9 / rate, time.monotonic() - 0.05)
            if stopping.wait(max(due_s - time.monotonic(), 0)):
                return
            if next_ns % _CLOCK_STEP_NS == 0:
                clock.publish(make_message(_CLOCK, clock=MESSAGES.time(next_ns)))
            clock_ns = next_ns
        publishers[topic].publish(data)


def _serialise(message: Any) -> Any:
    """Bytes where the type is a stock one, which spares a copy into rclpy's own object."""
    if (
        message.__msgtype__ in stock_types().types
        and message.__msgtype__ != "sensor_msgs/msg/Range"
    ):
        return bytes(stock_types().serialize_cdr(message, message.__msgtype__))
    return _convert(message)


def _convert(value: Any) -> Any:
    """Field by field, for types whose layout can differ between the bag's ROS and this one."""
    if not hasattr(value, "__msgtype__"):
        return value
    names = message_class(value.__msgtype__).get_fields_and_field_types()
    fields = {name: _convert(getattr(value, name)) for name in names if hasattr(value, name)}
    return make_message(value.__msgtype__, **fields)
