"""How well a mask matches its labels."""

from dataclasses import dataclass

import numpy as np

from canopy_spray.base.arrays import Array, Mask
from canopy_spray.segmentation.base import BACKGROUND, CANOPY


@dataclass(frozen=True)
class Counts:
    """True and false positives and negatives. Add them to pool frames. Scores are in percent."""

    tp: int = 0
    fp: int = 0
    fn: int = 0
    tn: int = 0

    @classmethod
    def of(cls, found: Array, labels: Mask) -> "Counts":
        """`found` is non-zero on canopy. Unlabelled pixels are skipped."""
        found = found.astype(bool, copy=False)
        canopy, background = labels == CANOPY, labels == BACKGROUND
        tp, fp, canopy_px, background_px = (
            int(np.count_nonzero(pixels))
            for pixels in (found & canopy, found & background, canopy, background)
        )
        return cls(tp, fp, canopy_px - tp, background_px - fp)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.tp + other.tp,
            self.fp + other.fp,
            self.fn + other.fn,
            self.tn + other.tn,
        )

    @property
    def precision(self) -> float:
        return _percent(self.tp, self.fp)

    @property
    def recall(self) -> float:
        return _percent(self.tp, self.fn)

    @property
    def f1(self) -> float:
        return _percent(2 * self.tp, self.fp + self.fn)

    @property
    def iou(self) -> float:
        return _percent(self.tp, self.fp + self.fn)

    @property
    def accuracy(self) -> float:
        return _percent(self.tp + self.tn, self.fp + self.fn)


def _percent(right: int, wrong: int) -> float:
    return 100 * right / max(1, right + wrong)
