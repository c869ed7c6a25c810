"""A very small U-Net (Ronneberger et al. 2015) as plain matrix products, with its gradient.

Going down, each level halves the grid and applies a 3 by 3 convolution. Coming up, each mixes
its own features with the coarser level's. Nearly all the context is gathered on the coarse
grids, where it costs little. Features are (height, width, channels) float32.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.segmentation.texture.planes import PLANE_COUNT, halved

Weights = dict[str, Array]
_DOWN_CHANNELS = (16, 16, 24, 24, 24)
_UP_CHANNELS = 16
_LEVELS = len(_DOWN_CHANNELS)
STRIDE_PX = 2**_LEVELS  # a frame's sides must be multiples of this


def weight_shapes() -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {
        "down0": (PLANE_COUNT, _DOWN_CHANNELS[0]),
        "across0": (PLANE_COUNT, _UP_CHANNELS),
    }
    for level in range(1, _LEVELS):
        finer, channels = _DOWN_CHANNELS[level - 1 : level + 1]
        shapes[f"down{level}"] = (9 * finer, channels)
        shapes[f"down_bias{level}"] = (channels,)
        shapes[f"across{level}"] = (channels, _UP_CHANNELS)
        shapes[f"across_bias{level}"] = (_UP_CHANNELS,)
        shapes[f"up{level}"] = (_UP_CHANNELS, _UP_CHANNELS)
    return shapes | {"out": (_UP_CHANNELS,), "out_bias": (1,)}


def random_weights(rng: np.random.Generator) -> Weights:
    variances = {"down": 2.0, "across": 1.0, "up": 0.5, "out": 0.1}
    return {
        name: np.asarray(
            rng.normal(0, (variances.get(name.rstrip("0123456789"), 0) / shape[0]) ** 0.5, shape),
            np.float32,
        )
        for name, shape in weight_shapes().items()
    }


@dataclass(frozen=True)
class Pass:
    """One run of the network, with what its gradient needs, by level from the finest."""

    inputs: list[Array]
    down: list[Array]
    up: list[Array]
    log_odds: Array  # of canopy


def forward(weights: Weights, planes: Array) -> Pass:
    inputs = [planes.transpose(1, 2, 0)]
    down = [_rectify(_mix(inputs[0], weights["down0"]))]
    for level in range(1, _LEVELS):
        inputs.append(_neighbourhoods(halved(down[-1])))
        features = _mix(inputs[-1], weights[f"down{level}"], weights[f"down_bias{level}"])
        down.append(_rectify(features))
    up: list[Array] = []
    for level in reversed(range(_LEVELS)):
        own = down[level] if level else inputs[0]
        features = _mix(own, weights[f"across{level}"], weights.get(f"across_bias{level}"))
        if up:
            features += _doubled(_mix(up[0], weights[f"up{level + 1}"]), cv2.INTER_LINEAR)
        up.insert(0, _rectify(features))
    log_odds = _rows(up[0]) @ weights["out"] + weights["out_bias"]
    return Pass(inputs, down, up, log_odds.reshape(planes.shape[1:]))


def backward(weights: Weights, run: Pass, slope: Array) -> Weights:
    """A loss's gradient by each weight, from its `slope` by each of the log-odds."""
    gradient = {"out": slope.ravel() @ _rows(run.up[0]), "out_bias": slope.sum().reshape(1)}
    slope = np.dot(slope.reshape(-1, 1), weights["out"][None]).reshape(run.up[0].shape)
    slopes_up = []
    for level in range(_LEVELS):
        if level:
            slope = 4 * halved(slope)  # near enough to the transpose of bilinear doubling
            gradient[f"up{level}"] = _rows(run.up[level]).T @ _rows(slope)
            slope = _mix(slope, weights[f"up{level}"].T)
        slope *= run.up[level] > 0
        own = run.down[level] if level else run.inputs[0]
        gradient[f"across{level}"] = _rows(own).T @ _rows(slope)
        slopes_up.append(slope)
    slope = np.zeros_like(run.down[-1])
    for level in range(_LEVELS - 1, 0, -1):
        slope += _mix(slopes_up[level], weights[f"across{level}"].T)
        slope *= run.down[level] > 0
        gradient[f"down{level}"] = _rows(run.inputs[level]).T @ _rows(slope)
        gradient[f"down_bias{level}"] = _total(slope)
        gradient[f"across_bias{level}"] = _total(slopes_up[level])
        mirrored = weights[f"down{level}"].reshape(9, -1, slope.shape[2])[::-1].transpose(0, 2, 1)
        slope = _mix(_neighbourhoods(slope), mirrored.reshape(9 * slope.shape[2], -1) / 4)
        slope = _doubled(slope, cv2.INTER_NEAREST)
    slope *= run.down[0] > 0
    gradient["down0"] = _rows(run.inputs[0]).T @ _rows(slope)
    return gradient


def keep_heap() -> None:
    """Spare each run the page faults of getting its large temporary arrays from the system.

    Once glibc has freed a block this large, it keeps smaller ones for reuse (see mallopt(3)).
    """
    np.empty(31 << 20, np.uint8)  # near its limit of 32 MiB; it keeps twice this, or two 4K frames


def _rows(features: Array) -> Array:
    return features.reshape(-1, features.shape[2])


def _total(features: Array) -> Array:
    return np.asarray(np.ones(len(_rows(features)), np.float32) @ _rows(features))


def _mix(features: Array, matrix: Array, bias: "Array | None" = None) -> Array:
    height, width = features.shape[:2]
    mixed = (_rows(features) @ matrix).reshape(height, -1)
    if bias is not None:
        mixed += np.tile(bias, width)  # NumPy is slow to broadcast along a short last axis
    return np.asarray(mixed.reshape(height, width, -1))


def _rectify(features: Array) -> Array:
    values = features.reshape(len(features), -1)
    cv2.threshold(values, 0, 0, cv2.THRESH_TOZERO, dst=values)
    return features


def _doubled(features: Array, interpolation: int) -> Array:
    return cv2.resize(features, None, fx=2, fy=2, interpolation=interpolation)


def _neighbourhoods(features: Array) -> Array:
    """Each pixel's 3 by 3 surroundings as its channels, which makes a convolution a product."""
    height, width, channels = features.shape
    padded = cv2.copyMakeBorder(features, 1, 1, 1, 1, cv2.BORDER_REPLICATE)
    row, column, value = padded.strides
    shape, strides = (height, width, 3, 3 * channels), (row, column, row, value)
    return np.lib.stride_tricks.as_strided(padded, shape, strides).reshape(height, width, -1)
