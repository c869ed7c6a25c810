"""Write a rosbag2 folder (MCAP) without ROS."""

from pathlib import Path
from typing import Any

from canopy_spray.base.errors import import_extra
from canopy_spray.base.outputs import check_unused
from canopy_spray.recordings.bags.messages import stock_types

_METADATA_VERSION = 8  # version 9 writes QoS in a form that Humble cannot parse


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
