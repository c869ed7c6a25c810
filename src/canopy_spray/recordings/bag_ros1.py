"""The blocks of a ROS 1 bag (format 2.0): from its index, or else by walking through it."""

import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from canopy_spray.errors import InputError
from canopy_spray.recordings.bag_blocks import (
    DAMAGE,
    Block,
    Channel,
    Contents,
    DamageError,
    Record,
    decompress,
    read_span,
    written_size,
)

MAGIC = b"#ROSBAG V2.0\n"
_MESSAGE, _CHUNK, _CHUNK_INFO, _CONNECTION = b"\x02", b"\x05", b"\x06", b"\x07"
_LENGTH = struct.Struct("<I")
_MAX_HEAD_BYTES = 1 << 16

Fields = dict[bytes, bytes]


def read_ros1(path: Path) -> Contents:
    with path.open("rb") as file:
        with suppress(*DAMAGE):
            return _Ros1(path).read_index(file)
        return _Ros1(path).walk(file)


class _Ros1:
    def __init__(self, path: Path) -> None:
        self._path, self._size = path, path.stat().st_size
        self._channels: dict[bytes, Channel] = {}

    def read_index(self, file: BinaryIO) -> Contents:
        bag = self._head(file, len(MAGIC))[0]
        if bag.get(b"encryptor", b"rosbag/NoEncryptor") != b"rosbag/NoEncryptor":
            raise InputError(f"{self._path} is encrypted; run rosbag decrypt on it first")
        index_at = _number(bag[b"index_pos"])
        if not 0 < index_at <= self._size:
            raise DamageError
        contents = Contents()
        for fields, body in _split(read_span(file, index_at, self._size)):
            self._learn(fields, body)
            if fields[b"op"] == _CHUNK_INFO:
                topics = set()
                for number, count in struct.iter_unpack("<4sI", body):
                    contents.counts[self._channels[number]] += count
                    topics.add(self._channels[number].topic)
                times_ns = _time_ns(fields[b"start_time"]), _time_ns(fields[b"end_time"])
                load = partial(self._load, _number(fields[b"chunk_pos"]))
                contents.blocks.append(Block(*times_ns, frozenset(topics), load))
        if len(contents.blocks) != _number(bag[b"chunk_count"]):
            raise DamageError
        return contents

    def walk(self, file: BinaryIO) -> Contents:
        contents = Contents(is_whole=False)
        self._size = written_size(self._path)
        at = len(MAGIC)
        with suppress(*DAMAGE):
            while at < self._size:
                fields, _, end = self._head(file, at)
                if fields[b"op"] == _CHUNK:
                    with suppress(*DAMAGE):
                        seen = [(record.received_ns, record.channel) for record in self._load(at)]
                        contents.add(seen, partial(self._load, at))
                at = end
        return contents

    def _head(self, file: BinaryIO, at: int) -> tuple[Fields, int, int]:
        """A record's fields, and where its body starts and ends."""
        (head_bytes,) = _LENGTH.unpack(read_span(file, min(at, self._size), at + 4))
        if head_bytes > _MAX_HEAD_BYTES:
            raise DamageError
        start = at + 8 + head_bytes
        head = read_span(file, at + 4, start)
        fields, (body_bytes,) = _fields(head[:-4]), _LENGTH.unpack(head[head_bytes:])
        # The recorder fills in a chunk's length only when it closes the chunk.
        is_open = fields[b"op"] == _CHUNK and not body_bytes
        return fields, start, self._size if is_open else min(start + body_bytes, self._size)

    def _load(self, at: int) -> Iterator[Record]:
        with self._path.open("rb") as file:
            chunk, start, end = self._head(file, at)
            data = decompress(read_span(file, start, end), chunk[b"compression"].decode())
        for fields, body in _split(memoryview(data)):
            self._learn(fields, body)
            if fields[b"op"] == _MESSAGE:
                yield Record(_time_ns(fields[b"time"]), self._channels[fields[b"conn"]], body)

    def _learn(self, fields: Fields, body: memoryview) -> None:
        if fields[b"op"] == _CONNECTION:
            about = _fields(body)
            definition = about[b"message_definition"].decode(errors="replace")
            channel = Channel(
                fields[b"topic"].decode(), about[b"type"].decode(), "ros1", definition
            )
            self._channels.setdefault(fields[b"conn"], channel)


def _pieces(data: memoryview) -> Iterator[memoryview]:
    """Runs of bytes that each follow their length, up to a torn one."""
    at = 0
    while at + 4 <= len(data):
        start, at = at + 4, at + 4 + _LENGTH.unpack_from(data, at)[0]
        if at <= len(data):
            yield data[start:at]


def _split(data: memoryview) -> Iterator[tuple[Fields, memoryview]]:
    pieces = _pieces(data)
    for head, body in zip(pieces, pieces, strict=False):
        yield _fields(head), body


def _fields(data: memoryview) -> Fields:
    return dict(bytes(piece).partition(b"=")[::2] for piece in _pieces(data))


def _number(data: bytes) -> int:
    return int.from_bytes(data, "little")


def _time_ns(data: bytes) -> int:
    return _number(data[:4]) * 10**9 + _number(data[4:])
