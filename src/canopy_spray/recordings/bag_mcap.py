"""The blocks of an MCAP file (mcap.dev/spec): from its summary, or else by walking through it."""

import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from canopy_spray.recordings.bag_blocks import (
    DAMAGE,
    LOOSE_BLOCK_BYTES,
    MAX_BLOCK_BYTES,
    Block,
    Channel,
    Contents,
    DamageError,
    Record,
    decompress,
    read_span,
    text_at,
    written_size,
)

MAGIC = b"\x89MCAP0\r\n"
_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK, _CHUNK_INDEX, _STATISTICS, _DATA_END = 3, 4, 5, 6, 8, 11, 15
_PREFIX = struct.Struct("<BQ")  # opcode, length
_FOOTER = struct.Struct("<9xQ12x8s")  # start of the summary, magic
_MESSAGE_HEAD = struct.Struct("<H4xQ8x")  # channel, time of receipt
_CHUNK_HEAD = struct.Struct("<16xQI")  # unpacked size, CRC
_CHUNK_INDEX_HEAD = struct.Struct("<QQQQI")  # times, place, length, bytes of channel table
_STATISTICS_HEAD = struct.Struct("<42xI")  # bytes of counts


def read_mcap(path: Path) -> Contents:
    with path.open("rb") as file:
        size = written_size(path)
        with suppress(*DAMAGE):
            return _Mcap(path).read_summary(file, size)
        return _Mcap(path).walk(file, size)


class _Mcap:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._schemas: dict[int, tuple[str, str, str]] = {0: ("", "", "")}
        self._channels: dict[int, Channel] = {}

    def read_summary(self, file: BinaryIO, size: int) -> Contents:
        footer_at = max(size - _FOOTER.size, 0)
        summary_at, magic = _FOOTER.unpack(read_span(file, footer_at, size))
        if magic != MAGIC or not 0 < summary_at < footer_at:
            raise DamageError
        contents, chunks, counts = Contents(), [], {}
        for opcode, body in _split(read_span(file, summary_at, footer_at)):
            self._learn(opcode, body)
            if opcode == _CHUNK_INDEX:
                chunks.append(body)
            elif opcode == _STATISTICS:
                counts = _table(body, _STATISTICS_HEAD)
        for number, channel in self._channels.items():
            contents.counts[channel] += counts.pop(number, 0)
        if any(counts.values()) or not chunks or not contents.counts.total():
            raise DamageError  # each part of a summary is optional
        for body in chunks:
            start_ns, end_ns, at, length, _ = _CHUNK_INDEX_HEAD.unpack_from(body)
            numbers = _table(body, _CHUNK_INDEX_HEAD)
            if at + length > size:
                raise DamageError
            if numbers or end_ns:
                topics = frozenset(self._channels[n].topic for n in numbers or self._channels)
                load = partial(self._load, at, at + length)
                contents.blocks.append(Block(start_ns, end_ns, topics, load))
        return contents

    def walk(self, file: BinaryIO, size: int) -> Contents:
        contents, is_closed = Contents(), False
        block_at = at = len(MAGIC)
        seen: list[tuple[int, Channel]] = []
        while at + _PREFIX.size <= size:
            opcode, length = _PREFIX.unpack(read_span(file, at, at + _PREFIX.size))
            if opcode in (0, _DATA_END):
                is_closed = opcode == _DATA_END
                break
            end = min(at + _PREFIX.size + length, size)
            if end == size and end - at > MAX_BLOCK_BYTES:  # a damaged length, not a real record
                break
            if opcode in (_SCHEMA, _CHANNEL, _MESSAGE, _CHUNK):
                try:
                    records = self._records(read_span(file, at, end))
                    seen += [(record.received_ns, record.channel) for record in records]
                except DAMAGE:
                    contents.add(seen, partial(self._load, block_at, at))
                    block_at, seen = end, []
                    contents.is_whole = False
            if opcode == _CHUNK or end - block_at > LOOSE_BLOCK_BYTES:
                contents.add(seen, partial(self._load, block_at, end))
                block_at, seen = end, []
            at = end
        contents.add(seen, partial(self._load, block_at, at))
        contents.is_whole &= is_closed
        return contents

    def _load(self, start: int, end: int) -> Iterator[Record]:
        with self._path.open("rb") as file:
            return self._records(read_span(file, start, end))

    def _records(self, data: memoryview) -> Iterator[Record]:
        for opcode, body in _split(data):
            if opcode == _MESSAGE:
                number, received_ns = _MESSAGE_HEAD.unpack_from(body)
                yield Record(received_ns, self._channels[number], body[_MESSAGE_HEAD.size :])
            elif opcode == _CHUNK:
                yield from self._records(_unpack_chunk(body))
            else:
                self._learn(opcode, body)

    def _learn(self, opcode: int, body: memoryview) -> None:
        if opcode == _SCHEMA:
            name, at = text_at(body, 2)
            language, at = text_at(body, at)
            self._schemas[struct.unpack_from("<H", body)[0]] = name, language, text_at(body, at)[0]
        elif opcode == _CHANNEL:
            number, schema = struct.unpack_from("<HH", body)
            topic, at = text_at(body, 4)
            name, language, definition = self._schemas[schema]
            channel = Channel(topic, name, text_at(body, at)[0], definition, "idl" in language)
            self._channels.setdefault(number, channel)


def _split(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    """Whole records, and what there is of a torn chunk."""
    at = 0
    while at + _PREFIX.size <= len(data):
        opcode, length = _PREFIX.unpack_from(data, at)
        start, at = at + _PREFIX.size, at + _PREFIX.size + length
        if opcode == 0:
            raise DamageError
        if at <= len(data) or opcode == _CHUNK:
            yield opcode, data[start:at]


def _unpack_chunk(body: memoryview) -> memoryview:
    size, crc = _CHUNK_HEAD.unpack_from(body)
    method, at = text_at(body, _CHUNK_HEAD.size)
    (packed_size,) = struct.unpack_from("<Q", body, at)
    packed = body[at + 8 : at + 8 + packed_size]
    data = decompress(packed, method)
    if len(packed) == packed_size and (len(data) != size or (crc and zlib.crc32(data) != crc)):
        raise DamageError
    return memoryview(data)


def _table(body: memoryview, head: struct.Struct) -> dict[int, int]:
    """A number for each channel, after a head that ends with the table's length."""
    length = head.unpack_from(body)[-1]
    return dict(struct.iter_unpack("<HQ", body[head.size : head.size + length]))
