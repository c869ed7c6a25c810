"""Naive Bayes on every channel set: section 3.2.1 and Table 1 of the OCC-K paper."""

from collections.abc import Callable, Sequence

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import with_area
from canopy_spray.segmentation.base import CANOPY, UNLABELLED, LabelledFrame
from canopy_spray.segmentation.occk.channels import ChannelChoice
from canopy_spray.segmentation.occk.colour_spaces import SPACES, SUBSETS, ChannelSet, features
from canopy_spray.segmentation.occk.ensemble import elbow, squared_errors
from canopy_spray.segmentation.occk.segmenter import WORKING_PIXELS, sample
from canopy_spray.segmentation.scores import Counts
from canopy_spray.segmentation.shadows import compensate_shadows

BINS = 128
RANKING_PIXELS = 200_000
MAX_ELBOW_FRAMES = 10


def mean_score(counts: Counts) -> float:
    return (counts.recall + counts.precision + counts.accuracy + counts.f1) / 4


# In the order of picking. The first pick is the ensemble's reference.
CRITERIA: dict[str, Callable[[Counts], float]] = {
    "mean": mean_score,
    "F1": lambda counts: counts.f1,
    "accuracy": lambda counts: counts.accuracy,
    "precision": lambda counts: counts.precision,
    "recall": lambda counts: counts.recall,
}


def compensated(frame: LabelledFrame) -> LabelledFrame:
    """The frame as occ-k's clusterings see it."""
    small = frame.on(with_area(frame.image, WORKING_PIXELS))
    return LabelledFrame(frame.name, compensate_shadows(small.image), small.mask)


def rank_channels(frames: Sequence[LabelledFrame]) -> dict[ChannelSet, Counts]:
    """Each set's result, fitted on half of a sample of the pixels and scored on the other half."""
    random = np.random.default_rng(0)
    colours, classes = [], []
    for frame in frames:
        spots = random.permutation(np.flatnonzero(frame.mask != UNLABELLED))
        spots = spots[: RANKING_PIXELS // len(frames)]
        colours.append(frame.image.reshape(-1, 3)[spots])
        classes.append(frame.mask.ravel()[spots])
    pixels, labels = np.concatenate(colours), np.concatenate(classes)
    is_canopy = labels[::2] == CANOPY
    if is_canopy.all() or not is_canopy.any():
        raise InputError("the labels show too little canopy or background; mark more of both")
    prior = np.log(is_canopy.sum() / (~is_canopy).sum())
    results = {}
    for name, space in SPACES.items():
        bins = np.clip(space.convert(pixels) * (BINS / 256), 0, BINS - 1).astype(np.intp).T
        evidence = np.array([log_ratios(row[::2], is_canopy)[row[1::2]] for row in bins])
        for subset in SUBSETS:
            found = evidence[list(subset)].sum(axis=0) + prior > 0
            results[ChannelSet(name, subset)] = Counts.of(found, labels[1::2])
    return results


def log_ratios(bins: Array, is_canopy: Array) -> Array:
    """Each bin's evidence for canopy. Unlike a Gaussian, a histogram suits an angle too."""
    canopy, other = (
        np.bincount(bins[side], minlength=BINS) + 1 for side in (is_canopy, ~is_canopy)
    )
    return np.asarray(np.log(canopy / canopy.sum()) - np.log(other / other.sum()))


def choose_channels(
    ranking: dict[ChannelSet, Counts], frames: Sequence[LabelledFrame]
) -> ChannelChoice:
    """The best set not yet taken by each of CRITERIA, and the frames' median elbow for K."""
    picks: list[ChannelSet] = []
    for criterion in CRITERIA.values():
        scores = {one: criterion(counts) for one, counts in ranking.items() if one not in picks}
        picks.append(max(scores, key=scores.__getitem__))
    elbows = [
        elbow(squared_errors(features(sample(frame.image), picks[:1])[0]))
        for frame in frames[:: -(-len(frames) // MAX_ELBOW_FRAMES)]
    ]
    return ChannelChoice(tuple(pick.name for pick in picks), sorted(elbows)[len(elbows) // 2])
