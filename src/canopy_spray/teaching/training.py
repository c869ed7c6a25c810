"""Teach any method on labelled frames, and judge the labels."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from canopy_spray.base.errors import InputError, suggest
from canopy_spray.segmentation.base import (
    BACKGROUND,
    CANOPY,
    UNLABELLED,
    VIEWS,
    LabelledFrame,
    TaughtSegmenter,
    View,
    check_image,
)
from canopy_spray.segmentation.methods import TAUGHT_METHODS, taught_class
from canopy_spray.segmentation.scores import Counts
from canopy_spray.segmentation.training_set import CLASS_NAMES, training_size

_COARSEST_PIXEL_M = 1.0
MAX_FRAMES = 200
_THIN_SHARE = 0.01  # of one frame, summed over all frames
_HELD_OUT = (0.375, 0.625)


def teach(
    method: str, frames: list[LabelledFrame], view: View, metres_per_px: float | None = None
) -> TaughtSegmenter:
    """Learn from labelled frames. `metres_per_px` is that of the first frame, on the canopy."""
    return check_labels(method, frames, view, metres_per_px).teach(frames, view, metres_per_px)


def score_held_out(method: str, frames: list[LabelledFrame], view: View) -> Counts:
    """Teach a throwaway model on most of the labels, and score it on the rest."""
    model_class = check_labels(method, frames, view)
    kept, held = zip(*(hold_out(training_size(frame)) for frame in frames), strict=True)
    segmenter = model_class.teach_roughly(list(kept), view)
    return sum((Counts.of(segmenter(frame.image), frame.mask) for frame in held), Counts())


def check_labels(
    method: str, frames: list[LabelledFrame], view: View, metres_per_px: float | None = None
) -> type[TaughtSegmenter]:
    """The method's class, once it is clear that it can learn from these frames."""
    if metres_per_px is not None and not 0 < metres_per_px <= _COARSEST_PIXEL_M:
        raise InputError(
            f"{metres_per_px:g} metres a pixel cannot be right; give a pixel's size on the canopy "
            "in metres, such as 0.02"
        )
    if method not in TAUGHT_METHODS:
        raise InputError(f"cannot teach {method}; {suggest(method, TAUGHT_METHODS)}")
    if view not in VIEWS:
        raise InputError(f"unknown view {view}; {suggest(view, VIEWS)}")
    if len(frames) > MAX_FRAMES:
        raise InputError(f"{len(frames)} frames are over the limit of {MAX_FRAMES}; use fewer")
    model_class = taught_class(method)
    for frame in frames:
        check_image(frame.image)
        if frame.mask.shape != frame.image.shape[:2]:
            raise InputError(f"the mask of {frame.name} is not its image's size; save it again")
    for label in (CANOPY, BACKGROUND) if model_class.needs_background else (CANOPY,):
        if not any((training_size(frame).mask == label).any() for frame in frames):
            raise InputError(
                f"the labels show no {CLASS_NAMES[label]}; answer more questions, or paint some "
                f"({label} in a mask)"
            )
    return model_class


def thin_classes(frames: Sequence[LabelledFrame]) -> dict[str, float]:
    """The classes with too few labels, and the share of one frame that each of them has."""
    shares = {
        name: sum(np.count_nonzero(frame.mask == label) / frame.mask.size for frame in frames)
        for label, name in CLASS_NAMES.items()
    }
    return {name: float(share) for name, share in shares.items() if share < _THIN_SHARE}


def hold_out(frame: LabelledFrame) -> tuple[LabelledFrame, LabelledFrame]:
    """The frame with three quarters of each class's labels, and with the other quarter.

    That quarter is one upright band: scattered pixels would be scored by their neighbours.
    """
    by_column = frame.mask.T.ravel()
    held = np.zeros(by_column.shape, bool)
    for label in CLASS_NAMES:
        pixels = np.flatnonzero(by_column == label)
        start, stop = (int(share * len(pixels)) for share in _HELD_OUT)
        held[pixels[start:stop]] = True
    held = held.reshape(frame.mask.T.shape).T
    kept_labels, held_labels = frame.mask.copy(), frame.mask.copy()
    kept_labels[held], held_labels[~held] = UNLABELLED, UNLABELLED
    return replace(frame, mask=kept_labels), replace(frame, mask=held_labels)
