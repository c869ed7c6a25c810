"""Image and CompressedImage messages to colour pictures. Takes rclpy and rosbags messages alike."""

from typing import Any

import cv2
import numpy as np

from canopy_spray.base.arrays import Image
from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import REDUCED_DECODING, reduction, shrink
from canopy_spray.messages.image_bytes import check_header, decompress_picture, raw_pixels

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


def decode_image(message: Any, min_width: int | None = None) -> Image:
    """The BGR picture; smaller, but at least `min_width` wide, where that is cheaper.

    It may share the message's memory, so copy it before drawing on it.
    """
    decode = _decode_compressed if hasattr(message, "format") else _decode_raw
    return decode(message, min_width)


def frame_size(message: Any) -> tuple[int, int]:
    """The full frame's width and height. Raw, JPEG and PNG frames are not decoded for it."""
    if not hasattr(message, "format"):
        return message.width, message.height
    width, height, _ = check_header(np.frombuffer(message.data, np.uint8))
    if not width:
        height, width = decode_image(message).shape[:2]
    return width, height


def _decode_raw(message: Any, min_width: int | None) -> Image:
    encoding = message.encoding.lower()
    _refuse_video(encoding)
    if encoding in _PLANAR:
        return _planar_to_bgr(message, _PLANAR[encoding])
    if encoding.startswith(_COLOURLESS):
        raise _colourless(message.encoding)
    if encoding not in _LAYOUTS:
        raise InputError(
            f"the camera's encoding {message.encoding!r} is not supported; "
            "set its driver to bgr8, rgb8, yuyv, uyvy, nv12 or a Bayer encoding"
        )
    channels, depth_bytes, conversion = _LAYOUTS[encoding]
    pixels = raw_pixels(message, channels * depth_bytes)
    if depth_bytes == 2:
        pixels = np.ascontiguousarray(pixels[..., 0 if message.is_bigendian else 1 :: 2])
    if conversion is None:
        return pixels
    if channels == 2 and message.width % 2:
        raise InputError(f"a {encoding} frame is {message.width} px wide; set an even width")
    if channels >= 3 and (factor := reduction(message.width, min_width)) > 1:
        pixels = shrink(pixels, message.width // factor, max(message.height // factor, 1))
    return cv2.cvtColor(pixels, conversion)


def _planar_to_bgr(message: Any, conversion: int) -> Image:
    if message.width % 2 or message.height % 2:
        raise InputError(f"a {message.encoding} frame has an odd size; set an even one")
    # Some drivers count the colour plane into step, so that step * height is the data's length.
    step_counts_colour = 2 * message.step == 3 * message.width and (
        len(message.data) == message.step * message.height
    )
    step = message.width if step_counts_colour else message.step
    return cv2.cvtColor(raw_pixels(message, 1, (message.height * 3 // 2, step)), conversion)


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
    width, _, jpeg_channels = check_header(data)
    if "compresseddepth" in described:
        raise _colourless(message.format)
    if jpeg_channels == 3:
        picture = decompress_picture(data, REDUCED_DECODING[reduction(width, min_width)])
    else:
        picture = decompress_picture(data, cv2.IMREAD_ANYCOLOR)
    if picture.ndim == 3:
        return cv2.cvtColor(picture, cv2.COLOR_RGB2BGR) if stored.startswith("rgb") else picture
    mosaic = _LAYOUTS[source][2] if source.startswith("bayer") and source in _LAYOUTS else None
    if mosaic is None or stored.startswith("mono"):
        raise _colourless(message.format)
    return cv2.cvtColor(picture, mosaic)
