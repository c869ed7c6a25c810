"""One way to read a bag, a DJI video or a folder of DJI photos: as timed ROS 2 messages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from canopy_spray.errors import InputError
from canopy_spray.recordings.bag_files import is_bag

if TYPE_CHECKING:
    from canopy_spray.recordings.dji_flight import FlightOptions


class Topic(NamedTuple):
    name: str
    type: str  # as in "sensor_msgs/msg/Image"
    count: int  # type: ignore[assignment]


class Received(NamedTuple):
    topic: str
    received_ns: int
    message: Any  # a rosbags object with ROS 2's field names


class Recording(ABC):
    """Open from construction; use it in a `with` block."""

    topics: dict[str, Topic]
    start_ns: int
    end_ns: int
    notes: list[str]  # damage and assumptions; complete once the messages have been read

    @abstractmethod
    def messages(self, topic_names: Iterable[str]) -> Iterator[Received]:
        """The messages of these topics, in order of receipt. Each call starts again."""

    def close(self) -> None:  # noqa: B027
        """Let go of any open files."""

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open_recording(path: str | Path, options: "FlightOptions | None" = None) -> Recording:
    """`options` fill in what a DJI video or photo folder lacks."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path} does not exist; give a bag, a DJI video or a folder of photos")
    if is_bag(path):
        from canopy_spray.recordings.bag import Bag

        return Bag(path)
    if path.is_dir() and not any(path.glob("*.[jJ][pP]*[gG]")):
        for inner in sorted(path.iterdir()):
            if inner.is_dir() and is_bag(inner):
                raise InputError(f"{path} is not itself a bag; give one inside it, such as {inner}")
    from canopy_spray.recordings.dji_recording import DjiRecording

    return DjiRecording(path, options)
