"""How far a place is from ground that may not be sprayed."""

import cv2
import numpy as np
from shapely.geometry import box

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.geometry.zones import CHORD_ALLOWANCE, MAX_DISTANCE_M, NOTHING_LEFT, Zones
from canopy_spray.spray.settings import ZoneSettings

_PIXEL_M = 0.125
_WINDOW_PX = 512
_REDRAW_AFTER_M = 6.0


class ClearanceMap:
    """Distances to the nearest forbidden ground, from a picture of the vehicle's surroundings."""

    def __init__(self, settings: ZoneSettings) -> None:
        zones = Zones(settings.boundary, settings.no_spray, settings.no_spray_buffer_m)
        self.frame = zones.own_frame()
        self._forbidden, self._field = zones.forbidden_m(self.frame), zones.field_m(self.frame)
        if self._field is not None:
            self._field = self._field.buffer(-CHORD_ALLOWANCE * settings.boundary_buffer_m)
        if self._field is not None and self._field.difference(self._forbidden).is_empty:
            raise InputError(NOTHING_LEFT)
        self._centre_m = complex(np.inf, 0)
        self._picture = np.zeros((_WINDOW_PX, _WINDOW_PX), np.uint8)
        self._clearance_m: Array = np.zeros((_WINDOW_PX, _WINDOW_PX), np.float32)

    def is_near(self, place_m: complex) -> bool:
        """Whether these zones can be for a vehicle here, and are not swapped or another farm's."""
        return abs(place_m) < MAX_DISTANCE_M

    def clearance_m(self, points_m: Array) -> Array:
        """At most the true distance, for points within about 25 m of each other."""
        if not abs(points_m.flat[0] - self._centre_m) < _REDRAW_AFTER_M:
            self._draw(complex(points_m.flat[0]))
        pixels = (points_m - self._centre_m) / _PIXEL_M + _WINDOW_PX / 2 * (1 + 1j)
        rows, columns = (
            np.minimum(np.maximum(axis + 0.5, 0), _WINDOW_PX - 1).astype(int)
            for axis in (pixels.imag, pixels.real)
        )
        # Less what rounding to pixels can hide, of the zone's edge and of the point.
        return np.asarray(self._clearance_m[rows, columns] - 1.5 * _PIXEL_M)

    def _draw(self, centre_m: complex) -> None:
        self._centre_m = centre_m
        half_m = _WINDOW_PX / 2 * _PIXEL_M
        corner_m = np.array([centre_m.real, centre_m.imag]) - half_m
        allowed = box(*corner_m, *(corner_m + 2 * half_m - _PIXEL_M))
        if self._field is not None:
            allowed = allowed.intersection(self._field)
        allowed = allowed.difference(self._forbidden)
        rings = [
            np.round((np.array(ring.coords) - corner_m) / _PIXEL_M * 16).astype(np.int32)
            for part in getattr(allowed, "geoms", [allowed])
            if part.area
            for ring in (part.exterior, *part.interiors)
        ]
        picture = np.zeros((_WINDOW_PX, _WINDOW_PX), np.uint8)
        if rings:
            cv2.fillPoly(picture, rings, (1,), shift=4)
            cv2.polylines(picture, rings, True, (0,), shift=4)
        if not np.array_equal(picture, self._picture):  # as it is, out in the field
            self._picture = picture
            distance_px = cv2.distanceTransform(picture, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
            self._clearance_m = _PIXEL_M * distance_px
