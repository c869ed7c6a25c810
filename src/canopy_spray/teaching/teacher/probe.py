"""A logistic rule on the teacher's features, from whatever the user has labelled."""

from collections.abc import Sequence

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Mask
from canopy_spray.base.resizing import resize_labels
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, UNLABELLED, View
from canopy_spray.segmentation.texture.planes import halved
from canopy_spray.teaching.teacher.edges import sharpened
from canopy_spray.teaching.teacher.features import MEANINGS, Features, sample
from canopy_spray.teaching.teacher.logistic import fit_rule, sigmoid, with_ones

_LEAST_COVER = 0.2  # of a patch, by labels
_FRAME_WEIGHT = 100  # patches; those of one frame say much the same
_LEAST_SAY, _HEAVIEST_PATCH = 0.2, 5.0  # so that a few answers count beside a whole mask
_BARELY = 0.1  # of the labels of the frame that has most
_CARRIED_WEIGHT = 0.2
_MOST_LABELLED, _MOST_UNLABELLED = 4000, 2000
_PIXELS_A_FRAME, _PIXEL_WEIGHT = 1500, 3.0
_ROUNDS, _UNLABELLED_WEIGHT, _BOLDNESS = 6, 200, 2.0
# From above, ground is most of a frame and comes in many kinds, so what is unlike the labels is
# likely ground. Unlabelled patches start as such, with this share of the canopy labels' weight.
_LIKELY_GROUND = {"aerial": 0.05, "side": 0.0}


class Probe:
    """`masks` are the user's own labels of the frames that `features` describes."""

    def __init__(self, features: Features, masks: Sequence[Mask]) -> None:
        self._features, self._masks = features, masks
        classes = [np.dstack([mask == CANOPY, mask == BACKGROUND]) for mask in masks]
        canopy, background = features.pooled(classes).T
        self.cover = (canopy + background) * (canopy + background > _LEAST_COVER)
        self.has_both_classes = bool(min(canopy.max(), background.max()) > _LEAST_COVER)
        sizes = np.diff(features.starts)
        covers = np.add.reduceat(self.cover, features.starts[:-1])
        self._is_barely_labelled = (covers < _BARELY * covers.max()).repeat(sizes)
        self._says = covers * (gains := _patch_weights(covers))
        weights = self.cover * gains.repeat(sizes)
        self._others = sample(np.arange(len(weights)), _MOST_UNLABELLED)
        self.labelled = chosen = sample(np.flatnonzero(weights), _MOST_LABELLED)
        self._weights = weights[chosen] * np.count_nonzero(weights) / max(1, len(chosen))
        self._others_weight = min(self._weights.sum(), _UNLABELLED_WEIGHT)
        self._targets = canopy[chosen] / self.cover[chosen]
        self._rows = with_ones(features.patches)
        self._rule = fit_rule(self._rows[chosen], self._targets, self._weights)
        self.chances = sigmoid(self._rows @ self._rule)  # of canopy, by patch, from labels alone

    def log_odds(self, view: View) -> list[Array]:
        """Of canopy, in each frame, at half its working size."""
        features, rule = self._features, self._on_pixels(self._self_trained(_LIKELY_GROUND[view]))
        coarse = features.by_frame(features.patches[:, :MEANINGS] @ rule[:MEANINGS] + rule[-1])
        results = []
        for grid, pixels, frame in zip(coarse, features.pixels, features.frames, strict=True):
            fine = cv2.resize(grid, pixels.shape[1::-1], interpolation=cv2.INTER_CUBIC)
            fine += pixels @ rule[MEANINGS:-1]
            if view == "side":  # from above, this would wipe out small crowns
                fine = sharpened(fine, pixels, halved(frame), max(1, round(len(fine) / len(grid))))
            results.append(fine)
        return results

    def _on_pixels(self, rule: Array) -> Array:
        """Fitted again to labelled pixels, since a patch's mean hides posts, gaps and edges."""
        others = self._rows[self._others]
        rows, targets = [others], [sigmoid(_BOLDNESS * (others @ rule))]
        weights = [np.full(len(others), self._others_weight / len(others))]
        for place in np.flatnonzero(self._says).tolist():
            mask = resize_labels(self._masks[place], *self._features.pixels[place].shape[1::-1])
            if len(chosen := sample(np.flatnonzero(mask != UNLABELLED), _PIXELS_A_FRAME)):
                rows.append(with_ones(self._features.pixel_rows(place, chosen)))
                targets.append(mask.ravel()[chosen] == CANOPY)
                weights.append(
                    np.full(len(chosen), _PIXEL_WEIGHT * self._says[place] / len(chosen))
                )
        shares, says = (np.concatenate(parts, dtype=np.float32) for parts in (targets, weights))
        return fit_rule(np.vstack(rows), shares, says, rule)

    def _self_trained(self, likely_ground: float) -> Array:
        """Moves the rule's border to where few patches lie, labelled or not."""
        others = self._rows[self._others]
        rows = np.vstack([self._rows[self.labelled], others])

        def refit(rule: Array, guesses: Array, weight: float) -> Array:
            weights = np.append(self._weights, np.full_like(guesses, weight / len(others)))
            return fit_rule(rows, np.append(self._targets, guesses), weights, rule)

        ground = np.zeros(len(others), np.float32)
        rule = refit(self._rule, ground, likely_ground * (self._weights @ self._targets))
        is_far = self._is_barely_labelled[self._others]
        log_odds = np.where(is_far, others @ self._carried_rule(), others @ rule)
        for _ in range(_ROUNDS):
            rule = refit(rule, sigmoid(_BOLDNESS * log_odds), self._others_weight)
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
        return fit_rule(rows, canopy / (canopy + background), weights)


def _patch_weights(covers: Array) -> Array:
    """For each frame, from how many of its patches are labelled."""
    says = np.minimum(covers, _FRAME_WEIGHT)
    says = np.maximum(says, _LEAST_SAY * says.max())
    return np.asarray(np.minimum(says / np.maximum(covers, _LEAST_COVER), _HEAVIEST_PATCH))
