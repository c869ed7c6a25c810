"""What every bag format comes down to: chunks of messages, read one at a time.

Libraries parse the files. Going by chunks keeps damage to the chunk that it is in, where their
own loops would stop at it.
"""

import heapq
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rosbags.interfaces import Connection, MessageDefinitionFormat

# The libraries answer bad bytes in a dozen ways.
DAMAGE = Exception


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str  # "cdr" or "ros1"
    definition: str = ""  # .msg or IDL text
    is_idl: bool = False

    @classmethod
    def of(cls, connection: Connection, encoding: str) -> "Channel":
        form, text = connection.msgdef
        is_idl = form == MessageDefinitionFormat.IDL
        return cls(connection.topic, connection.msgtype, encoding, text, is_idl)


class Record(NamedTuple):
    received_ns: int
    channel: Channel
    data: bytes


Load = Callable[[], Iterable[Record]]  # a chunk's messages, in the order of the file


class Chunk(NamedTuple):
    start_ns: int
    end_ns: int
    topics: set[str]
    read: Callable[[set[str]], Iterable[Record]]  # those of these topics, in order of receipt


@dataclass
class Contents:
    """One file's table of contents."""

    chunks: list[Chunk] = field(default_factory=list)
    counts: Counter[Channel] = field(default_factory=Counter)
    is_whole: bool = True

    def add(self, start_ns: int, end_ns: int, topics: set[str], load: Load) -> None:
        def read(wanted: set[str]) -> list[Record]:
            records = (record for record in load() if record.channel.topic in wanted)
            return sorted(records, key=lambda record: record.received_ns)

        self.chunks.append(Chunk(start_ns, end_ns, topics, read))

    def salvage(self, load: Load) -> None:
        """Enter a chunk that no index describes, if it can be read."""
        try:
            seen = [(record.received_ns, record.channel) for record in load()]
        except DAMAGE:
            self.is_whole, seen = False, []
        if seen:
            times_ns, channels = zip(*seen, strict=True)
            self.counts.update(channels)
            self.add(min(times_ns), max(times_ns), {channel.topic for channel in channels}, load)


def in_order(chunks: Iterable[Chunk], topics: set[str]) -> Iterator[Record]:
    """By time, then by place in the file. A chunk is read only once its time has come."""

    def readable(chunk: Chunk) -> Iterator[Record]:
        with suppress(DAMAGE):  # the caller counts what is missing
            yield from chunk.read(topics)

    waiting: list[tuple[int, int, Record | None, Iterator[Record]]] = sorted(
        (chunk.start_ns, place, None, readable(chunk))
        for place, chunk in enumerate(chunks)
        if chunk.topics & topics
    )
    while waiting:
        _, place, record, rest = heapq.heappop(waiting)
        if record:
            yield record
        if following := next(rest, None):
            heapq.heappush(waiting, (following.received_ns, place, following, rest))
