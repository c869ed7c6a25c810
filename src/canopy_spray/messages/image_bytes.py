"""The bytes of Image and CompressedImage messages, checked before they are believed."""

import struct
from typing import Any

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError

MAX_FRAME_PIXELS = 100_000_000
PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def raw_pixels(message: Any, pixel_bytes: int, shape: tuple[int, int] | None = None) -> Array:
    """(rows, width, pixel_bytes), without padding. `shape` stands in for height and step."""
    count, step = shape or (message.height, message.step)
    buffer = np.frombuffer(message.data, np.uint8)
    if not count * step or len(buffer) < count * step:
        raise InputError(
            f"a frame holds {len(buffer)} bytes for {count} rows of {step}; "
            "check the camera's driver and cable"
        )
    if not 0 < message.width * pixel_bytes <= step:
        raise InputError(
            f"a frame's rows of {step} bytes do not hold {message.width} pixels of "
            f"{message.encoding}; check the encoding and step that the camera's driver sets"
        )
    rows = buffer[: count * step].reshape(count, step)
    return rows[:, : message.width * pixel_bytes].reshape(count, message.width, pixel_bytes)


def check_header(data: Array) -> tuple[int, int, int]:
    """Refuse a huge or torn picture. Gives its width, height and JPEG channels; 0 if unknown."""
    view = data.data
    width = height = channels = 0
    if view[:8] == PNG_MAGIC and len(view) >= 24:
        width, height = struct.unpack_from(">II", view, 16)
    elif bytes(view[:2]) == b"\xff\xd8":
        at = 2
        while at + 10 <= len(view) and view[at + 1] not in _JPEG_FRAME_MARKERS:
            at += 1 if view[at + 1] == 0xFF else 2 + (view[at + 2] << 8) + view[at + 3]
        # OpenCV would fill the missing part of a torn JPEG with grey, which reads as no canopy.
        if at + 10 > len(view) or (
            bytes(view[-2:]) != b"\xff\xd9" and b"\xff\xd9" not in bytes(view[at:])
        ):
            raise InputError("a JPEG frame is cut short; check the camera's driver and cable")
        height, width, channels = struct.unpack_from(">HHB", view, at + 5)
    if width * height > MAX_FRAME_PIXELS:
        raise InputError(
            f"a frame is {width}x{height}, over the limit of {MAX_FRAME_PIXELS // 10**6} "
            "megapixels; lower the camera's resolution"
        )
    return width, height, channels


def decompress_picture(data: Array, flags: int) -> Array:
    if flags != cv2.IMREAD_UNCHANGED:
        flags |= cv2.IMREAD_IGNORE_ORIENTATION  # the calibration is of the sensor as it lies
    picture = cv2.imdecode(data, flags) if len(data) else None
    if picture is None:
        raise InputError(
            "a compressed frame is damaged, or neither JPEG nor PNG; "
            "check the format that the camera's driver sends"
        )
    return picture
