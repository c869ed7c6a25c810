"""Whether a frame is like those that a model was taught on.

Each patch of the frame is matched with the most similar taught patch, mostly by the statistics
of its detail. Those tell one orchard from another, where colour changes with the weather.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.segmentation.base import View
from canopy_spray.segmentation.texture.augmentation import relit, softened
from canopy_spray.segmentation.texture.planes import (
    COLOUR,
    CONTRAST,
    ENERGY,
    ENERGY_OFFSET,
    LIGHT,
    ROW,
    frame_planes,
)

_PATCH_PX = 16  # of the planes
_DESCRIPTION_SIZE = 16
_MOST_PATCHES = 2048
_COPIES = 24
# A drone sees far more kinds of ground than two frames hold.
_USUAL_LIMIT = {"side": 0.175, "aerial": 0.28}
_BEYOND_TAUGHT = 1.2
_BARE_SHARE = 0.02
_PLAIN_LIGHT = 0.4  # patches' brightness varies by about 30%


@dataclass(frozen=True, eq=False)
class Familiarity:
    patches: Array
    limit: float

    @classmethod
    def teach(cls, images: Sequence[Image], view: View, rng: np.random.Generator) -> "Familiarity":
        """From frames at their working size."""

        def varied(image: Image, soft: bool) -> Array:
            image = np.roll(image, rng.integers(2 * _PATCH_PX), axis=1)[:, :: rng.choice((-1, 1))]
            image = np.rot90(image, int(rng.integers(4)) if view == "aerial" else 0)
            image = relit(np.ascontiguousarray(image), rng)
            return _describe(frame_planes(softened(image, rng) if soft else image, view))

        copies = max(2, _COPIES // len(images))
        patches = np.concatenate(
            [varied(image, copy % 2 == 1) for image in images for copy in range(copies)]
        )
        taught = cls(rng.permutation(patches)[:_MOST_PATCHES], _USUAL_LIMIT[view])
        # The patches kept may be too few to speak for many different frames.
        furthest = max(taught.distance(frame_planes(image, view)) for image in images)
        return cls(taught.patches, max(taught.limit, _BEYOND_TAUGHT * furthest))

    def distance(self, planes: Array) -> float:
        """How far the frame's median patch is from every taught one."""
        patches = _describe(planes)
        squares = (-2 * patches) @ self.patches.T
        squares += np.einsum("ij,ij->i", self.patches, self.patches)
        nearest = np.sort(squares.min(axis=1) + np.einsum("ij,ij->i", patches, patches))
        return math.sqrt(max(0.0, nearest[len(nearest) // 2]))

    def unfamiliar(self, planes: Array, probability: Mask, view: View) -> bool:
        return not _bare_ground(planes, probability, view) and self.distance(planes) > self.limit

    def arrays(self) -> dict[str, Array]:
        return {"patches": self.patches, "patch_limit": np.array(self.limit)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> "Familiarity":
        patches = arrays["patches"].astype(np.float32).reshape(-1, _DESCRIPTION_SIZE)
        return cls(patches, float(arrays["patch_limit"]))


def _bare_ground(planes: Array, probability: Mask, view: View) -> bool:
    """Ground of any kind is a good frame, taught or not.

    From the side it must also look plain: a row in which the model finds nothing is no ground.
    """
    if np.count_nonzero(probability > 127) >= _BARE_SHARE * probability.size:
        return False
    return view == "aerial" or bool(_patch_means(planes[LIGHT][None]).std() < _PLAIN_LIGHT)


def _describe(planes: Array) -> Array:
    """One row a patch: its detail by scale, how lopsided and sparse that is, colour and row."""
    means, contrast = _patch_means(planes), planes[CONTRAST]
    size = np.abs(contrast)
    amount = np.vstack([means[ENERGY] + ENERGY_OFFSET, _patch_means(size)])
    finest = planes[ENERGY][:1] + ENERGY_OFFSET
    power = np.vstack([_patch_means(finest * finest), _patch_means(size * size)])
    detail = np.log(amount + 0.05)
    overall = detail.mean(axis=0)
    lopsided = _patch_means(contrast * size) / (power[1:] + 0.02)
    sparse = np.log((power + 0.01) / (amount[[0, -2, -1]] ** 2 + 0.01))
    weak = np.vstack([overall, means[LIGHT], means[COLOUR]])
    parts = [detail - overall, 0.8 * lopsided, 0.8 * sparse, 0.04 * weak, 0.25 * means[ROW]]
    grid = np.vstack(parts).T.reshape(planes.shape[1] // _PATCH_PX, -1, _DESCRIPTION_SIZE)
    # One patch holds too few leaves to be typical, so each takes in its neighbours.
    return cv2.blur(np.ascontiguousarray(grid), (3, 3)).reshape(-1, _DESCRIPTION_SIZE)


def _patch_means(planes: Array) -> Array:
    even = np.full(_PATCH_PX, 1 / _PATCH_PX, np.float32)
    bands = even @ planes.reshape(-1, _PATCH_PX, planes.shape[2])
    return np.asarray((bands.reshape(-1, _PATCH_PX) @ even).reshape(len(planes), -1))
