"""SRLCM and ensemble OCC-K: canopy by colour clusters, with no labels.

After "Image Segmentation of UAV Fruit Tree Canopy in a Natural Illumination Environment".
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.base.errors import InputError, suggest
from canopy_spray.base.resizing import with_area
from canopy_spray.segmentation.base import VIEWS, Segmentation, Segmenter, View
from canopy_spray.segmentation.inspection import Inspector, frame_doubt
from canopy_spray.segmentation.occk import rule
from canopy_spray.segmentation.occk.channels import PAPER_CHOICE, load_choice
from canopy_spray.segmentation.occk.table import ClusterTable
from canopy_spray.segmentation.quality import QualityLimits

WORKING_PIXELS = 480 * 270
SAMPLE_PIXELS = 3000
HOLE_PX = 9  # gaps between leaves, and specks of weed, up to about half of this are smoothed away
REFIT_LEVELS = 8.0  # how far the colours may drift from those of the last fit
NEW_SCENE_LEVELS = 8.0  # a greater jump from one frame to the next is another scene
MAX_FLIPPED_SHARE = 0.04
MIN_BORNE_OUT_SHARE = 0.7
SCORE_HYSTERESIS = 0.35
_SPOTS = np.random.default_rng(0).random((2, SAMPLE_PIXELS))
_RANKS = np.linspace(0, SAMPLE_PIXELS - 1, 21).astype(int)[1::2]


def sample(plane: Array) -> Array:
    """The values at the same scattered spots of every frame, whatever its size."""
    rows, columns = (_SPOTS * np.array(plane.shape[:2])[:, None]).astype(np.intp)
    return np.asarray(plane[rows, columns])


def foliage(canopy: Mask, rough: Array) -> Mask:
    """Probability from the canopy clusters: small holes filled, smooth surfaces left out."""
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


@dataclass(frozen=True)
class _Fit:
    table: ClusterTable
    palette: _Palette  # of the frame that it was fitted on
    is_canopy: Array  # for each cluster

    def picks(self, pixels: Array) -> Array:
        return np.asarray(self.is_canopy[self.table.label(pixels[None])[0]])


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
        self._quality, self._inspector = QualityLimits(), Inspector.teach([], view)
        self._fit: _Fit | None = None
        # OpenCV builds its Lab tables on first use. A live camera should not wait for that.
        noise = np.resize(255 * _SPOTS, (SAMPLE_PIXELS, 3)).astype(np.uint8)
        ClusterTable(noise, self._choice)
        self._previous = self._refitted_on = _Palette.of(noise)

    def segment(self, bgr: Image, metres_per_px: float | None = None) -> Segmentation:
        frame = with_area(bgr, WORKING_PIXELS)
        rough = rule.roughness(frame)
        fit = self._fit = self._follow(sample(frame), sample(rough))
        levels = np.zeros(256, np.uint8)
        levels[np.flatnonzero(fit.is_canopy)] = 255
        probability = foliage(cv2.LUT(fit.table.label(frame), levels), rough)
        findings = self._inspector.inspect(frame, probability)
        return Segmentation(
            probability, frame_doubt(findings, self._quality.doubt(frame)), findings
        )

    def _follow(self, pixels: Array, rough: Array) -> _Fit:
        """Keep the last fit, move it with the light, or start afresh."""

        def judged(table: ClusterTable, fitted_on: _Palette, last: _Fit | None = None) -> _Fit:
            labels = table.label(pixels[None])[0]
            scores = rule.canopy_scores(pixels, rough, labels, self._choice.clusters, self.view)
            if last:
                scores += np.where(last.is_canopy, SCORE_HYSTERESIS, -SCORE_HYSTERESIS)
            return _Fit(table, fitted_on, scores > rule.CANOPY_SCORE)

        palette, last = _Palette.of(pixels), self._fit
        previous, self._previous = self._previous, palette
        if (
            last is None
            or palette.levels_from(previous) > NEW_SCENE_LEVELS
            or palette.has_more_foliage_than(last.palette)
        ):
            self._refitted_on = palette
            return judged(ClusterTable(pixels, self._choice), palette)
        kept = judged(last.table, last.palette, last)
        if palette.levels_from(self._refitted_on) <= REFIT_LEVELS:
            return kept
        self._refitted_on = palette
        moved = judged(ClusterTable(pixels, self._choice, last.table), palette, kept)
        # K-means can jump to another grouping of much the same colours, and flip a whole region.
        # Take such a refit only if the pixels that it changes bear it out.
        picked = moved.picks(pixels)
        changed = picked != kept.picks(pixels)
        if changed.mean() <= MAX_FLIPPED_SHARE:
            return moved
        borne_out = (rule.leafiness(pixels[changed]) > 0.5) == picked[changed]
        return moved if borne_out.mean() > MIN_BORNE_OUT_SHARE else kept
