"""Image and CompressedImage messages to pictures. Takes rclpy and rosbags messages alike."""

import struct
from typing import Any

import cv2
import numpy as np

from canopy_spray.arrays import Array, Image
from canopy_spray.errors import InputError
from canopy_spray.segmentation.base import shrink

MAX_FRAME_PIXELS = 100_000_000

# encoding: channels, bytes a channel, conversion to BGR
_LAYOUTS: dict[str, tuple[int, int, int | None]] = {
    "bgr8": (3, 1, None),
    "rgb8": (3, 1, cv2.COLOR_RGB2BGR),
    "bgra8": (4, 1, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, 1, cv2.COLOR_RGBA2BGR),
    # What cv_bridge calls an OpenCV picture that was published without an encoding.
    "8uc3": (3, 1, None),
    "8uc4": (4, 1, cv2.COLOR_BGRA2BGR),
    # ROS names a mosaic by its first two rows; OpenCV starts one pixel further in and down.
    "bayer_rggb8": (1, 1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, 1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, 1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, 1, cv2.COLOR_BayerGB2BGR),
    "yuv422": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "uyvy": (2, 1, cv2.COLOR_YUV2BGR_UYVY),
    "yuv422_yuy2": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
    "yuyv": (2, 1, cv2.COLOR_YUV2BGR_YUY2),
}
_LAYOUTS |= {
    f"{name[:-1]}16": (channels, 2, conversion)
    for name, (channels, _, conversion) in _LAYOUTS.items()
    if name.endswith("8")
}
_PLANAR = {"nv12": cv2.COLOR_YUV2BGR_NV12, "nv21": cv2.COLOR_YUV2BGR_NV21}
_COLOURLESS = ("mono", "8uc1", "16uc1", "32fc1")
_VIDEO_CODECS = ("h264", "h.264", "h265", "h.265", "hevc", "av1", "vp8", "vp9", "theora")
_REDUCED = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_DEPTH_HEADER = struct.Struct("<iff")  # of compressed_depth_image_transport


def decode_image(message: Any, min_width: int | None = None) -> Image:
    """The BGR picture; smaller, but at least `min_width` wide, where that is cheaper.

    It may share the message's memory, so copy it before drawing on it.
    """
    if hasattr(message, "format"):
        return _decode_compressed(message, min_width)
    return raw_to_bgr(raw_rows(message), message, min_width)


def frame_size(message: Any) -> tuple[int, int]:
    """The full frame's width and height. Raw, JPEG and PNG frames are not decoded for it."""
    if not hasattr(message, "format"):
        return message.width, message.height
    width, height, _ = _check_header(np.frombuffer(message.data, np.uint8))
    if not width:
        height, width = decode_image(message).shape[:2]
    return width, height


def raw_rows(message: Any) -> Array:
    """An Image's bytes as (height, step), once its sizes are known to add up."""
    _refuse_video(message.encoding)
    return _rows(message.data, message.height, message.step)


def raw_to_bgr(rows: Array, message: Any, min_width: int | None = None) -> Image:
    """The picture in an Image's `raw_rows`."""
    encoding = message.encoding.lower()
    if encoding in _PLANAR:
        return _planar_to_bgr(message, _PLANAR[encoding])
    if encoding.startswith(_COLOURLESS):
        raise _colourless(message.encoding)
    if encoding not in _LAYOUTS:
        _refuse_video(encoding)
        raise InputError(
            f"the camera's encoding {message.encoding!r} is not supported; "
            "set its driver to bgr8, rgb8, yuyv, uyvy, nv12 or a Bayer encoding"
        )
    channels, depth_bytes, conversion = _LAYOUTS[encoding]
    pixels = _without_padding(rows, message, channels * depth_bytes)
    if depth_bytes == 2:
        pixels = np.ascontiguousarray(pixels[..., 0 if message.is_bigendian else 1 :: 2])
    if conversion is None:
        return pixels
    if channels == 2 and message.width % 2:
        raise InputError(f"a {encoding} frame is {message.width} px wide; set an even width")
    if channels >= 3 and (factor := _reduction(message.width, min_width)) > 1:
        pixels = shrink(pixels, message.width // factor, max(message.height // factor, 1))
    return cv2.cvtColor(pixels, conversion)


def decode_depth_m(message: Any) -> Array:
    """A depth image as float32 metres, with NaN where there is no reading."""
    depth = _compressed_depth(message) if hasattr(message, "format") else _raw_depth(message)
    depth_m: Array = depth.astype(np.float32)
    if depth.dtype.kind == "u":
        depth_m *= 0.001
    depth_m[~(np.isfinite(depth_m) & (depth_m > 0))] = np.nan
    return depth_m


def _rows(data: Any, count: int, step: int) -> Array:
    buffer = np.frombuffer(data, np.uint8)
    if not count * step or len(buffer) < count * step:
        raise InputError(
            f"a frame holds {len(buffer)} bytes for {count} rows of {step}; "
            "check the camera's driver and cable"
        )
    return buffer[: count * step].reshape(count, step)


def _without_padding(rows: Array, message: Any, pixel_bytes: int) -> Array:
    if not 0 < message.width * pixel_bytes <= rows.shape[1]:
        raise InputError(
            f"a frame's rows of {rows.shape[1]} bytes do not hold {message.width} pixels of "
            f"{message.encoding}; check the encoding and step that the camera's driver sets"
        )
    return rows[:, : message.width * pixel_bytes].reshape(len(rows), message.width, pixel_bytes)


def _planar_to_bgr(message: Any, conversion: int) -> Image:
    if message.width % 2 or message.height % 2:
        raise InputError(f"a {message.encoding} frame has an odd size; set an even one")
    # Some drivers count the colour plane into step, so that step * height is the data's length.
    step_counts_colour = 2 * message.step == 3 * message.width and (
        len(message.data) == message.step * message.height
    )
    step = message.width if step_counts_colour else message.step
    rows = _rows(message.data, message.height * 3 // 2, step)
    return cv2.cvtColor(_without_padding(rows, message, 1), conversion)


def _reduction(width: int, min_width: int | None) -> int:
    return max(f for f in _REDUCED if f == 1 or (min_width and width // f >= min_width))


def _colourless(what: str) -> InputError:
    return InputError(
        f"the camera's frames have no colour ({what}), and canopy cannot be found without it; "
        "use its colour topic, or set its driver to bgr8 or rgb8"
    )


def _refuse_video(what: str) -> None:
    if any(codec in what.lower() for codec in _VIDEO_CODECS):
        raise InputError(
            f"the camera sends a video stream ({what}), not single pictures; have its driver "
            "decode it (decoded_output in psdk_ros2), or republish it as raw or JPEG frames"
        )


def _decode_compressed(message: Any, min_width: int | None) -> Image:
    # image_transport writes "SOURCE_ENCODING; CODEC compressed STORED_ENCODING".
    described = message.format.lower()
    source, stored = described.partition(";")[0], described.partition("compressed")[2].strip()
    _refuse_video(described)
    data = np.frombuffer(message.data, np.uint8)
    width, _, jpeg_channels = _check_header(data)
    if "compresseddepth" in described:
        raise _colourless(message.format)
    if jpeg_channels == 3:
        picture = _imdecode(data, _REDUCED[_reduction(width, min_width)])
    else:
        picture = _imdecode(data, cv2.IMREAD_ANYCOLOR)
    if picture.ndim == 3:
        return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if stored.startswith("rgb") else picture
    mosaic = _LAYOUTS[source][2] if source.startswith("bayer") and source in _LAYOUTS else None
    if mosaic is None or stored.startswith("mono"):
        raise _colourless(message.format)
    return cv2.cvtColor(picture, mosaic)


def _check_header(data: Array) -> tuple[int, int, int]:
    """Refuse a huge or torn picture. Gives its width, height and JPEG channels; 0 if unknown."""
    view = data.data
    width = height = channels = 0
    if view[:8] == _PNG_MAGIC and len(view) >= 24:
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


def _imdecode(data: Array, flags: int) -> Array:
    if flags != cv2.IMREAD_UNCHANGED:
        flags |= cv2.IMREAD_IGNORE_ORIENTATION  # the calibration is of the sensor as it lies
    picture = cv2.imdecode(data, flags) if len(data) else None
    if picture is None:
        raise InputError(
            "a compressed frame is damaged, or neither JPEG nor PNG; "
            "check the format that the camera's driver sends"
        )
    return picture


def _raw_depth(message: Any) -> Array:
    kind = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}.get(message.encoding.lower())
    if kind is None:
        raise _not_depth(message.encoding)
    number = np.dtype((">" if message.is_bigendian else "<") + kind)
    pixels = _without_padding(raw_rows(message), message, number.itemsize)
    return np.ascontiguousarray(pixels).view(number)[..., 0]


def _compressed_depth(message: Any) -> Array:
    described = message.format.lower()
    data = np.frombuffer(message.data, np.uint8)
    png = data[_DEPTH_HEADER.size :] if "compresseddepth" in described else data
    if png.data[:8] != _PNG_MAGIC:
        raise _not_depth(message.format)
    _check_header(png)
    depth = _imdecode(png, cv2.IMREAD_UNCHANGED)
    if depth.dtype != np.uint16 or depth.ndim != 2:
        raise _not_depth(message.format)
    if not described.startswith("32fc1"):
        return depth
    _, scale, offset = _DEPTH_HEADER.unpack_from(data.data)  # floats are kept as inverse depth
    with np.errstate(divide="ignore"):
        return np.where(depth > 0, scale / (depth.astype(np.float32) - offset), np.nan)


def _not_depth(what: str) -> InputError:
    return InputError(
        f"the depth topic carries {what!r}; use one with 16UC1 millimetres or 32FC1 metres, "
        "raw or as compressedDepth PNG"
    )
