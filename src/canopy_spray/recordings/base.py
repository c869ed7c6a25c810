"""What every recording offers: timed ROS 2 messages."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple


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
