"""A bag's bytes to messages with ROS 2's field names."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from rosbags import typesys
from rosbags.serde import SerdeError
from zstandard import ZstdError

from canopy_spray.base.errors import InputError
from canopy_spray.recordings.bags.chunks import Channel
from canopy_spray.recordings.bags.messages import stock_types
from canopy_spray.recordings.bags.torn_files import decompress
from canopy_spray.recordings.bags.video_topics import VIDEO_TYPES

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_HEADER = "std_msgs/msg/Header"
_IDL_SEPARATOR = "=" * 80 + "\nIDL: "


def type_name(channel: Channel) -> str:
    """In ROS 2's form."""
    return channel.type.replace("/", "/msg/") if channel.type.count("/") == 1 else channel.type


class Decoder:
    """For one channel. The bag's own definition comes first, then Jazzy's, then Humble's."""

    def __init__(self, channel: Channel) -> None:
        if channel.encoding not in ("cdr", "ros1"):
            raise InputError(
                f"{channel.topic} is stored as {channel.encoding or 'unknown data'}, not as ROS "
                "messages; record it with ros2 bag record"
            )
        self._channel, self._type = channel, type_name(channel)
        self._untried = (store for store in self._candidates() if self._type in store.types)
        self._stores = [next(self._untried, None)]
        if self._stores[0] is None:
            raise InputError(
                f"the bag has no usable definition of {self._type}, the type of {channel.topic}; "
                "where that package is installed, convert the bag to MCAP with ros2 bag convert"
            )

    def decode(self, data: bytes) -> Any:
        """The message, or None if the bytes are not one."""
        message = self._decode_with_any(data)
        if message is None and (more := list(self._untried)):
            self._stores += more
            return self._decode_with_any(data)
        return message

    def _decode_with_any(self, data: bytes) -> Any:
        store: Any
        for store in self._stores:
            try:
                if self._channel.encoding == "ros1":
                    cdr = store.ros1_to_cdr(data, self._type)
                else:
                    cdr = decompress(data, "zstd") if data[:4] == _ZSTD_MAGIC else data
                return store.deserialize_cdr(memoryview(cdr), self._type)
            except (SerdeError, ZstdError):
                continue
        return None

    def _candidates(self) -> Iterator[Any]:
        if own := _own_types(self._type, self._channel.definition, self._channel.is_idl):
            yield own
        yield stock_types()
        yield stock_types("ros2_humble")  # its bags hold no definitions, and Range has changed
        if self._type in VIDEO_TYPES:
            store = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
            store.register(typesys.get_types_from_msg(VIDEO_TYPES[self._type], self._type))
            yield store


@cache
def _own_types(name: str, definition: str, is_idl: bool) -> Any:
    """A type store from a definition in a bag; None if it is missing or incomplete."""
    if not definition.strip():
        return None
    try:
        types = {}
        if not is_idl:
            types = typesys.get_types_from_msg(definition, name)
        elif _IDL_SEPARATOR not in definition:
            types = typesys.get_types_from_idl(definition)
        else:
            for part in definition.split(_IDL_SEPARATOR)[1:]:
                types |= typesys.get_types_from_idl(part.partition("\n")[2])
        # ROS 2 dropped the header's seq, and CameraInfo's capitals.
        for kind, (constants, fields) in types.items():
            kept = [(f.lower(), form) for f, form in fields if (kind, f) != (_HEADER, "seq")]
            types[kind] = constants, kept
        store = typesys.get_typestore(typesys.Stores.EMPTY)
        store.register({kind: form for kind, form in types.items() if kind not in store.types})
        store.get_msgdef(name)
    except (typesys.TypesysError, KeyError, SyntaxError):
        return None
    return store
