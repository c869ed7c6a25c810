"""What every method asks of a frame beside its mask: whether the lens shows the scene."""

from collections.abc import Sequence
from dataclasses import dataclass

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.segmentation.base import Findings, LabelledFrame, View
from canopy_spray.segmentation.fouling import DetailLimits
from canopy_spray.segmentation.scenery import Scenery
from canopy_spray.segmentation.tiles import Tiles

INSPECTOR_ARRAYS = ("least_detail", "least_grey_detail", "canopy_share", "is_background")


@dataclass(frozen=True, eq=False)
class Inspector:
    view: View
    limits: DetailLimits
    scenery: Scenery

    @classmethod
    def teach(cls, frames: Sequence[LabelledFrame], view: View) -> "Inspector":
        """With no frames, one that suits any camera."""
        frames = [frame for frame in frames if frame.shows_background]
        tiles = [Tiles.of(frame.image, view == "side") for frame in frames]
        scenery = Scenery.teach(tiles, [frame.mask for frame in frames])
        return cls(view, DetailLimits.teach(tiles, view), scenery)

    def inspect(self, bgr: Image, probability: Mask) -> Findings:
        tiles = Tiles.of(bgr, self.view == "side")
        clarity = self.limits.clarity(tiles)
        canopy = tiles.fit(probability) > 127
        fouled = self.limits.fouled(tiles, clarity)
        things = self.scenery.things(tiles, fouled) if self.view == "aerial" else None
        return Findings(tiles, clarity, fouled, canopy, things, self.scenery.canopy_share)

    def arrays(self) -> dict[str, Array]:
        return self.limits.arrays() | self.scenery.arrays()

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], view: View) -> "Inspector":
        return cls(view, DetailLimits.from_arrays(arrays), Scenery.from_arrays(arrays))


def frame_doubt(findings: Findings, spoilt: str, unfamiliar: bool = False) -> str:
    """The one doubt that says most. `spoilt` is that of the frame's quality."""
    if spoilt:
        return spoilt
    if unfamiliar and not findings.tiles.is_mostly(findings.fouled):
        return "unfamiliar"
    return "fouled" if findings.fouled.any() else ""
