"""Endless varied practice pictures from a few labelled frames."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, LabelledFrame, View
from canopy_spray.segmentation.texture.planes import row_plane

_STRIP_WIDTH, _STRIP_HEIGHT = 128, 256
_CANOPY_CENTRED = 0.3
_OVERLAID = 0.5
_SOFTENED = 0.15
_SOFTEST_PX = 0.9
# Standard deviations; of a logarithm where the change is a factor.
_ZOOM = 0.2
_SIDE_ROLL_RAD = 0.07
_ROW_SHIFT = 0.08
_EXPOSURE = 0.3
_WHITE_BALANCE = 0.03
_SATURATION = 0.1
_GAMMA = 0.15


class Example(NamedTuple):
    image: Image  # in working pixels
    labels: Mask  # at half that size
    rows: Array  # the ROW plane, at half that size too


class Examples:
    """`sizes` are the frames' working widths and heights."""

    def __init__(
        self,
        frames: Sequence[LabelledFrame],
        sizes: Sequence[tuple[int, int]],
        view: View,
        rng: np.random.Generator,
    ) -> None:
        self._frames, self._sizes, self._view, self._rng = frames, sizes, view, rng
        self._spots: dict[int, list[tuple[int, Array]]] = {CANOPY: [], BACKGROUND: []}
        for label, spots in self._spots.items():
            for index, frame in enumerate(frames):
                if (pixels := np.flatnonzero(frame.mask == label)).size:
                    spots.append((index, rng.choice(pixels, 4096)))

    def draw(self) -> Example:
        """Two strips side by side, each in its own light."""
        strips = self._overlaid_strip(), self._overlaid_strip()
        return Example(*(np.hstack(parts) for parts in zip(*strips, strict=True)))

    def _overlaid_strip(self) -> Example:
        """Blots of one strip on another show true edges, which boxes and brush strokes lack."""
        strip = self._strip()
        if self._rng.random() < _OVERLAID:
            other = self._strip()
            noise = self._rng.standard_normal((4, 4), np.float32)
            blots = cv2.resize(noise, strip.labels.shape[::-1], interpolation=cv2.INTER_CUBIC) > 0.2
            if self._rng.random() < 0.6:
                blots &= other.labels == CANOPY
            for source, target in zip(other, strip, strict=True):
                where = cv2.resize(
                    blots.view(np.uint8), target.shape[1::-1], interpolation=cv2.INTER_NEAREST
                )
                cv2.copyTo(source, where, target)
        return strip

    def _strip(self) -> Example:
        rng = self._rng
        spots = self._spots[CANOPY if rng.random() < _CANOPY_CENTRED else BACKGROUND]
        index, pixels = spots[rng.integers(len(spots))]
        frame = self._frames[index]
        height, width = frame.mask.shape
        row, column = divmod(int(pixels[rng.integers(len(pixels))]), width)

        # From above, shadows turn when the drone does.
        angle = (
            rng.uniform(0, 2 * np.pi) if self._view == "aerial" else rng.normal(0, _SIDE_ROLL_RAD)
        )
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        scale = np.divide((width, height), self._sizes[index]) * rng.lognormal(0, _ZOOM)
        axes = scale[:, None] * turn * (rng.choice((-1, 1)), 1)
        size = np.array([_STRIP_WIDTH, _STRIP_HEIGHT])
        corner = (column, row) - axes @ (size * rng.uniform(0.2, 0.8, 2))

        image = _cut(frame.image, axes, corner, size, cv2.INTER_LINEAR)
        labels = _cut(
            frame.mask, 2 * axes, corner + axes @ (0.5, 0.5), size // 2, cv2.INTER_NEAREST
        )
        down = (
            corner[1] + axes[1, 0] * size[0] / 2 + 2 * axes[1, 1] * np.arange(len(labels))
        ) / height
        mirrored = 1 - abs(1 - abs(down))
        rows = row_plane(mirrored + rng.normal(0, _ROW_SHIFT), self._view)
        if rng.random() < _SOFTENED:
            image = softened(image, rng)
        return Example(relit(image, rng), labels, rows.repeat(labels.shape[1], axis=1))


def relit(image: Image, rng: np.random.Generator) -> Image:
    """With another exposure, white balance, saturation and contrast."""
    saturation = rng.lognormal(0, _SATURATION)
    gains = rng.lognormal(0, _EXPOSURE) * rng.lognormal(0, _WHITE_BALANCE, (3, 1))
    matrix = gains * (saturation * np.eye(3) + (1 - saturation) / 3)
    curve = 110 * (np.arange(256) / 110) ** rng.lognormal(0, _GAMMA)
    levels = np.minimum(curve + 0.5, 255).astype(np.uint8)
    return cv2.LUT(cv2.transform(image, matrix.astype(np.float32)), levels)


def softened(image: Image, rng: np.random.Generator) -> Image:
    """With the slight blur of a moving camera or a softer lens."""
    across, down = rng.uniform(0.2, _SOFTEST_PX, 2)
    return cv2.GaussianBlur(image, (5, 5), sigmaX=across, sigmaY=down)


def _cut(image: Array, axes: Array, corner: Array, size: Array, interpolation: int) -> Array:
    return cv2.warpAffine(
        image,
        np.column_stack([axes, corner]),
        size.tolist(),
        flags=interpolation | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REFLECT,
    )
