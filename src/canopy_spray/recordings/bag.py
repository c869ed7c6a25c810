"""A rosbag2 or ROS 1 bag as a Recording."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from rosbags.highlevel import AnyReader

from canopy_spray.recordings.bag_writer import stock_types
from canopy_spray.recordings.recording import Received, Recording, Topic


class Bag(Recording):
    def __init__(self, path: Path) -> None:
        self._reader = AnyReader([path], default_typestore=stock_types())
        self._reader.open()
        self.topics = {
            name: Topic(name, topic.msgtype or "", topic.msgcount)
            for name, topic in self._reader.topics.items()
        }
        self.start_ns, self.end_ns = self._reader.start_time, self._reader.end_time - 1
        self.notes = []

    def messages(self, topic_names: Iterable[str]) -> Iterator[Received]:
        wanted = set(topic_names)
        if connections := [one for one in self._reader.connections if one.topic in wanted]:
            for one, received_ns, data in self._reader.messages(connections):
                yield Received(one.topic, received_ns, self._reader.deserialize(data, one.msgtype))

    def close(self) -> None:
        self._reader.close()
