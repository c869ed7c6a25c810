"""SRLCM and ensemble OCC-K: canopy by colour clusters, with no labels.

After "Image Segmentation of UAV Fruit Tree Canopy in a Natural Illumination Environment".
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from canopy_spray.arrays import Array, Image, Mask
from canopy_spray.errors import InputError, suggest
from canopy_spray.segmentation import occk_rule as rule
from canopy_spray.segmentation.base import VIEWS, Segmenter, Sight, View
from canopy_spray.segmentation.occk_channels import PAPER_CHOICE, load_choice
from canopy_spray.segmentation.occk_table import ClusterTable
from canopy_spray.segmentation.trust import Trust
from canopy_spray.segmentation.working_size import with_area

WORKING_PIXELS = 480 * 270
SAMPLE_PIXELS = 3000
HOLE_PX = 9  # gaps between leaves, and specks of weed, up to about half of this are smoothed away
REFIT_LEVELS = 8.0  # how far the colours may drift from those of the last fit
NEW_SCENE_LEVELS = 8.0  # a greater jump from one frame to the next is another scene
SCORE_HYSTERESIS = 0.25
_SPOTS = np.random.default_rng(0).random((2, SAMPLE_PIXELS))
_RANKS = np.linspace(0, SAMPLE_PIXELS - 1, 21).astype(int)[1::2]


def sample(plane: Array) -> Array:
    """The values at the same scattered spots of every frame, whatever its size."""
    rows, columns = (_SPOTS * np.array(plane.shape[:2])[:, None]).astype(np.intp)
    return np.asarray(plane[rows, columns])


def foliage(canopy: Mask, rough: Array) -> Mask:
    """Belief from the canopy clusters' pixels: small holes filled, smooth surfaces left out."""
    texture = cv2.resize(rule.leaf_texture(rough), canopy.shape[::-1])
    return cv2.blur(cv2.min(canopy, texture), (HOLE_PX, HOLE_PX))


@dataclass(frozen=True)
class _Palette:
    """A frame's colours in a few numbers, to tell how much the light or the scene has changed."""

    deciles: Array
    leafy_share: float

    @classmethod
    def of(cls, pixels: Array) -> "_Palette":
        levels = np.sort(cv2.cvtColor(pixels[None], cv2.COLOR_BGR2YCrCb)[0].T, kind="stable")
        # Chroma spans a few times fewer levels than brightness.
        deciles = levels[:, _RANKS] * np.array([[1], [4], [4]])
        return cls(deciles, float(rule.leafiness(pixels).mean()))

    def levels_from(self, other: "_Palette") -> float:
        return float(np.abs(self.deciles - other.deciles).mean())

    def has_more_foliage_than(self, other: "_Palette") -> bool:
        """The first tree after bare ground hardly moves a decile, yet it needs a cluster."""
        return self.leafy_share > 2 * other.leafy_share + 0.002


@dataclass
class _Scene:
    table: ClusterTable
    fitted_on: _Palette
    last_seen: _Palette
    is_canopy: "Array | None" = None


class OccK(Segmenter):
    """Call it on a BGR image for a mask. Use one object a camera: it follows a stream's light.

    A frame unlike the one before is fitted afresh, so unrelated photos can share an object.
    `channels` is a file from `canopy-spray channels`; without one the paper's choice is used.
    """

    context_px = 2 * HOLE_PX

    def __init__(self, view: View, channels: Path | str | None = None):
        if view not in VIEWS:
            raise InputError(f"unknown view {view}; {suggest(str(view), VIEWS)}")
        self.view = view
        self._choice = load_choice(Path(channels)) if channels else PAPER_CHOICE
        self._trust = Trust()
        self._scene: _Scene | None = None
        # OpenCV builds its Lab tables on first use. A live camera should not wait for that.
        ClusterTable((255 * _SPOTS).astype(np.uint8).reshape(-1, 3), self._choice)

    def look(self, bgr: Image, metres_per_px: float | None = None) -> Sight:
        frame = with_area(bgr, WORKING_PIXELS)
        pixels = sample(frame)
        scene = self._scene = self._follow(pixels)
        labels, rough = scene.table.label(frame), rule.roughness(frame)
        scores = rule.canopy_scores(
            pixels, sample(rough), sample(labels), self._choice.clusters, self.view
        )
        if scene.is_canopy is not None:
            scores += np.where(scene.is_canopy, SCORE_HYSTERESIS, -SCORE_HYSTERESIS)
        scene.is_canopy = scores > rule.CANOPY_SCORE
        levels = np.zeros(256, np.uint8)
        levels[np.flatnonzero(scene.is_canopy)] = 255
        return Sight(foliage(cv2.LUT(labels, levels), rough), self._trust.doubt(frame))

    def _follow(self, pixels: Array) -> _Scene:
        """Keep the last fit, move it with the light, or start afresh."""
        palette, scene = _Palette.of(pixels), self._scene
        if (
            scene is None
            or palette.levels_from(scene.last_seen) > NEW_SCENE_LEVELS
            or palette.has_more_foliage_than(scene.fitted_on)
        ):
            return _Scene(ClusterTable(pixels, self._choice), palette, palette)
        if palette.levels_from(scene.fitted_on) > REFIT_LEVELS:
            scene.table, scene.fitted_on = ClusterTable(pixels, self._choice, scene.table), palette
        scene.last_seen = palette
        return scene
