"""The taught segmenter: colour and texture over a pyramid, judged by a small network."""

import warnings

import cv2
import numpy as np

from canopy_spray.arrays import Array, Image
from canopy_spray.segmentation.base import (
    BACKGROUND,
    CANOPY,
    LabelledFrame,
    Sight,
    TaughtSegmenter,
    View,
    shrink,
)
from canopy_spray.segmentation.trust import Trust

WORKING_PIXELS = 130_000


def _features(bgr: Image, view: View, scale: float | None = None) -> Array:
    scale = scale or (WORKING_PIXELS / bgr[..., 0].size) ** 0.5
    small = shrink(bgr, *(max(2, round(side * scale)) for side in bgr.shape[1::-1]))
    blue, green, red = cv2.split(small.astype(np.float32) + 4)
    light = blue + green + red
    log = np.log(light / 300)
    soft = cv2.GaussianBlur(log, (5, 5), 0)
    planes = [log, 8 * (green - red) / light, 8 * (green - blue) / light, 8 * abs(log - soft)]
    planes += [abs(cv2.Sobel(log, -1, 1, 0)), abs(cv2.Sobel(log, -1, 0, 1))]
    planes.append(10 * abs(soft - cv2.GaussianBlur(soft, (9, 9), 0)))
    level = cv2.pyrDown(cv2.merge(planes))
    stack, size = [level], level.shape[1::-1]
    for _ in range(4):
        level = cv2.pyrDown(level)
        stack.append(cv2.resize(level, size))
    row = np.linspace(-1, 1, size[1], dtype=np.float32) * (view == "side")
    return np.dstack([*stack, np.repeat(row[:, None], size[0], axis=1)])


class Texture(TaughtSegmenter):
    method = "texture"
    context_px = 96

    def __init__(self, arrays: dict[str, Array], view: View) -> None:
        self.view, self._arrays, self._trust = view, arrays, Trust.from_arrays(arrays)
        self.working_metres_per_px = float(arrays["metres_per_px"]) or None

    @classmethod
    def teach(
        cls, frames: list[LabelledFrame], view: View, metres_per_px: float | None
    ) -> "Texture":
        from sklearn.neural_network import MLPClassifier

        rng, inputs, targets = np.random.default_rng(0), [], []
        for copy in range(max(16, len(frames))):
            frame = frames[copy % len(frames)]
            gain = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.03, 3))
            image, mask = cv2.transform(frame.image, np.diag(gain)), frame.mask
            turns = rng.integers(4) if view == "aerial" else 0
            features = _features(np.ascontiguousarray(np.rot90(image, turns)), view)
            mask = cv2.resize(np.rot90(mask, turns), features.shape[1::-1], interpolation=6)
            known = np.flatnonzero((mask == CANOPY) | (mask == BACKGROUND))
            picked = rng.permutation(known)[:3000]
            inputs.append(features.reshape(mask.size, -1)[picked])
            targets.append(mask.ravel()[picked] == CANOPY)
        network = MLPClassifier((32,), max_iter=12, learning_rate_init=0.004, random_state=0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            network.fit(np.concatenate(inputs), np.concatenate(targets))
        weights = [*network.coefs_, *network.intercepts_]
        arrays = dict(zip(("w0", "w1", "b0", "b1"), weights, strict=True))
        shrinkage = (frames[0].mask.size / WORKING_PIXELS) ** 0.5
        arrays["metres_per_px"] = np.array((metres_per_px or 0) * shrinkage)
        return cls(arrays | Trust.teach([frame.image for frame in frames]).arrays(), view)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], view: View) -> "Texture":
        return cls(arrays, view)

    def arrays(self) -> dict[str, Array]:
        return self._arrays

    def look(self, bgr: Image, metres_per_px: float | None = None) -> Sight:
        working, learnt = self.working_metres_per_px, self._arrays
        features = _features(bgr, self.view, metres_per_px and working and metres_per_px / working)
        hidden = np.maximum(features @ learnt["w0"] + learnt["b0"], 0)
        odds = (hidden @ learnt["w1"] + learnt["b1"])[..., 0]
        return Sight((127.99 * (1 + np.tanh(odds / 2))).astype(np.uint8), self._trust.doubt(bgr))
