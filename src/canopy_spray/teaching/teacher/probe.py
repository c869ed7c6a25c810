"""A logistic rule on the teacher's features, from whatever the user has labelled."""

from collections.abc import Sequence

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, View
from canopy_spray.segmentation.texture.planes import halved
from canopy_spray.teaching.teacher.features import MEANINGS, Features, sample

_PRIOR_VARIANCE = 10.0
_LEAST_COVER = 0.2  # of a patch, by labels
_FRAME_WEIGHT = 100  # patches; those of one frame say much the same
_LEAST_SAY, _HEAVIEST_PATCH = 0.2, 5.0  # so that a few answers count beside a whole mask
_BARELY = 0.1  # of the labels of the frame that has most
_CARRIED_WEIGHT = 0.2
_MOST_LABELLED, _MOST_UNLABELLED = 4000, 2000
_ROUNDS, _UNLABELLED_WEIGHT, _BOLDNESS = 6, 200, 2.0
# From above, ground is most of a frame and comes in many kinds, so what is unlike the labels is
# likely ground. Unlabelled patches start as such, with this share of the canopy labels' weight.
_LIKELY_GROUND = {"aerial": 0.05, "side": 0.0}
_SETTLED = 0.02
_SUREST = 4.0
_COLOUR_NOISE = 1e-3  # a variance, of levels from 0 to 1


class Probe:
    """`masks` are the user's own labels of the frames that `features` describes."""

    def __init__(self, features: Features, masks: Sequence[Mask]) -> None:
        self._features = features
        classes = [np.dstack([mask == CANOPY, mask == BACKGROUND]) for mask in masks]
        canopy, background = features.pooled(classes).T
        self.cover = (canopy + background) * (canopy + background > _LEAST_COVER)
        self.has_both_classes = bool(min(canopy.max(), background.max()) > _LEAST_COVER)
        sizes = np.diff(features.starts)
        covers = np.add.reduceat(self.cover, features.starts[:-1])
        self._is_barely_labelled = (covers < _BARELY * covers.max()).repeat(sizes)
        weights = self.cover * _patch_weights(covers).repeat(sizes)
        self.labelled = chosen = sample(np.flatnonzero(weights), _MOST_LABELLED)
        self._weights = weights[chosen] * np.count_nonzero(weights) / max(1, len(chosen))
        self._targets = canopy[chosen] / self.cover[chosen]
        self._rows = np.hstack([features.patches, np.ones((len(weights), 1), np.float32)])
        self._rule = _logistic(self._rows[chosen], self._targets, self._weights)
        self.chances = sigmoid(self._rows @ self._rule)  # of canopy, by patch, from labels alone

    def log_odds(self, view: View) -> list[Array]:
        """Of canopy, in each frame, at half its working size."""
        features, rule = self._features, self._self_trained(_LIKELY_GROUND[view])
        coarse = features.by_frame(features.patches[:, :MEANINGS] @ rule[:MEANINGS] + rule[-1])
        results = []
        for grid, pixels, frame in zip(coarse, features.pixels, features.frames, strict=True):
            fine = cv2.resize(grid, pixels.shape[1::-1]) + pixels @ rule[MEANINGS:-1]
            if view == "side":  # from above, the filter would wipe out small crowns
                radius_px = max(1, round(len(pixels) / len(grid)))
                fine = _guided(fine.clip(-_SUREST, _SUREST), halved(frame), radius_px)
            results.append(fine)
        return results

    def _self_trained(self, likely_ground: float) -> Array:
        """Moves the rule's border to where few patches lie, labelled or not."""
        others = sample(self._rows, _MOST_UNLABELLED)
        rows = np.vstack([self._rows[self.labelled], others])

        def refit(rule: Array, guesses: Array, weight: float) -> Array:
            weights = np.append(self._weights, np.full_like(guesses, weight / len(others)))
            return _logistic(rows, np.append(self._targets, guesses), weights, rule)

        ground = np.zeros(len(others), np.float32)
        rule = refit(self._rule, ground, likely_ground * (self._weights @ self._targets))
        is_far = sample(self._is_barely_labelled, _MOST_UNLABELLED)
        log_odds = np.where(is_far, others @ self._carried_rule(), others @ rule)
        for _ in range(_ROUNDS):
            weight = min(self._weights.sum(), _UNLABELLED_WEIGHT)
            rule = refit(rule, sigmoid(_BOLDNESS * log_odds), weight)
            log_odds = others @ rule
        return rule

    def _carried_rule(self) -> Array:
        """For frames of another day. Spring leaves are few and yellow, and June's many and green,
        so it trusts neither colour nor the share of canopy.
        """
        rows = self._rows[self.labelled]
        rows[:, MEANINGS:-1] = 0
        canopy, background = (self._weights * one for one in (self._targets, 1 - self._targets))
        canopy, background = canopy / canopy.sum(), background / background.sum()
        weights = _CARRIED_WEIGHT * self._weights.sum() * (canopy + background) / 2
        return _logistic(rows, canopy / (canopy + background), weights)


def sigmoid(log_odds: Array) -> Array:
    return np.asarray(0.5 + 0.5 * np.tanh(log_odds / 2))


def _patch_weights(covers: Array) -> Array:
    """For each frame, from how many of its patches are labelled."""
    says = np.minimum(covers, _FRAME_WEIGHT)
    says = np.maximum(says, _LEAST_SAY * says.max())
    return np.asarray(np.minimum(says / np.maximum(covers, _LEAST_COVER), _HEAVIEST_PATCH))


def _logistic(rows: Array, targets: Array, weights: Array, start: Array | None = None) -> Array:
    """Newton's method. scikit-learn's takes no shares as targets."""

    def loss(rule: Array) -> float:
        log_odds = rows @ rule
        misfit = np.logaddexp(0, log_odds) - targets * log_odds
        return float(weights @ misfit + rule @ rule / _PRIOR_VARIANCE / 2)

    rule = np.zeros(rows.shape[1], np.float32) if start is None else start
    prior = np.eye(len(rule), dtype=np.float32) / _PRIOR_VARIANCE
    for _ in range(30):
        chances, before = sigmoid(rows @ rule), loss(rule)
        bend = (rows.T * (weights * chances * (1 - chances))) @ rows + prior
        step = np.linalg.solve(bend, rows.T @ (weights * (targets - chances)) - prior @ rule)
        while np.abs(step).max() > _SETTLED and loss(rule + step) > before:
            step /= 2  # from a sure but wrong start, a whole step overshoots
        rule = rule + step
        if np.abs(step).max() <= _SETTLED:
            break
    return rule


def _guided(values: Array, guide: Image, radius_px: int) -> Array:
    """He et al. 2013: in each window, the linear function of colour that fits the values best."""

    def mean(picture: Array) -> Array:
        return cv2.blur(picture, (2 * radius_px + 1,) * 2)

    colour = guide / np.float32(255)
    usual, usual_value = mean(colour), mean(values)
    products = (colour[..., None] * colour[..., None, :]).reshape(*values.shape, 9)
    spread = mean(products).reshape(*values.shape, 3, 3) - usual[..., None] * usual[..., None, :]
    spread += _COLOUR_NOISE * np.eye(3, dtype=np.float32)
    together = mean(colour * values[..., None]) - usual * usual_value[..., None]
    slopes = np.linalg.solve(spread, together[..., None])[..., 0]
    offset = usual_value - (slopes * usual).sum(axis=2)
    return np.asarray((mean(slopes) * colour).sum(axis=2) + mean(offset))
