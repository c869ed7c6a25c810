"""Where a grower allows spraying: a boundary, less any no-spray zones and their buffers."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from shapely.errors import ShapelyError
from shapely.geometry import mapping, shape
from shapely.ops import unary_union
from shapely.validation import explain_validity

from canopy_spray.base.errors import InputError, check_size
from canopy_spray.geometry.geodesy import LocalFrame

MAX_FILE_BYTES = 20_000_000
MAX_DISTANCE_M = 100_000
CHORD_ALLOWANCE = 1.002  # a rounded buffer is drawn with chords, up to 0.12% inside the true arc


class Zones:
    """Read at once, so that a bad file is refused before any work. Shapes are Shapely's."""

    def __init__(
        self, boundary: Path | None = None, no_spray: Path | None = None, buffer_m: float = 0.0
    ) -> None:
        self._boundary, self._no_spray = boundary, no_spray
        self._fields = list(_read_shapes(boundary, 0)) if boundary else []
        self._zones = list(_read_shapes(no_spray, buffer_m)) if no_spray else []
        if any(not field.area for field, _ in self._fields):
            raise InputError(f"{boundary} has a point or line; draw the field as a polygon")

    @property
    def is_set(self) -> bool:
        return bool(self._fields or self._zones)

    def own_frame(self) -> LocalFrame:
        longitude_deg, latitude_deg = (self._fields + self._zones)[0][0].centroid.coords[0]
        return LocalFrame(latitude_deg, longitude_deg)

    def field_m(self, frame: LocalFrame) -> Any:
        """None without a boundary."""
        fields = [_in_metres(field, frame, self._boundary) for field, _ in self._fields]
        return unary_union(fields) if fields else None

    def forbidden_m(self, frame: LocalFrame) -> Any:
        return unary_union(
            [
                _in_metres(zone, frame, self._no_spray).buffer(CHORD_ALLOWANCE * buffer_m + 0.001)
                for zone, buffer_m in self._zones
            ]
        )


def in_degrees(shape_m: Any, frame: LocalFrame) -> Any:
    return _mapped(shape_m, lambda x, y: frame.to_degrees(complex(x, y))[::-1])


def _in_metres(shape_deg: Any, frame: LocalFrame, path: Path | None) -> Any:
    def project(longitude_deg: float, latitude_deg: float) -> tuple[float, float]:
        place_m = frame.to_metres(latitude_deg, longitude_deg)
        if not abs(place_m) < MAX_DISTANCE_M:
            raise InputError(
                f"{path} has a shape that is far from the rest of the work, by over "
                f"{MAX_DISTANCE_M // 1000} km; keep one farm's, with longitude before latitude"
            )
        return place_m.real, place_m.imag

    return _mapped(shape_deg, project)


def _mapped(geometry: Any, move: Callable[[float, float], tuple[float, float]]) -> Any:
    # By hand: Humble's Shapely and today's have no transform function in common.
    def moved(place: Any) -> Any:
        return move(*place[:2]) if isinstance(place[0], float) else [*map(moved, place)]

    if hasattr(geometry, "geoms"):
        return unary_union([_mapped(part, move) for part in geometry.geoms])
    return shape(
        {"type": geometry.geom_type, "coordinates": moved(mapping(geometry)["coordinates"])}
    )


def _read_shapes(path: Path, buffer_m: float) -> Iterator[tuple[Any, float]]:
    """Each shape in degrees, with its buffer."""
    check_size(path, MAX_FILE_BYTES, "keep this farm's shapes")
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
