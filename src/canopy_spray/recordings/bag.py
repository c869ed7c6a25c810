"""A rosbag2 or ROS 1 bag as a Recording, whole or damaged."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from canopy_spray.errors import InputError
from canopy_spray.recordings import bag_mcap, bag_ros1, bag_sqlite
from canopy_spray.recordings.bag_blocks import Block, Channel, Contents, in_order, zstd
from canopy_spray.recordings.bag_decoding import Decoder, type_name
from canopy_spray.recordings.bag_files import find_bag_files
from canopy_spray.recordings.recording import Received, Recording, Topic


class Bag(Recording):
    def __init__(self, path: Path) -> None:
        files = find_bag_files(path)
        self.notes = files.notes
        self._blocks: list[Block] = []
        self._counts: Counter[Channel] = Counter()
        with ExitStack() as self._cleanup:
            parts = {file: self._read_contents(file) for file in files.paths}
            for file, contents in parts.items():
                self._blocks += contents.blocks
                self._counts.update(contents.counts)
                if not contents.is_whole:
                    self.notes.append(_describe_damage(file, contents))
            if not self._blocks:
                cause = " ".join(self.notes) or "Nothing was recorded."
                raise InputError(f"{path} holds no messages. {cause} Give another copy or bag")
            self._cleanup = self._cleanup.pop_all()
        self.start_ns, self.end_ns = _span_ns(self._blocks)
        self.topics = self._list_topics()
        if files.declared_messages not in (None, self._counts.total()):
            self.notes.append(
                f"metadata.yaml lists {files.declared_messages} messages, "
                f"but the files hold {self._counts.total()}."
            )

    def messages(self, topic_names: Iterable[str]) -> Iterator[Received]:
        wanted = set(topic_names) & self.topics.keys()
        decoders = {
            channel: Decoder(channel)
            for channel, count in self._counts.items()
            if count and channel.topic in wanted
            if type_name(channel) == self.topics[channel.topic].type
        }
        read: Counter[str] = Counter()
        for received_ns, channel, data in in_order(self._blocks, wanted):
            decoder = decoders.get(channel)
            if decoder and (message := decoder.decode(data)) is not None:
                read[channel.topic] += 1
                yield Received(channel.topic, received_ns, message)
        for name in sorted(wanted):
            count = self.topics[name].count
            note = f"{count - read[name]} of {count} messages on {name} are damaged and left out."
            if read[name] < count and note not in self.notes:
                self.notes.append(note)

    def close(self) -> None:
        self._cleanup.close()

    def _read_contents(self, path: Path) -> Contents:
        is_whole = True
        if path.suffix.lower() == ".zstd":
            path, is_whole = _unpack(path, self._scratch())
        with path.open("rb") as file:
            start = file.read(len(bag_sqlite.MAGIC))
        if start.startswith(bag_mcap.MAGIC):
            contents = bag_mcap.read_mcap(path)
        elif start.startswith(bag_ros1.MAGIC):
            contents = bag_ros1.read_ros1(path)
        elif start == bag_sqlite.MAGIC:
            contents = bag_sqlite.read_sqlite(path, self._scratch, self._cleanup)
        elif len(start.rstrip(b"\0")) < len(bag_sqlite.MAGIC) - 1:
            contents = Contents(is_whole=False)  # the power went before anything reached the disk
        else:
            raise InputError(
                f"{path.name} is not an MCAP, sqlite3 or ROS 1 (2.0) bag, whatever its name says; "
                "copy it from the vehicle again"
            )
        contents.is_whole &= is_whole
        return contents

    def _scratch(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="canopy-bag-")))

    def _list_topics(self) -> dict[str, Topic]:
        counts: Counter[tuple[str, str]] = Counter()
        for channel, count in self._counts.items():
            counts[channel.topic, type_name(channel)] += count
        topics: dict[str, Topic] = {}
        for (name, kind), count in counts.most_common():
            if name not in topics:
                topics[name] = Topic(name, kind, count)
            elif count:
                self.notes.append(f"{name} also has {count} messages of type {kind}, left out.")
        return dict(sorted(topics.items()))


def _unpack(path: Path, folder: Path) -> tuple[Path, bool]:
    """A file that rosbag2 compressed whole, and whether all of it came out."""
    plain = folder / path.stem
    damage = suppress(EOFError, zstd().ZstdError)
    with zstd().open(path) as packed, plain.open("wb") as file, damage:
        while piece := packed.read1(1 << 17):
            file.write(piece)
        return plain, True
    return plain, False


def _span_ns(blocks: list[Block]) -> tuple[int, int]:
    return min(block.start_ns for block in blocks), max(block.end_ns for block in blocks)


def _describe_damage(file: Path, contents: Contents) -> str:
    problem = f"{file.name} is cut short or damaged, as after a power loss"
    if not contents.blocks:
        return f"{problem}; nothing in it survived."
    start_ns, end_ns = _span_ns(contents.blocks)
    survived = f"{contents.counts.total()} messages over {(end_ns - start_ns) / 1e9:.1f} s"
    return f"{problem}; {survived} survived."
