"""A rosbag2 or ROS 1 bag as a Recording, whole or damaged."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from zstandard import ZstdError

from canopy_spray.base.errors import InputError
from canopy_spray.messages.reading import IMAGE
from canopy_spray.recordings.bags import mcap_file, ros1_file, sqlite_file
from canopy_spray.recordings.bags.chunks import Channel, Chunk, Contents, in_order
from canopy_spray.recordings.bags.decoding import Decoder, type_name
from canopy_spray.recordings.bags.files import find_bag_files
from canopy_spray.recordings.bags.torn_files import read_span, unpacked_pieces
from canopy_spray.recordings.bags.video_topics import VIDEO_TYPES, VideoTopic
from canopy_spray.recordings.base import Received, Recording, Topic


class Bag(Recording):
    def __init__(self, path: Path) -> None:
        files = find_bag_files(path)
        self.notes = files.notes
        self._chunks: list[Chunk] = []
        self._counts: Counter[Channel] = Counter()
        with ExitStack() as self._cleanup:
            parts = {file: self._read_contents(file) for file in files.paths}
            for file, contents in parts.items():
                self._chunks += contents.chunks
                self._counts.update(contents.counts)
                if not contents.is_whole:
                    self.notes.append(_describe_damage(file, contents))
            if not self._chunks:
                cause = " ".join(self.notes) or "Nothing was recorded."
                raise InputError(f"{path} holds no messages. {cause} Give another copy or bag")
            self._cleanup = self._cleanup.pop_all()
        self.start_ns, self.end_ns = _span_ns(self._chunks)
        self._stored = self._list_topics()
        self.topics = {
            name: topic._replace(type=IMAGE) if topic.type in VIDEO_TYPES else topic
            for name, topic in self._stored.items()
        }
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
            if type_name(channel) == self._stored[channel.topic].type
        }
        videos = {
            name: VideoTopic(name) for name in wanted if self._stored[name].type in VIDEO_TYPES
        }
        read: Counter[str] = Counter()
        for received in _decoded(in_order(self._chunks, wanted), decoders, videos):
            read[received.topic] += 1
            yield received
        if blank := [name for name in videos if self.topics[name].count and not read[name]]:
            raise InputError(
                f"no frame of the video on {blank[0]} can be decoded; record it again, with a key "
                "frame every second or two"
            )
        for name in sorted(wanted):
            count = self.topics[name].count
            note = f"{count - read[name]} of {count} messages on {name} are damaged and left out."
            if read[name] < count and note not in self.notes:
                self.notes.append(note)

    def close(self) -> None:
        self._cleanup.close()

    def _read_contents(self, path: Path) -> Contents:
        if path.suffix.lower() == ".zstd":  # rosbag2 compressed it whole
            packed, path = path, self._scratch() / path.stem
            with packed.open("rb") as source, path.open("wb") as file, suppress(ZstdError):
                file.writelines(unpacked_pieces(source, "zstd"))
        start = read_span(path, 0, len(sqlite_file.MAGIC))
        if start.startswith(mcap_file.MAGIC):
            return mcap_file.McapFile(path).contents()
        if start.startswith(ros1_file.MAGIC):
            return ros1_file.Ros1File(path).contents()
        if start == sqlite_file.MAGIC:
            return sqlite_file.sqlite_contents(path, self._scratch)
        if len(start.rstrip(b"\0")) < len(sqlite_file.MAGIC) - 1:
            return Contents(is_whole=False)  # the power went before anything reached the disk
        raise InputError(
            f"{path.name} is not an MCAP, sqlite3 or ROS 1 (2.0) bag, whatever its name says; "
            "copy it from the vehicle again"
        )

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


def _decoded(
    stored: Iterable[tuple[int, Channel, bytes]],
    decoders: dict[Channel, Decoder],
    videos: dict[str, VideoTopic],
) -> Iterator[Received]:
    """A video's frame counts as received with the packet that completes it."""
    received_ns = 0
    for received_ns, channel, data in stored:
        if decoder := decoders.get(channel):
            message, video = decoder.decode(data), videos.get(channel.topic)
            for one in video.decode(message) if video else [message]:
                if one is not None:
                    yield Received(channel.topic, received_ns, one)
    for name, video in videos.items():
        yield from (Received(name, received_ns, frame) for frame in video.flush())


def _span_ns(chunks: list[Chunk]) -> tuple[int, int]:
    return min(chunk.start_ns for chunk in chunks), max(chunk.end_ns for chunk in chunks)


def _describe_damage(file: Path, contents: Contents) -> str:
    problem = f"{file.name} is cut short or damaged, as after a power loss"
    if not contents.chunks:
        return f"{problem}; nothing in it survived."
    start_ns, end_ns = _span_ns(contents.chunks)
    survived = f"{contents.counts.total()} messages over {(end_ns - start_ns) / 1e9:.1f} s"
    return f"{problem}; {survived} survived."
