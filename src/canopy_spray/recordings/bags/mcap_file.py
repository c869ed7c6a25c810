"""The chunks of an MCAP file: from its summary, or else by walking through it."""

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from mcap import records
from mcap.data_stream import ReadDataStream
from mcap.exceptions import EndOfFile
from mcap.opcode import Opcode
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.summary import Summary

from canopy_spray.recordings.bags.chunks import DAMAGE, Channel, Contents, Record
from canopy_spray.recordings.bags.torn_files import (
    MAX_CHUNK_BYTES,
    STEP_BYTES,
    check_chunk,
    decompress,
    read_span,
    written_size,
)

MAGIC = b"\x89MCAP0\r\n"
_PREFIX = struct.Struct("<BQ")  # of each record: its opcode and length


class McapFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._schemas = {0: records.Schema(0, b"", "", "")}
        self._channels: dict[int, Channel] = {}

    def contents(self) -> Contents:
        summary = None
        with suppress(DAMAGE), self._path.open("rb") as file:
            summary = SeekingReader(file, record_size_limit=MAX_CHUNK_BYTES).get_summary()
        # Each part of a summary is optional.
        counts = summary and summary.statistics and summary.statistics.channel_message_counts
        if summary and summary.chunk_indexes and counts:
            with suppress(KeyError):
                return self._indexed(summary, counts)
        return self._walk()

    def _indexed(self, summary: Summary, counts: dict[int, int]) -> Contents:
        contents = Contents()
        for record in (*summary.schemas.values(), *summary.channels.values()):
            self._learn(record)
        for number in self._channels.keys() | counts.keys():
            contents.counts[self._channels[number]] += counts.get(number, 0)
        for chunk in summary.chunk_indexes:
            check_chunk(chunk.uncompressed_size, chunk.compression)
            if chunk.message_index_offsets or chunk.message_end_time:
                numbers = chunk.message_index_offsets or self._channels
                topics = {self._channels[number].topic for number in numbers}
                at = chunk.chunk_start_offset
                load = partial(self._load, at, at + chunk.chunk_length)
                contents.add(chunk.message_start_time, chunk.message_end_time, topics, load)
        return contents

    def _walk(self) -> Contents:
        """Messages that are in no chunk are taken a stretch at a time."""
        contents, size = Contents(), written_size(self._path)
        start = at = len(MAGIC)
        opcode = None
        with self._path.open("rb") as file:
            while at + _PREFIX.size <= size and opcode not in (0, Opcode.DATA_END):
                file.seek(at)
                opcode, length = _PREFIX.unpack(file.read(_PREFIX.size))
                at = min(at + _PREFIX.size + length, size)
                if opcode == Opcode.CHUNK or at - start > STEP_BYTES:
                    contents.salvage(partial(self._load, start, at))
                    start = at
        contents.salvage(partial(self._load, start, at))
        contents.is_whole &= opcode == Opcode.DATA_END
        return contents

    def _load(self, start: int, end: int) -> Iterator[Record]:
        for record in _parse(read_span(self._path, start, end)):
            if isinstance(record, records.Message):
                yield Record(record.log_time, self._channels[record.channel_id], record.data)
            else:
                self._learn(record)

    def _learn(self, record: records.McapRecord) -> None:
        if isinstance(record, records.Schema):
            self._schemas[record.id] = record
        elif isinstance(record, records.Channel) and record.id not in self._channels:
            schema = self._schemas[record.schema_id]
            about = schema.data.decode(errors="replace"), "idl" in schema.encoding
            channel = Channel(record.topic, schema.name, record.message_encoding, *about)
            self._channels[record.id] = channel


def _parse(data: bytes) -> Iterator[records.McapRecord]:
    """Whole records with their chunks opened, and then what there is of a torn chunk."""
    stream, end = io.BytesIO(data), 0
    with suppress(EndOfFile, struct.error):
        for record in StreamReader(stream, skip_magic=True, emit_chunks=True).records:
            end = stream.tell()
            if isinstance(record, records.Chunk):
                check_chunk(record.uncompressed_size, record.compression)
                yield from breakup_chunk(record, validate_crc=True)
            else:
                yield record
    if end < len(data) and data[end] == Opcode.CHUNK:
        stream.seek(end + _PREFIX.size)
        with suppress(EndOfFile, struct.error):
            torn = records.Chunk.read(ReadDataStream(stream))
            yield from _parse(decompress(torn.data, torn.compression))
