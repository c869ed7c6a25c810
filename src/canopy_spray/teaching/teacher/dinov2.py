"""DINOv2-small (Oquab et al. 2023), a vision transformer, as plain matrix products."""

from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image

PATCH_PX = 14
FEATURE_COUNT = 384
_LAYERS, _HEADS = 12, 6
_RGB_MEAN = 255 * np.array([0.485, 0.456, 0.406], np.float32)
_RGB_SPREAD = 255 * np.array([0.229, 0.224, 0.225], np.float32)
_CHUNK = 192  # tokens whose intermediate values fit a core's cache


class _Linear(NamedTuple):
    matrix: Array
    bias: Array

    def __call__(self, tokens: Array) -> Array:
        mixed = tokens @ self.matrix
        mixed += self.bias
        return np.asarray(mixed)


class _Layer:
    """The scales of its normalisations and of its outputs are folded into its matrices."""

    def __init__(self, weights: Mapping[str, Array], prefix: str) -> None:
        def reading(norm: str, name: str, gain: float = 1.0) -> _Linear:
            matrix = gain * weights[f"{prefix}{name}.weight"].T
            bias = gain * weights[f"{prefix}{name}.bias"] + weights[f"{prefix}{norm}.bias"] @ matrix
            return _Linear(weights[f"{prefix}{norm}.weight"][:, None] * matrix, bias)

        def writing(name: str, scale: str) -> _Linear:
            gains = weights[f"{prefix}{scale}.lambda1"]
            return _Linear(
                weights[f"{prefix}{name}.weight"].T * gains, weights[f"{prefix}{name}.bias"] * gains
            )

        self.query = reading("norm1", "attention.attention.query", (_HEADS / FEATURE_COUNT) ** 0.5)
        self.key = reading("norm1", "attention.attention.key")
        self.value = reading("norm1", "attention.attention.value")
        self.attended = writing("attention.output.dense", "layer_scale1")
        self.widen = reading("norm2", "mlp.fc1")
        self.narrow = writing("mlp.fc2", "layer_scale2")

    def update(self, tokens: Array) -> None:
        normal = _normalised(tokens)
        tokens += self.attended(_attend(self.query(normal), self.key(normal), self.value(normal)))
        tokens += self.narrow(_gelu(self.widen(_normalised(tokens))))


class Dinov2:
    """`weights` have the names of Hugging Face's `Dinov2Model`."""

    def __init__(self, weights: Mapping[str, Array]) -> None:
        kernel = weights["embeddings.patch_embeddings.projection.weight"]
        self._embed = _Linear(
            kernel.transpose(2, 3, 1, 0).reshape(-1, FEATURE_COUNT),
            weights["embeddings.patch_embeddings.projection.bias"],
        )
        places = weights["embeddings.position_embeddings"][0]
        self._first = weights["embeddings.cls_token"][0] + places[:1]
        side = round((len(places) - 1) ** 0.5)
        self._places = np.ascontiguousarray(places[1:].T).reshape(-1, side, side)
        self._layers = [_Layer(weights, f"encoder.layer.{n}.") for n in range(_LAYERS)]
        self._gain, self._bias = weights["layernorm.weight"], weights["layernorm.bias"]

    def __call__(self, bgr: Image) -> Array:
        """(rows, columns, FEATURE_COUNT), of an image whose sides are multiples of PATCH_PX."""
        rows, columns = (side // PATCH_PX for side in bgr.shape[:2])
        rgb = (bgr[..., ::-1] - _RGB_MEAN) / _RGB_SPREAD
        patches = rgb.reshape(rows, PATCH_PX, columns, -1).swapaxes(1, 2)
        places = np.array(
            [
                cv2.resize(one, (columns, rows), interpolation=cv2.INTER_CUBIC)
                for one in self._places
            ]
        )
        tokens = self._embed(patches.reshape(rows * columns, -1))
        tokens = np.vstack([self._first, tokens + places.reshape(FEATURE_COUNT, -1).T])
        for layer in self._layers:
            layer.update(tokens)
        features = _normalised(tokens[1:]) * self._gain + self._bias
        return np.asarray(features.reshape(rows, columns, -1))


def _normalised(tokens: Array) -> Array:
    centred = tokens - tokens.mean(axis=1, keepdims=True)
    centred /= np.sqrt(np.einsum("ij,ij->i", centred, centred) / FEATURE_COUNT + 1e-6)[:, None]
    return np.asarray(centred)


def _attend(queries: Array, keys: Array, values: Array) -> Array:
    heard, ones = np.empty_like(queries), np.ones((len(keys), 1), np.float32)
    for head in np.split(np.arange(FEATURE_COUNT), _HEADS):
        part = slice(head[0], head[-1] + 1)
        key, value = np.ascontiguousarray(keys[:, part].T), np.ascontiguousarray(values[:, part])
        for start in range(0, len(queries), _CHUNK):
            chunk = slice(start, start + _CHUNK)
            shares = queries[chunk, part] @ key
            shares -= shares.max(axis=1, keepdims=True)
            np.exp(shares, out=shares)
            heard[chunk, part] = (shares @ value) / (shares @ ones)
    return heard


def _gelu(values: Array) -> Array:
    """In place, by the usual approximation with tanh: the exact one takes ten times as long."""
    for start in range(0, len(values), _CHUNK // 4):
        chunk = values[start : start + _CHUNK // 4]
        gate = chunk * chunk
        gate *= 0.0356774
        gate += 0.7978846
        gate *= chunk
        np.tanh(gate, out=gate)
        gate += 1
        gate *= 0.5
        chunk *= gate
    return values
