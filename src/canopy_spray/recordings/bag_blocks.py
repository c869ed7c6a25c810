"""What every bag format comes down to: blocks of messages, each small enough to hold in memory.

rosbags decodes the messages. Its file readers are not used, because they refuse a bag that lost
its index and believe metadata that is wrong.
"""

import bz2
import heapq
import struct
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from canopy_spray.errors import InputError, import_extra

MAX_BLOCK_BYTES = 1 << 30
LOOSE_BLOCK_BYTES = 1 << 20  # for formats that do not group their messages themselves


class DamageError(Exception):
    """These bytes are not what the format says."""


DAMAGE = (DamageError, struct.error, KeyError, UnicodeDecodeError)


class Channel(NamedTuple):
    topic: str
    type: str
    encoding: str  # "cdr" or "ros1"
    definition: str = ""  # .msg or IDL text
    is_idl: bool = False


class Record(NamedTuple):
    received_ns: int
    channel: Channel
    data: bytes | memoryview


class Block(NamedTuple):
    start_ns: int
    end_ns: int
    topics: frozenset[str]
    load: Callable[[], Iterable[Record]]


@dataclass
class Contents:
    """One file's table of contents."""

    blocks: list[Block] = field(default_factory=list)
    counts: Counter[Channel] = field(default_factory=Counter)
    is_whole: bool = True

    def add(self, seen: list[tuple[int, Channel]], load: Callable[[], Iterable[Record]]) -> None:
        """Enter a block, given the time and channel of each of its messages."""
        if seen:
            times_ns, channels = zip(*seen, strict=True)
            self.counts.update(channels)
            topics = frozenset(channel.topic for channel in channels)
            self.blocks.append(Block(min(times_ns), max(times_ns), topics, load))


def in_order(blocks: Iterable[Block], topics: set[str]) -> Iterator[Record]:
    """By time, then by place in the file. A block is loaded only once its time has come."""
    waiting: list[tuple[int, int, int, Record]] = []
    wanted = [(place, block) for place, block in enumerate(blocks) if block.topics & topics]
    for place, block in sorted(wanted, key=lambda entry: entry[1].start_ns):
        while waiting and waiting[0][0] < block.start_ns:
            yield heapq.heappop(waiting)[-1]
        try:
            records = [record for record in block.load() if record.channel.topic in topics]
        except DAMAGE:
            continue  # the caller counts what is missing
        for line, record in enumerate(records):
            heapq.heappush(waiting, (record.received_ns, place, line, record))
    while waiting:
        yield heapq.heappop(waiting)[-1]


def zstd() -> Any:
    standard = sys.version_info >= (3, 14)
    return import_extra("compression.zstd" if standard else "backports.zstd", "bags")


def decompress(data: bytes | memoryview, method: str) -> bytes | memoryview:
    """Of data that was cut short, as much as can be had."""
    if method in ("", "none"):
        return data
    stream: Any
    if method == "zstd":
        stream, failure = zstd().ZstdDecompressor(), zstd().ZstdError
    elif method == "lz4":
        stream, failure = import_extra("lz4.frame", "bags").LZ4FrameDecompressor(), RuntimeError
    elif method == "bz2":
        stream, failure = bz2.BZ2Decompressor(), OSError
    elif method.isalnum():
        raise InputError(f"the bag is compressed with {method}; convert it to zstd or lz4")
    else:
        raise DamageError
    pieces: list[bytes] = []
    try:
        # In steps, because lz4 sets aside the whole of max_length before it starts.
        while not stream.eof and (piece := stream.decompress(data, max_length=LOOSE_BLOCK_BYTES)):
            pieces.append(piece)
            data = b""
            if len(pieces) * LOOSE_BLOCK_BYTES > MAX_BLOCK_BYTES:
                raise too_large()
    except failure as error:
        raise DamageError from error
    return b"".join(pieces)


def too_large() -> InputError:
    return InputError(
        f"the bag has a chunk of over {MAX_BLOCK_BYTES >> 30} GiB; convert it to smaller chunks"
    )


def written_size(path: Path) -> int:
    """A file's size without the zeros that a power cut can leave where data was due."""
    end = path.stat().st_size
    with path.open("rb") as file:
        while end:
            start = max(end - LOOSE_BLOCK_BYTES, 0)
            if kept := len(bytes(read_span(file, start, end)).rstrip(b"\0")):
                return start + kept
            end = start
    return 0


def read_span(file: Any, start: int, end: int) -> memoryview:
    if end - start > MAX_BLOCK_BYTES:
        raise too_large()
    file.seek(start)
    return memoryview(file.read(end - start))


def text_at(data: memoryview, at: int) -> tuple[str, int]:
    """A string that follows its 32-bit length, and where it ends."""
    end = at + 4 + struct.unpack_from("<I", data, at)[0]
    if end > len(data):
        raise DamageError
    return str(data[at + 4 : end], "utf-8", "replace"), end
