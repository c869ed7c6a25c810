"""Frees a camera driver that a killed subscriber has left unable to send.

Fast DDS keeps each message in its publisher's shared memory until every subscriber has taken it,
which a killed one never does. It reclaims such buffers only when too few bytes are free, and not
when the free bytes lie in small pieces. So a driver with the default half megabyte can end up
unable to send any frame to anyone, for ever.
"""

import mmap
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import numpy as np

# BufferNode of Fast DDS 2.6 to 3: the table of them opens a segment. Above the status's 24 bits of
# validity, it counts the subscribers that have yet to take the buffer, and those that are reading.
_TABLE_BYTES = 2**15
_VALIDITY = 2**24 - 1
_RTPS, _SENDER = b"RTPS", slice(8, 20)


class PinnedBuffers:
    def __init__(self, folder: Path = Path("/dev/shm")) -> None:
        self._folder = folder
        self._seen: set[tuple[Path, int, int]] = set()

    def release(self, senders: Collection[bytes]) -> int:
        """What these participants' buffers have waited for since the last call is given up.

        Gives how many. A sender is the first 12 bytes of a publisher's GID.
        """
        before, self._seen = self._seen, set()
        for path in self._folder.glob("fast*_" + "[0-9a-f]" * 16) if senders else ():
            with suppress(OSError, ValueError), path.open("r+b") as file:
                self._release_in(path, mmap.mmap(file.fileno(), 0), senders, before)
        return len(before & self._seen)

    def _release_in(
        self,
        path: Path,
        segment: mmap.mmap,
        senders: Collection[bytes],
        before: set[tuple[Path, int, int]],
    ) -> None:
        """Only a word that leads to a sender's message is written, so another layout is safe."""
        words = np.frombuffer(segment, np.uint64, _TABLE_BYTES // 8)
        for at in np.flatnonzero(words[:-1] > _VALIDITY).tolist():
            status, offset = int(words[at]), int(words[at + 1]) >> 32
            header = segment[offset : offset + _SENDER.stop]
            if header.startswith(_RTPS) and header[_SENDER] in senders:
                self._seen.add((path, at, status))
                if (path, at, status) in before:
                    words[at] = (status + 1) & _VALIDITY  # as the publisher itself reclaims one
