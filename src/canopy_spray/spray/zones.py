"""The field's boundary and its no-spray zones."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from shapely.errors import ShapelyError
from shapely.geometry import box, mapping, shape
from shapely.ops import unary_union
from shapely.validation import explain_validity

from canopy_spray.arrays import Array
from canopy_spray.errors import InputError
from canopy_spray.geodesy import LocalFrame
from canopy_spray.spray.settings import ZoneSettings

MAX_FILE_BYTES = 20_000_000
_MAX_SPAN_M = 100_000
_PIXEL_M = 0.125
_WINDOW_PX = 512
_REDRAW_AFTER_M = 6.0


class Zones:
    """Distances to the nearest forbidden ground, from a picture of the vehicle's surroundings."""

    def __init__(self, settings: ZoneSettings) -> None:
        fields = list(read_shapes(settings.boundary, 0)) if settings.boundary else []
        zones = (
            list(read_shapes(settings.no_spray, settings.no_spray_buffer_m))
            if settings.no_spray
            else []
        )
        if any(not field.area for field, _ in fields):
            raise InputError(
                f"{settings.boundary} has a point or line; draw the field as a polygon"
            )
        longitude_deg, latitude_deg = (fields + zones)[0][0].centroid.coords[0]
        self.frame = LocalFrame(latitude_deg, longitude_deg)
        # A rounded buffer is drawn with chords, which cut up to 0.12% inside the true arc.
        self._forbidden = unary_union(
            [self._in_metres(zone).buffer(1.002 * buffer_m + 0.001) for zone, buffer_m in zones]
        )
        field = unary_union([self._in_metres(field) for field, _ in fields])
        self._field = field.buffer(-1.002 * settings.boundary_buffer_m) if fields else None
        if self._field is not None and self._field.difference(self._forbidden).is_empty:
            raise InputError("the buffers leave nothing of the field; check the zones and buffers")
        self._centre_m = complex(np.inf, 0)
        self._picture = np.zeros((_WINDOW_PX, _WINDOW_PX), np.uint8)
        self._clearance_m: Array = np.zeros((_WINDOW_PX, _WINDOW_PX), np.float32)

    def _in_metres(self, geometry: Any) -> Any:
        # By hand: Humble's Shapely and today's have no transform function in common.
        def project(place: Any) -> Any:
            if isinstance(place[0], float):
                return self.frame.to_metres(place[1], place[0])
            return [project(part) for part in place]

        if hasattr(geometry, "geoms"):
            return unary_union([self._in_metres(part) for part in geometry.geoms])
        places_m = project(mapping(geometry)["coordinates"])
        if not np.abs(np.vstack(places_m)).max() < _MAX_SPAN_M:
            raise InputError(
                f"the zones are over {_MAX_SPAN_M // 1000} km apart; keep those of one farm, and "
                "check that longitude comes before latitude"
            )
        return shape({"type": geometry.geom_type, "coordinates": places_m})

    def is_near(self, place_m: complex) -> bool:
        """Whether these zones can be for a vehicle here, and are not swapped or another farm's."""
        return abs(place_m) < _MAX_SPAN_M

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


def read_shapes(path: Path, buffer_m: float) -> Iterator[tuple[Any, float]]:
    """Each shape in degrees, with its buffer."""
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is over {MAX_FILE_BYTES // 10**6} MB; keep this farm's shapes")
    try:
        document = json.loads(path.read_bytes())
        features = document.get("features", [document])
        shapes = [shape(feature.get("geometry", feature)) for feature in features]
        buffers = [_own_buffer(feature.get("properties") or {}) for feature in features]
    except (ValueError, TypeError, KeyError, AttributeError, IndexError, ShapelyError) as error:
        raise InputError(f"{path} is not usable GeoJSON ({error}); export it again") from error
    if not shapes or any(geometry.is_empty for geometry in shapes):
        raise InputError(f"{path} is empty or has an empty shape; draw it again")
    for geometry, own_m in zip(shapes, buffers, strict=True):
        if not np.all(np.abs(geometry.bounds) <= [180, 90, 180, 90]):
            raise InputError(f"{path} is not in longitude and latitude; export it as EPSG:4326")
        if not geometry.is_valid:
            raise InputError(f"{path} has a broken shape ({explain_validity(geometry)}); redraw it")
        yield geometry, buffer_m if own_m is None else own_m


def _own_buffer(properties: dict[str, Any]) -> float | None:
    value = {key.strip().lower(): value for key, value in properties.items()}.get("buffer_m")
    if value in (None, ""):
        return None
    if not 0 <= float(value) <= 500:
        raise ValueError(f"buffer_m is {value}, not 0 to 500")
    return float(value)
