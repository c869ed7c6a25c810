"""What one model is taught from: photos, answers, and an earlier model's frames."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.answers import LABEL_OF, Question
from canopy_spray.segmentation.base import LabelledFrame, TaughtSegmenter, View
from canopy_spray.segmentation.methods import load_segmenter
from canopy_spray.segmentation.model_file import read_frames
from canopy_spray.teaching.label_folder import Photo

_WHOLLY_LABELLED = 0.9


@dataclass(frozen=True)
class Earlier:
    """A model to add to, with the user's own labels that it was taught from."""

    path: Path
    segmenter: TaughtSegmenter
    frames: list[LabelledFrame]
    width_m: float | None  # frames differ in resolution and get shrunk, but span the same ground

    @classmethod
    def read(cls, path: Path) -> "Earlier":
        segmenter, (frames, metres_per_px) = load_segmenter(path), read_frames(path)
        width_m = metres_per_px * frames[0].width_px if metres_per_px and frames else None
        return cls(path, segmenter, frames, width_m)

    def view_for(self, named: View | None) -> View:
        """The view of a model that adds to this one, which must be possible."""
        if not self.frames:
            raise InputError(
                f"{self.path} holds no frames; teach on one folder that has all of them"
            )
        if named not in (None, self.segmenter.view):
            raise InputError(f"{self.path} is for the {self.segmenter.view} view; leave out --view")
        return self.segmenter.view


@dataclass(frozen=True)
class Lesson:
    photos: list[Photo]
    questions: list[Question]
    view: View
    method: str = "texture"
    earlier: Earlier | None = None
    metres_per_px: float | None = None  # in the first photo that has labels

    def frames(self) -> list[LabelledFrame]:
        """The earlier model's and then the photos, with the user's own labels or none.

        New paint on the same picture replaces the old labels.
        """
        earlier, new = list(self.earlier.frames if self.earlier else ()), []
        for photo in self.photos:
            is_same = [np.array_equal(old.image, photo.painted.image) for old in earlier]
            if any(is_same):
                old = earlier.pop(is_same.index(True))
                if not photo.painted.labelled_share:
                    photo = replace(photo, painted=replace(photo.painted, mask=old.mask))
            new.append(photo.labelled(self.questions))
        return earlier + new

    def places(self, frames: list[LabelledFrame]) -> range:
        """Where the photos are in `frames`."""
        return range(len(frames) - len(self.photos), len(frames))

    @property
    def answers(self) -> list[str]:
        """Those that name a class."""
        keys = {photo.key for photo in self.photos}
        return [q.answer for q in self.questions if q.answer in LABEL_OF and q.image_key in keys]

    @property
    def painted(self) -> list[LabelledFrame]:
        return [photo.painted for photo in self.photos if photo.painted.labelled_share]

    @property
    def is_labelled(self) -> bool:
        return bool(self.answers or self.painted or self.earlier)

    @property
    def has_gaps(self) -> bool:
        """Whether there is anything for the teacher to label."""
        if self.method != "texture" and self.painted and not self.answers:
            return False  # a published method learns from paint as its paper does
        return any(frame.labelled_share < _WHOLLY_LABELLED for frame in self.frames())

    @property
    def width_m(self) -> float | None:
        first = max(self.photos, key=lambda photo: photo.painted.labelled_share > 0)
        new_m = None if self.metres_per_px is None else self.metres_per_px * first.size[0]
        if not (self.earlier and (old_m := self.earlier.width_m)):
            return new_m
        if new_m is not None and not math.isclose(old_m, new_m, rel_tol=0.25):
            raise InputError(
                f"the new frames span {new_m:.3g} m and those in {self.earlier.path} {old_m:.3g} "
                "m; take them from the same distance, or teach a new model"
            )
        return old_m
