"""Where the canopy plane's points have gone in the picture since an earlier frame."""

import math

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.canopy.projection import Plane
from canopy_spray.geometry.camera import PlacedCamera

_BACK = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_SPOTS = np.array([[0.3, 0.7], [0.5, 0.5], [1, 1]])
_NEARNESSES = (0.0, 0.5, 2.0, 3.0)  # the plane's distance over a thing's own


class PictureMotion:
    """On a grid of tiles, which is coarse enough to do without the lens's distortion.

    `metres` is the camera's level travel, and `pictures` the scene's shift in picture sizes.
    """

    def __init__(
        self, before: PlacedCamera, now: PlacedCamera, plane: Plane, shape: tuple[int, ...]
    ) -> None:
        self._now, self._plane, self._shape = now, plane, shape
        step_m = now.position_m - before.position_m
        self._turn = before.axes.T @ now.axes
        slide = np.outer(step_m, plane.normal) / plane.distance_m(now.position_m)
        self._parallax = -before.axes.T @ slide @ now.axes
        self._back = self._homography(shape)
        self.metres = math.hypot(*step_m[:2])
        # Off the middle, so that climbing and turning on the spot count too.
        spots = _SPOTS * [[shape[1]], [shape[0]], [1]]
        origins = self._back @ spots
        shifts = np.hypot(*(origins[:2] / np.maximum(origins[2], 1e-6) - spots[:2]))
        self.pictures = float(shifts.mean()) / math.sqrt(shape[0] * shape[1])

    def carried(self, earlier: Array, new: float = 0.0) -> Array:
        """A picture of the earlier frame as it would lie now. What has come into view is `new`."""
        shape = earlier.shape[:2]
        back = self._back if shape == self._shape else self._homography(shape)
        return cv2.warpPerspective(earlier, back, shape[::-1], flags=_BACK, borderValue=(new,) * 3)

    def least_carried(self, earlier: Array) -> Array:
        """The least that each tile would hold now, at whatever distance the scene is."""
        least, size = self.carried(earlier), self._shape[::-1]
        for nearness in _NEARNESSES:
            back = self._homography(self._shape, nearness)
            other = cv2.warpPerspective(earlier, back, size, None, _BACK, cv2.BORDER_REPLICATE)
            least = np.minimum(least, other)
        return least

    def rise(self) -> Array:
        """For each tile, how far its ray climbs for each metre that it nears the plane."""
        to_world = self._now.axes @ np.linalg.inv(self._lens(self._shape))
        rows, columns = np.ogrid[: self._shape[0], : self._shape[1]]
        up, toward = (
            a * columns + c + b * rows for a, b, c in (to_world[2], -self._plane.normal @ to_world)
        )
        return np.asarray(up / np.maximum(toward, 1e-3))

    def heights_m(self) -> Array:
        """For each tile, the height at which its ray meets the plane."""
        position_m = self._now.position_m
        return np.asarray(position_m[2] + self._plane.distance_m(position_m) * self.rise())

    def _homography(self, shape: tuple[int, ...], nearness: float = 1.0) -> Array:
        lens = self._lens(shape)
        return np.asarray(lens @ (self._turn + nearness * self._parallax) @ np.linalg.inv(lens))

    def _lens(self, shape: tuple[int, ...]) -> Array:
        camera = self._now.camera
        x, y = shape[1] / camera.width, shape[0] / camera.height
        return np.asarray([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]] @ camera.matrix)
