"""Write a rosbag2 folder (MCAP) without ROS."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from canopy_spray.base.errors import import_extra
from canopy_spray.base.outputs import check_unused, new_folder
from canopy_spray.recordings.bags.messages import stock_types

_METADATA_VERSION = 8  # version 9 writes QoS in a form that Humble cannot parse


class BagWriter:
    """Use it in a `with` block. `path` is the folder to create, if the block ends well."""

    def __init__(self, path: str | Path) -> None:
        self._rosbag2 = import_extra("rosbags.rosbag2", "bags")
        self._path = Path(path)
        check_unused(self._path)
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
        self._session = self._writing()
        self._writer = self._session.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._session.__exit__(*error)

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        with new_folder(self._path) as folder:
            # rosbags makes its own folder, and names the data file after it.
            inner = folder / self._path.resolve().name
            plugin = self._rosbag2.StoragePlugin.MCAP
            with self._rosbag2.Writer(
                inner, version=_METADATA_VERSION, storage_plugin=plugin
            ) as bag:
                yield bag
            for file in list(inner.iterdir()):
                file.rename(folder / file.name)
            inner.rmdir()
