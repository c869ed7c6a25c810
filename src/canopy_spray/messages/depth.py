"""Depth images, raw or compressed, to metres."""

import struct
from typing import Any

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.messages.image_bytes import (
    PNG_MAGIC,
    check_header,
    decompress_picture,
    raw_pixels,
)

_DEPTH_HEADER = struct.Struct("<iff")  # of compressed_depth_image_transport


def decode_depth_m(message: Any) -> Array:
    """A depth image as float32 metres, with NaN where there is no reading."""
    depth = _compressed_depth(message) if hasattr(message, "format") else _raw_depth(message)
    depth_m: Array = depth.astype(np.float32)
    if depth.dtype.kind == "u":
        depth_m *= 0.001
    depth_m[~(np.isfinite(depth_m) & (depth_m > 0))] = np.nan
    return depth_m


def _raw_depth(message: Any) -> Array:
    kind = {"16uc1": "u2", "mono16": "u2", "32fc1": "f4"}.get(message.encoding.lower())
    if kind is None:
        raise _not_depth(message.encoding)
    number = np.dtype((">" if message.is_bigendian else "<") + kind)
    pixels = raw_pixels(message, number.itemsize)
    return np.ascontiguousarray(pixels).view(number)[..., 0]


def _compressed_depth(message: Any) -> Array:
    described = message.format.lower()
    data = np.frombuffer(message.data, np.uint8)
    png = data[_DEPTH_HEADER.size :] if "compresseddepth" in described else data
    if png.data[:8] != PNG_MAGIC:
        raise _not_depth(message.format)
    check_header(png)
    depth = decompress_picture(png, cv2.IMREAD_UNCHANGED)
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
