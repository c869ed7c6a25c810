"""What can be had from a file that a power loss cut short."""

import bz2
import io
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import lz4.frame
import zstandard

from canopy_spray.base.errors import InputError

MAX_CHUNK_BYTES = 1 << 30
STEP_BYTES = 1 << 20
_OPENERS: dict[str, Any] = {"zstd": zstandard.open, "lz4": lz4.frame.open, "bz2": bz2.open}


def written_size(path: Path) -> int:
    """A file's size without the zeros that a power cut can leave where data was due."""
    for end in range(path.stat().st_size, 0, -STEP_BYTES):
        start = max(end - STEP_BYTES, 0)
        if kept := len(read_span(path, start, end).rstrip(b"\0")):
            return start + kept
    return 0


def read_span(path: Path, start: int, end: int) -> bytes:
    with path.open("rb") as file:
        file.seek(start)
        return file.read(min(end - start, MAX_CHUNK_BYTES))


def unpacked_pieces(packed: IO[bytes], method: str) -> Iterator[bytes]:
    with suppress(EOFError), _OPENERS[method](packed) as stream:
        while piece := stream.read1(STEP_BYTES):
            yield piece


def decompress(data: bytes, method: str) -> bytes:
    """As far as the data goes, and as a chunk may."""
    if method in ("", "none"):
        return data
    plain = io.BytesIO()
    for piece in unpacked_pieces(io.BytesIO(data), method):
        plain.write(piece)
        if plain.tell() > MAX_CHUNK_BYTES:
            break
    return plain.getvalue()


def check_chunk(size_bytes: int, method: str) -> None:
    """For a chunk of a whole file, which is no damage to be passed over."""
    if size_bytes > MAX_CHUNK_BYTES or method not in ("", "none", *_OPENERS):
        raise InputError(
            f"the bag has a chunk of {size_bytes >> 20} MiB, packed as {method!r}; "
            f"convert it to chunks under {MAX_CHUNK_BYTES >> 20} MiB, in zstd or lz4"
        )
