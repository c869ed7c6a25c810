"""H.264 and H.265 topics, decoded to Image messages."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError, import_extra
from canopy_spray.messages.image_bytes import MAX_FRAME_PIXELS
from canopy_spray.messages.reading import IMAGE
from canopy_spray.recordings.bags.messages import MESSAGES

# Their fields, since Humble's bags hold no definitions.
VIDEO_TYPES = {
    "foxglove_msgs/msg/CompressedVideo": (
        "builtin_interfaces/Time timestamp\nstring frame_id\nuint8[] data\nstring format"
    ),
    "ffmpeg_image_transport_msgs/msg/FFMPEGPacket": (
        "std_msgs/Header header\nint32 width\nint32 height\nstring encoding\nuint64 pts\n"
        "uint8 flags\nbool is_bigendian\nuint8[] data"
    ),
}
_CODECS = {"264": "h264", "265": "hevc", "hevc": "hevc", "av1": "libdav1d", "vp9": "vp9"}
_MOST_IN_DECODER = 64


class VideoFrame:
    """An Image message, whose pixels are converted only if someone reads them."""

    __msgtype__ = IMAGE
    encoding, is_bigendian = "bgr8", 0

    def __init__(self, header: Any, frame: Any) -> None:
        self.header, self._frame = header, frame
        self.width, self.height, self.step = frame.width, frame.height, 3 * frame.width

    @cached_property
    def data(self) -> Array:
        pixels: Array = self._frame.to_ndarray(format="bgr24")
        return pixels.ravel()


class VideoTopic:
    """Frames that build on a lost or damaged one are left out, up to the next key frame."""

    def __init__(self, name: str) -> None:
        self._name, self._av = name, import_extra("av", "bags")
        self._decoder: Any = None
        self._headers: dict[int, Any] = {}  # of the packets in the decoder, by their number
        self._packets = 0
        self._is_whole = False

    def decode(self, message: Any) -> Iterator[VideoFrame]:
        """None for a message that was lost."""
        if message is None:
            self._is_whole = False
            return
        is_foxglove = hasattr(message, "timestamp")
        self._decoder = self._decoder or self._open(
            message.format if is_foxglove else message.encoding
        )
        self._packets += 1
        self._headers[self._packets] = (
            MESSAGES.header(message.timestamp, message.frame_id) if is_foxglove else message.header
        )
        self._headers.pop(self._packets - _MOST_IN_DECODER, None)
        if len(message.data):  # an empty packet would end the stream
            packet = self._av.Packet(bytes(message.data))
            packet.pts = self._packets
            yield from self._frames(packet)

    def flush(self) -> Iterator[VideoFrame]:
        return self._frames(None) if self._decoder else iter(())

    def _open(self, described: str) -> Any:
        # ffmpeg_image_transport names the encoder, as in h264_nvenc or libx265.
        name = described.partition(";")[0].lower()
        codec = next((codec for word, codec in _CODECS.items() if word in name), None)
        if codec is None:
            raise InputError(f"{self._name} is video in {described!r}; record H.264 or H.265")
        decoder = self._av.CodecContext.create(codec, "r")
        decoder.options = {"max_pixels": str(MAX_FRAME_PIXELS)}
        return decoder

    def _frames(self, packet: Any) -> Iterator[VideoFrame]:
        try:
            frames = self._decoder.decode(packet)
        except self._av.FFmpegError:
            frames, self._is_whole = [], False
        for frame in frames:
            self._is_whole = (self._is_whole or frame.key_frame) and not frame.is_corrupt
            if (header := self._headers.pop(frame.pts, None)) and self._is_whole:
                yield VideoFrame(header, frame)
