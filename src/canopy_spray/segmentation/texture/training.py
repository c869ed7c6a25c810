"""Fits the texture network to examples."""

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.segmentation.base import CANOPY, UNLABELLED, View
from canopy_spray.segmentation.scores import Counts
from canopy_spray.segmentation.texture.augmentation import Examples
from canopy_spray.segmentation.texture.network import Weights, backward, forward, random_weights
from canopy_spray.segmentation.texture.planes import texture_planes

_FEWEST_STEPS, _ROUGH_STEPS = 250, 500
_PROBE_STEPS = range(80, 130)  # the error over these says how hard the labels are
_STEPS_PER_ERROR_PERCENT = 400
_WARM_UP_STEPS = 30
_RATE = 0.01
_DECAY = 0.05
# A few frames from above hold few crowns: longer training only learns them by heart, and a crown
# of a new kind is more often missed than imagined.
_MOST_STEPS = {"aerial": 1200, "side": 3200}
_CANOPY_WEIGHT = {"aerial": 1.4, "side": 1.0}


def fit(examples: Examples, view: View, rng: np.random.Generator, roughly: bool) -> Weights:
    """Minimise cross-entropy on the labelled pixels, for fewer steps where they are easy."""
    weights = random_weights(rng)
    optimiser, probe = _Optimiser(weights), Counts()
    step, steps = 0, _ROUGH_STEPS if roughly else _MOST_STEPS[view]
    while step < steps:
        image, labels, rows = examples.draw()
        run = forward(weights, texture_planes(image, rows))
        step += 1
        if step in _PROBE_STEPS:
            probe += Counts.of(run.log_odds > 0, labels)
        elif step == _PROBE_STEPS.stop:
            wanted = round((100 - probe.f1) * _STEPS_PER_ERROR_PERCENT)
            steps = min(max(wanted, _FEWEST_STEPS), steps)
        rate = _RATE * min(step / _WARM_UP_STEPS, 1, 1.4 * (1 - step / steps) + 0.01)
        slope = _loss_slope(run.log_odds, labels, _CANOPY_WEIGHT[view])
        optimiser.step(backward(weights, run, slope), rate)
    return weights


def _loss_slope(log_odds: Array, labels: Array, canopy_weight: float) -> Array:
    canopy = (labels == CANOPY).astype(np.float32)
    importance = (labels != UNLABELLED) + (canopy_weight - 1) * canopy
    return np.asarray((0.5 + 0.5 * np.tanh(log_odds / 2) - canopy) * importance)


class _Optimiser:
    """Muon (Jordan et al. 2024): momentum, with each update's singular values levelled.

    It gets as far as Adam in about half the steps. Vectors are scaled by their running size.
    """

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._momentum = {name: np.zeros_like(array) for name, array in weights.items()}
        self._power = {name: np.zeros_like(array) for name, array in weights.items()}
        self._steps, self._usual_size = 0, 0.0

    def step(self, gradient: Weights, rate: float) -> None:
        self._steps += 1
        size = sum(float(np.vdot(slope, slope)) for slope in gradient.values()) ** 0.5 + 1e-9
        limit = 2 * (self._usual_size or size)  # one odd example must not undo the rest
        self._usual_size = 0.95 * limit / 2 + 0.05 * min(size, limit)
        for name, weights in self._weights.items():
            slope, momentum = gradient[name] * min(1.0, limit / size), self._momentum[name]
            momentum += 0.1 * (slope - momentum)
            if weights.ndim == 2:
                update = _levelled(0.9 * momentum + 0.1 * slope)
            else:
                self._power[name] += 0.01 * (slope**2 - self._power[name])
                update = momentum / (np.sqrt(self._power[name] / (1 - 0.99**self._steps)) + 1e-6)
            weights -= rate * (update + _DECAY * weights)


def _levelled(matrix: Array) -> Array:
    if matrix.shape[0] < matrix.shape[1]:
        return _levelled(matrix.T).T
    powers, axes = np.linalg.eigh((matrix.T @ matrix).astype(float))
    gains = 0.25 * np.sqrt(len(matrix) / (np.abs(powers) + 1e-4 * powers[-1] + 1e-20))
    return np.asarray(matrix @ ((axes * gains) @ axes.T).astype(np.float32))
