"""The chunks of a ROS 1 bag (format 2.0): from its index, or else by walking through it."""

import io
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from rosbags.rosbag1.reader import Header, Reader, ReaderError, RecordType, read_bytes, read_uint32

from canopy_spray.base.errors import InputError
from canopy_spray.recordings.bags.chunks import DAMAGE, Channel, Contents, Record
from canopy_spray.recordings.bags.torn_files import decompress, read_span, written_size

MAGIC = b"#ROSBAG V2.0\n"


class Ros1File:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._channels: dict[int, Channel] = {}

    def contents(self) -> Contents:
        with suppress(DAMAGE), Reader(self._path) as bag:
            return self._indexed(bag)
        if b"encryptor=rosbag/Aes" in read_span(self._path, 0, 4096):
            raise InputError(f"{self._path} is encrypted; run rosbag decrypt on it first")
        return self._walk()

    def _indexed(self, bag: Reader) -> Contents:
        contents = Contents()
        for connection in bag.connections:
            self._channels[connection.id] = Channel.of(connection, "ros1")
            contents.counts[self._channels[connection.id]] += connection.msgcount
        for chunk in bag.chunk_infos:
            if topics := {self._channels[number].topic for number in chunk.connection_counts}:
                load = partial(self._load, chunk.pos, self._path.stat().st_size)
                contents.add(chunk.start_time, chunk.end_time - 1, topics, load)
        return contents

    def _walk(self) -> Contents:
        contents, size = Contents(is_whole=False), written_size(self._path)
        with suppress(DAMAGE), self._path.open("rb") as file:
            at = file.seek(len(MAGIC))
            while at < size:
                if Header.read(file).get_uint8("op") == RecordType.CHUNK:
                    contents.salvage(partial(self._load, at, size))
                at = file.seek(read_uint32(file), io.SEEK_CUR)
        return contents

    def _load(self, at: int, size: int) -> Iterator[Record]:
        with self._path.open("rb") as file:
            file.seek(at)
            method = Header.read(file, RecordType.CHUNK).get_string("compression")
            # The recorder fills in a chunk's length only when it closes the chunk.
            length, start = read_uint32(file) or size, file.tell()
        chunk = io.BytesIO(
            decompress(read_span(self._path, start, min(start + length, size)), method)
        )
        with suppress(ReaderError):  # at the end, or at a torn record
            while True:
                head, body = Header.read(chunk), read_bytes(chunk, read_uint32(chunk))
                number = head.get_uint32("conn")
                if head.get_uint8("op") == RecordType.MSGDATA:
                    yield Record(head.get_time("time"), self._channels[number], body)
                elif number not in self._channels:
                    about = Header.read(io.BytesIO(len(body).to_bytes(4, "little") + body))
                    kind, text = map(about.get_string, ("type", "message_definition"))
                    self._channels[number] = Channel(head.get_string("topic"), kind, "ros1", text)
