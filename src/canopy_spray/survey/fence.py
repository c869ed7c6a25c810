"""Where a grower allows spraying: the block's boundary, less any no-spray zones."""

from pathlib import Path
from typing import Any

import numpy as np
from rasterio.warp import transform_geom
from shapely.geometry import shape
from shapely.ops import unary_union

from canopy_spray.errors import InputError
from canopy_spray.geodesy import LocalFrame
from canopy_spray.spray.zones import read_shapes

_NEAR_M = 100_000


class Fence:
    """Read before the flight is mapped, so that a bad file is refused at once."""

    def __init__(
        self, boundary: Path | None = None, no_spray: Path | None = None, buffer_m: float = 0.0
    ) -> None:
        self._boundary, self._no_spray = boundary, no_spray
        self._fields = [field for field, _ in read_shapes(boundary, 0)] if boundary else []
        self._zones = list(read_shapes(no_spray, buffer_m)) if no_spray else []
        if any(not field.area for field in self._fields):
            raise InputError(f"{boundary} has a point or line; draw the block as a polygon")

    @property
    def is_set(self) -> bool:
        return bool(self._fields or self._zones)

    def field_m(self, local: LocalFrame) -> Any:
        """A shapely shape, or None without a boundary."""
        fields = [_in_metres(field, local, self._boundary) for field in self._fields]
        return unary_union(fields) if fields else None

    def without_zones(self, shape_m: Any, local: LocalFrame) -> Any:
        for zone, buffer_m in self._zones:
            # A rounded buffer is drawn with chords, which cut a little inside the true arc.
            forbidden = _in_metres(zone, local, self._no_spray).buffer(1.002 * buffer_m + 0.001)
            shape_m = shape_m.difference(forbidden)
        if shape_m.is_empty:
            raise InputError("the no-spray zones leave nothing of the block; check their buffers")
        return shape_m


def _in_metres(shape_deg: Any, local: LocalFrame, path: Path | None) -> Any:
    west, south, east, north = shape_deg.bounds
    if not (np.abs(local.to_metres([south, north], [west, east])) < _NEAR_M).all():
        raise InputError(f"{path} is far from this flight; GeoJSON puts longitude before latitude")
    return shape(transform_geom("EPSG:4326", local.projection.crs.to_wkt(), shape_deg))


def in_degrees(shape_m: Any, local: LocalFrame) -> Any:
    return shape(transform_geom(local.projection.crs.to_wkt(), "EPSG:4326", shape_m))
