"""What every segmenter offers."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal, TypeVar

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import resize_labels
from canopy_spray.segmentation.tiles import Tiles

View = Literal["aerial", "side"]
VIEWS = ("aerial", "side")
CANOPY, UNLABELLED, BACKGROUND = 255, 128, 0
_PAINTED_BLACK = 12  # a JPEG's black is not quite 0


@dataclass(frozen=True)
class LabelledFrame:
    name: str
    image: Image
    mask: Mask  # the image's size; CANOPY, BACKGROUND or UNLABELLED

    @property
    def shows_background(self) -> bool:
        """False for a cut-out of crowns on black."""
        background = self.image[self.mask == BACKGROUND]
        return bool(background.size and (background.max(axis=1) > _PAINTED_BLACK).mean() > 0.2)

    @property
    def width_px(self) -> int:
        return int(self.image.shape[1])

    @property
    def labelled_share(self) -> float:
        return np.count_nonzero(self.mask != UNLABELLED) / self.mask.size

    def on(self, resized: Image) -> "LabelledFrame":
        """The same labels on a copy of the image at another size."""
        return LabelledFrame(self.name, resized, resize_labels(self.mask, *resized.shape[1::-1]))


@dataclass(frozen=True, eq=False)
class Findings:
    """What one frame shows of its lens and its scene. Each array has one value a tile."""

    tiles: Tiles
    clarity: Array  # detail, as a multiple of the least that a clean lens shows
    fouled: Array
    canopy: Array
    things: Array | None  # seen from above: what stands out, and is not the taught background
    taught_share: float  # of canopy in the teaching frames


@dataclass(frozen=True)
class Segmentation:
    """One frame's result at the segmenter's own working size, spanning the whole frame."""

    probability: Mask  # 0 to 255; canopy from 128 up
    doubt: str = ""  # why not all of it can be trusted: dark, glare, blurred, unfamiliar or fouled
    findings: Findings | None = None

    @property
    def whole_doubt(self) -> str:
        """The doubt, unless it concerns only a part of the frame, as only fouling can."""
        found = self.findings
        is_part = self.doubt == "fouled" and found and not found.tiles.is_mostly(found.fouled)
        return "" if is_part else self.doubt

    @property
    def unknown(self) -> Array:
        """Where the doubt lies, as a coarse grid that spans the frame."""
        if self.findings and self.doubt != self.whole_doubt:
            return self.findings.fouled
        return np.full((1, 1), bool(self.doubt))

    def mask(self, width: int, height: int) -> Mask:
        """CANOPY or BACKGROUND, at any size."""
        probability = cv2.resize(self.probability, (width, height), interpolation=cv2.INTER_LINEAR)
        return cv2.threshold(probability, 127, CANOPY, cv2.THRESH_BINARY, dst=probability)[1]


class Segmenter(ABC):
    view: View
    # For a caller that cuts a map into windows: the pixel size that the segmenter works at, if it
    # knows one, and how many of those pixels around a spot bear on its result.
    working_metres_per_px: float | None = None
    context_px: int = 0

    @abstractmethod
    def segment(self, bgr: Image, metres_per_px: float | None = None) -> Segmentation:
        """Segment a frame. `metres_per_px` is the size of its pixels on the canopy, if known."""

    def segment_only(self, bgr: Image) -> Segmentation:
        """The same, for a caller that will not look at the doubts. They may be left out."""
        return self.segment(bgr)

    def __call__(self, bgr: Image) -> Mask:
        """A mask of the image's height and width, non-zero on canopy."""
        check_image(bgr)
        return self.segment_only(bgr).mask(bgr.shape[1], bgr.shape[0])


Taught = TypeVar("Taught", bound="TaughtSegmenter")


class TaughtSegmenter(Segmenter):
    """A segmenter that is learnt from labelled frames and saved as plain arrays."""

    method: ClassVar[str]  # its name on the command line and in a model file
    needs_background: ClassVar[bool] = False  # whether canopy labels alone are too little

    @classmethod
    @abstractmethod
    def teach(
        cls: type[Taught], frames: list[LabelledFrame], view: View, metres_per_px: float | None
    ) -> Taught:
        """Learn from labelled frames. `metres_per_px` is that of the first."""

    @classmethod
    def teach_roughly(cls: type[Taught], frames: list[LabelledFrame], view: View) -> Taught:
        """A throwaway model, which may be quicker to learn and a little worse."""
        return cls.teach(frames, view, None)

    @classmethod
    @abstractmethod
    def from_arrays(cls: type[Taught], arrays: dict[str, Array], view: View) -> Taught:
        """The inverse of `arrays`. Raises KeyError or ValueError if they do not fit together."""

    @abstractmethod
    def arrays(self) -> dict[str, Array]:
        """All that the segmenter has learnt."""


def check_image(bgr: object) -> None:
    if not (
        isinstance(bgr, np.ndarray) and bgr.dtype == np.uint8 and bgr.shape[2:] == (3,) and bgr.size
    ):
        raise InputError("pass a colour image: a uint8 array of shape (height, width, 3), in BGR")
