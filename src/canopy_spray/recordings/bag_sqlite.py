"""The blocks of a rosbag2 sqlite3 file. The file itself is never written to."""

import operator
import shutil
import sqlite3
import struct
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from functools import partial
from pathlib import Path

from canopy_spray.errors import InputError
from canopy_spray.recordings.bag_blocks import (
    LOOSE_BLOCK_BYTES,
    Channel,
    Contents,
    DamageError,
    Record,
    written_size,
)

MAGIC = b"SQLite format 3\x00"
_HEAD = struct.Struct(">16xH10xI")  # page size, page count
_DAMAGE = (sqlite3.DatabaseError, KeyError, TypeError, UnicodeDecodeError)
_JOURNALS = ("-wal", "-journal")


def read_sqlite(path: Path, scratch: Callable[[], Path], cleanup: ExitStack) -> Contents:
    """`scratch` makes a temporary folder; `cleanup` closes the database."""
    with path.open("rb") as file:
        page_bytes, pages = _HEAD.unpack(file.read(_HEAD.size).ljust(_HEAD.size, b"\0"))
    page_bytes = page_bytes if page_bytes > 1 else 1 << 16
    size, written = path.stat().st_size, written_size(path)
    if size - written > 2 * page_bytes:  # fewer zeros may be the end of a message
        size = written
    is_cut = size < page_bytes * pages
    journals = [side for end in _JOURNALS if (side := Path(f"{path}{end}")).is_file()]
    has_journal = any(journal.stat().st_size for journal in journals)
    if is_cut or has_journal:
        # SQLite would fill a torn page with zeros, so that page goes too.
        address = _mendable_copy(path, journals, size - size % page_bytes, scratch()).as_uri()
    else:
        address = f"{path.absolute().as_uri()}?immutable=1"
    database = sqlite3.connect(address, uri=True, check_same_thread=False)
    cleanup.enter_context(closing(database))

    contents = Contents(is_whole=not (is_cut or has_journal))
    try:
        _list_blocks(database, _read_channels(database, path), contents)
    except _DAMAGE:
        contents.is_whole = False
    return contents


def _mendable_copy(path: Path, journals: list[Path], size: int, folder: Path) -> Path:
    for original in (path, *journals):
        shutil.copyfile(original, folder / original.name)
    copy = folder / path.name
    with copy.open("r+b") as file:
        file.seek(_HEAD.size - 4)
        file.write(bytes(4))  # with no page count in the head, SQLite goes by the file's size
        file.truncate(size)
    return copy


def _read_channels(database: sqlite3.Connection, path: Path) -> dict[int, Channel]:
    tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
    if tables and not tables >= {"topics", "messages"}:
        raise InputError(f"{path} is a database but not a bag; give what ros2 bag record wrote")
    definitions = {}
    with suppress(*_DAMAGE):  # there are none before Iron
        query = "SELECT topic_type, encoded_message_definition, encoding FROM message_definitions"
        definitions = {
            kind: (str(text), "idl" in form) for kind, text, form in database.execute(query)
        }
    return {
        number: Channel(str(topic), str(kind), encoding, *definitions.get(kind, ()))
        for number, topic, kind, encoding in database.execute(
            "SELECT id, name, type, serialization_format FROM topics"
        )
    }


def _list_blocks(
    database: sqlite3.Connection, channels: dict[int, Channel], contents: Contents
) -> None:
    def load(first: int, count: int) -> list[Record]:
        query = "SELECT timestamp, topic_id, data FROM messages WHERE id >= ? ORDER BY id LIMIT ?"
        try:
            rows = database.execute(query, (first, count))
            return [
                Record(time_ns, channels[number], memoryview(data))
                for time_ns, number, data in rows
            ]
        except _DAMAGE as error:
            raise DamageError from error

    contents.counts.update(dict.fromkeys(channels.values(), 0))
    # length() alone skips a message's bytes, and so would not notice that they are gone.
    length = "length(data)" if contents.is_whole else "length(substr(data, 1))"
    query = f"SELECT id, timestamp, topic_id, {length} FROM messages ORDER BY id"
    seen: list[tuple[int, Channel]] = []
    first = block_bytes = 0
    try:
        for row, time_ns, number, size in database.execute(query):
            first = first if seen else row
            seen.append((operator.index(time_ns), channels[number]))
            block_bytes += size or 0
            if block_bytes > LOOSE_BLOCK_BYTES:
                contents.add(seen, partial(load, first, len(seen)))
                seen, block_bytes = [], 0
    finally:
        contents.add(seen, partial(load, first, len(seen)))
