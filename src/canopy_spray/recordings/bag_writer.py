"""Write a rosbag2 folder (MCAP) without ROS, and build the messages that go in it."""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from canopy_spray.errors import import_extra
from canopy_spray.outputs import check_unused

if TYPE_CHECKING:
    from rosbags.typesys.store import Typestore

_METADATA_VERSION = 8  # version 9 writes QoS in a form that Humble cannot parse


@cache
def stock_types(distro: str = "ros2_jazzy") -> "Typestore":
    """ROS 2's own message types."""
    typesys = import_extra("rosbags.typesys", "bags")
    store: Typestore = typesys.get_typestore(typesys.Stores(distro))
    return store


def message_type(name: str) -> Any:
    """The class for a name such as "sensor_msgs/msg/Image". It takes every field."""
    return stock_types().types[name]


def header(stamp_ns: int, frame_id: str) -> Any:
    stamp = message_type("builtin_interfaces/msg/Time")(*divmod(stamp_ns, 10**9))
    return message_type("std_msgs/msg/Header")(stamp, frame_id)


class BagWriter:
    """Use it in a `with` block. `path` is the folder to create."""

    def __init__(self, path: str | Path) -> None:
        rosbag2 = import_extra("rosbags.rosbag2", "bags")
        path = Path(path)
        check_unused(path)
        if path.is_dir():
            path.rmdir()
        self._writer = rosbag2.Writer(
            path, version=_METADATA_VERSION, storage_plugin=rosbag2.StoragePlugin.MCAP
        )
        self._connections: dict[str, Any] = {}

    def write(self, topic: str, received_ns: int, message: Any) -> None:
        types, type_name = stock_types(), message.__msgtype__
        if topic not in self._connections:
            self._connections[topic] = self._writer.add_connection(
                topic, type_name, typestore=types
            )
        data = types.serialize_cdr(message, type_name)
        self._writer.write(self._connections[topic], received_ns, data)

    def __enter__(self) -> "BagWriter":
        self._writer.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._writer.close()
