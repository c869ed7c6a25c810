"""A very small U-Net (Ronneberger et al. 2015) as plain matrix products, with its gradient.

Going down, each level halves the grid and applies a 3 by 3 convolution. Coming up, each mixes
its own features with the coarser level's. Nearly all the context is gathered on the coarse
grids, where it costs little.

Features are (height, channels, width) float32. So each row is one small product that stays in the
cache, and OpenCV resizes all the channels as one grey picture, which it does fastest.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.segmentation.texture.planes import PLANE_COUNT, halved

Weights = dict[str, Array]
_DOWN_CHANNELS = (12, 16, 24, 32, 32)
_UP_CHANNELS = (8, 16, 16, 24, 24)
_LEVELS = len(_DOWN_CHANNELS)
STRIDE_PX = 2**_LEVELS  # a frame's sides must be multiples of this


def _weight_shapes(down: Sequence[int], up: Sequence[int]) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {
        "down0": (PLANE_COUNT, down[0]),
        "across0": (PLANE_COUNT, up[0]),
    }
    for level in range(1, _LEVELS):
        shapes[f"down{level}"] = (9 * down[level - 1], down[level])
        shapes[f"down_bias{level}"] = (down[level],)
        shapes[f"across{level}"] = (down[level], up[level])
        shapes[f"across_bias{level}"] = (up[level],)
        shapes[f"up{level}"] = (up[level], up[level - 1])
    return shapes | {"out": (up[0],), "out_bias": (1,)}


def random_weights(rng: np.random.Generator) -> Weights:
    variances = {"down": 2.0, "across": 1.0, "up": 0.5, "out": 0.1}
    return {
        name: np.asarray(
            rng.normal(0, (variances.get(name.rstrip("0123456789"), 0) / shape[0]) ** 0.5, shape),
            np.float32,
        )
        for name, shape in _weight_shapes(_DOWN_CHANNELS, _UP_CHANNELS).items()
    }


def stored_weights(arrays: dict[str, Array]) -> Weights:
    """A model file says how many channels each level has."""
    down, up = (
        [arrays[f"{way}{level}"].shape[1] for level in range(_LEVELS)] for way in ("down", "across")
    )
    shapes = _weight_shapes(down, up)
    return {name: arrays[name].astype(np.float32).reshape(shapes[name]) for name in shapes}


@dataclass(frozen=True)
class Pass:
    """One run of the network, with what its gradient needs, by level from the finest."""

    inputs: list[Array]
    down: list[Array]
    up: list[Array]
    log_odds: Array  # of canopy


def forward(weights: Weights, planes: Array) -> Pass:
    inputs = [planes.swapaxes(0, 1)]
    down = [_rectify(_mix(inputs[0], weights["down0"]))]
    for level in range(1, _LEVELS):
        inputs.append(_neighbourhoods(_halved(down[-1])))
        features = _mix(inputs[-1], weights[f"down{level}"], weights[f"down_bias{level}"])
        down.append(_rectify(features))
    up: list[Array] = []
    for level in reversed(range(_LEVELS)):
        own = down[level] if level else inputs[0]
        features = _mix(own, weights[f"across{level}"], weights.get(f"across_bias{level}"))
        if up:
            features += _doubled(_mix(up[0], weights[f"up{level + 1}"]))
        up.insert(0, _rectify(features))
    return Pass(inputs, down, up, weights["out"] @ up[0] + weights["out_bias"])


def backward(weights: Weights, run: Pass, slope: Array) -> Weights:
    """A loss's gradient by each weight, from its `slope` by each of the log-odds."""
    slope = slope[:, None]
    gradient = {"out": _products(run.up[0], slope).ravel(), "out_bias": _total(slope)}
    slope = slope * weights["out"][:, None]
    slopes_up = []
    for level in range(_LEVELS):
        if level:
            slope = 4 * _halved(slope)  # near enough to the transpose of bilinear doubling
            gradient[f"up{level}"] = _products(run.up[level], slope)
            slope = _mix(slope, weights[f"up{level}"].T)
        slope *= run.up[level] > 0
        own = run.down[level] if level else run.inputs[0]
        gradient[f"across{level}"] = _products(own, slope)
        slopes_up.append(slope)
    slope = np.zeros_like(run.down[-1])
    for level in range(_LEVELS - 1, 0, -1):
        slope += _mix(slopes_up[level], weights[f"across{level}"].T)
        slope *= run.down[level] > 0
        gradient[f"down{level}"] = _products(run.inputs[level], slope)
        gradient[f"down_bias{level}"] = _total(slope)
        gradient[f"across_bias{level}"] = _total(slopes_up[level])
        mirrored = weights[f"down{level}"].reshape(9, -1, slope.shape[1])[::-1].transpose(0, 2, 1)
        slope = _mix(_neighbourhoods(slope), mirrored.reshape(9 * slope.shape[1], -1) / 4)
        slope = _resized(slope, 2, cv2.INTER_NEAREST)
    slope *= run.down[0] > 0
    gradient["down0"] = _products(run.inputs[0], slope)
    return gradient


def keep_heap() -> None:
    """Spare each run the page faults of getting its large temporary arrays from the system.

    Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt(3)).
    """
    np.empty(31 << 20, np.uint8)  # near its limit of 32 MiB; it keeps twice this, or two 4K frames


def _products(features: Array, slope: Array) -> Array:
    """Of each channel of one with each of the other, summed over the grid."""
    return np.asarray((features @ np.ascontiguousarray(slope.swapaxes(1, 2))).sum(axis=0))


def _total(features: Array) -> Array:
    return np.asarray(features.sum(axis=0).sum(axis=1))


def _mix(features: Array, matrix: Array, bias: "Array | None" = None) -> Array:
    mixed = np.ascontiguousarray(matrix.T) @ features
    if bias is not None:
        mixed += bias.repeat(mixed.shape[2]).reshape(mixed.shape[1:])
    return np.asarray(mixed)


def _rectify(features: Array) -> Array:
    values = features.reshape(len(features), -1)
    cv2.threshold(values, 0, 0, cv2.THRESH_TOZERO, dst=values)
    return features


def _halved(features: Array) -> Array:
    height, channels, _ = features.shape
    return halved(features.reshape(height, -1)).reshape(height // 2, channels, -1)


def _resized(features: Array, factor: int, interpolation: int) -> Array:
    height, channels, _ = features.shape
    flat = features.reshape(height, -1)
    resized = cv2.resize(flat, None, fx=factor, fy=factor, interpolation=interpolation)
    return resized.reshape(len(resized), channels, -1)


def _doubled(features: Array) -> Array:
    doubled = _resized(features, 2, cv2.INTER_LINEAR)
    for edge in (0, -1):  # there it has blended one channel into the next
        doubled[..., edge] = cv2.resize(features[..., edge], doubled.shape[1::-1])
    return doubled


def _neighbourhoods(features: Array) -> Array:
    """Each pixel's 3 by 3 surroundings as its channels, which makes a convolution a product."""
    height, channels, width = features.shape
    padded = np.empty((height + 2, 3, channels, width), np.float32)
    shifts, flat = padded[1:-1].reshape(height, 3, -1), features.reshape(height, -1)
    shifts[:, 0, 1:], shifts[:, 1], shifts[:, 2, :-1] = flat[:, :-1], flat, flat[:, 1:]
    padded[1:-1, 0, :, 0], padded[1:-1, 2, :, -1] = features[..., 0], features[..., -1]
    padded[0], padded[-1] = padded[1], padded[-2]
    row, _, channel, value = padded.strides
    shape, strides = (height, 9 * channels, width), (row, channel, value)
    return np.ndarray(shape, np.float32, padded.data, strides=strides)  # rows overlap
