"""How well a mask matches its labels."""

from dataclasses import dataclass

import numpy as np

from canopy_spray.arrays import Array, Mask
from canopy_spray.segmentation.base import BACKGROUND, CANOPY


@dataclass(frozen=True)
class Counts:
    """Labelled pixels by outcome. Add them to pool frames. Scores are in percent."""

    hit: int = 0
    false: int = 0
    missed: int = 0
    clear: int = 0

    @classmethod
    def of(cls, found: Array, labels: Mask) -> "Counts":
        """`found` is non-zero on canopy. Unlabelled pixels are skipped."""
        found = found.astype(bool, copy=False)
        canopy, background = labels == CANOPY, labels == BACKGROUND
        hit, false, canopy_px, background_px = (
            int(np.count_nonzero(pixels))
            for pixels in (found & canopy, found & background, canopy, background)
        )
        return cls(hit, false, canopy_px - hit, background_px - false)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.hit + other.hit,
            self.false + other.false,
            self.missed + other.missed,
            self.clear + other.clear,
        )

    @property
    def precision(self) -> float:
        return _percent(self.hit, self.false)

    @property
    def recall(self) -> float:
        return _percent(self.hit, self.missed)

    @property
    def f1(self) -> float:
        return _percent(2 * self.hit, self.false + self.missed)

    @property
    def iou(self) -> float:
        return _percent(self.hit, self.false + self.missed)

    @property
    def accuracy(self) -> float:
        return _percent(self.hit + self.clear, self.false + self.missed)


def _percent(right: int, wrong: int) -> float:
    return 100 * right / max(1, right + wrong)
