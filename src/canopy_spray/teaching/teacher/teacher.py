"""The teacher of one set of frames: what it would ask about them, and what it makes of them."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.segmentation.base import LabelledFrame, View
from canopy_spray.teaching.teacher.choosing import Chooser
from canopy_spray.teaching.teacher.features import Features
from canopy_spray.teaching.teacher.probe import Probe
from canopy_spray.teaching.teacher.tokens import frame_tokens

MAX_FRAMES = 40


@dataclass(frozen=True)
class Spot:
    """A patch of a frame. Its centre and radius are in parts of the frame's width and height."""

    frame: int
    x: float
    y: float
    radius: float = 0.0


class Opinion:
    """What the teacher makes of each frame that it sees, by the frame's place."""

    def __init__(self, features: Features, seen: list[int], probe: Probe, view: View) -> None:
        self.log_odds = dict(zip(seen, probe.log_odds(view), strict=True))
        self._tokens = dict(zip(seen, features.by_frame(features.tokens), strict=True))
        self._labelled = features.tokens[probe.labelled]

    def likeness(self, place: int) -> Array:
        """For each patch, its cosine with the labelled patch that is most like it."""
        tokens = self._tokens[place]
        cosines = tokens.reshape(-1, tokens.shape[2]) @ self._labelled.T
        return np.asarray(cosines.max(axis=1).reshape(tokens.shape[:2]))


class Teacher:
    """Frames are named by their place in `frames`. Of very many, it sees only some.

    `weights` is their folder, True for the usual place, or False if the user wants no teacher.
    """

    def __init__(
        self,
        frames: Sequence[LabelledFrame],
        weights: Path | bool = True,
        cache: Path | None = None,
        keep: bool = False,
    ) -> None:
        by_labels = np.argsort([frame.labelled_share for frame in frames], kind="stable")
        spread = np.linspace(0, len(frames) - 1, min(len(frames), MAX_FRAMES)).round().astype(int)
        self.seen: list[int] = sorted(by_labels[spread].tolist())
        images = [frames[index].image for index in self.seen]
        self.features = Features(images, frame_tokens(images, weights, cache, keep))

    def probe(self, frames: Sequence[LabelledFrame]) -> Probe:
        return Probe(self.features, [frames[index].mask for index in self.seen])

    def opinion(self, frames: Sequence[LabelledFrame], view: View) -> Opinion | None:
        """None until both classes have labels."""
        probe = self.probe(frames)
        return Opinion(self.features, self.seen, probe, view) if probe.has_both_classes else None

    def patches_of(self, frames: Sequence[int]) -> Array:
        """For each patch, whether it lies in one of these frames."""
        return np.isin(self.seen, frames).repeat(np.diff(self.features.starts))

    def ask(self, probe: Probe, frames: Sequence[int], asked: list[Spot], count: int) -> list[Spot]:
        """About these frames."""
        patches = [self._patch_at(spot) for spot in asked if spot.frame in self.seen]
        chosen = self._chooser.choose(probe, self.patches_of(frames), patches, count)
        return [self._spot_of(patch) for patch in chosen]

    @cached_property
    def _chooser(self) -> Chooser:
        return Chooser(self.features.patches)

    def _patch_at(self, spot: Spot) -> int:
        place = self.seen.index(spot.frame)
        rows, columns = self.features.grids[place]
        return self.features.starts[place] + int(spot.y * rows) * columns + int(spot.x * columns)

    def _spot_of(self, patch: int) -> Spot:
        place = bisect_right(self.features.starts, patch) - 1
        rows, columns = self.features.grids[place]
        row, column = divmod(patch - self.features.starts[place], columns)
        return Spot(self.seen[place], (column + 0.5) / columns, (row + 0.5) / rows, 0.5 / columns)
