"""Labelled frames as teaching uses them: their size, their sufficiency and a held-out part."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from canopy_spray.segmentation.base import BACKGROUND, CANOPY, UNLABELLED, LabelledFrame, shrink

CLASS_NAMES = {CANOPY: "canopy", BACKGROUND: "background"}
MAX_FRAMES = 200
_MOST_PIXELS = 600_000
_THIN_SHARE = 0.01  # of one frame, summed over all frames
_HELD_OUT = (0.375, 0.625)


def lesson_size(frame: LabelledFrame) -> LabelledFrame:
    """Halved for as long as that loses nothing that a method uses."""
    image = frame.image
    while image.shape[0] * image.shape[1] > _MOST_PIXELS and min(image.shape[:2]) > 1:
        image = shrink(image, image.shape[1] // 2, image.shape[0] // 2)
    mask = cv2.resize(frame.mask, image.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    return LabelledFrame(frame.name, image, mask)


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
