"""A GeoJSON file of zones, as GIS programs and web maps save it."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError
from shapely.errors import ShapelyError
from shapely.geometry import mapping, shape
from shapely.ops import unary_union
from shapely.validation import explain_validity

from canopy_spray.base.arrays import Array, as_xy
from canopy_spray.base.errors import InputError, check_size

MAX_FILE_BYTES = 20_000_000
MAX_BUFFER_M, MAX_RADIUS_M = 500, 5000
_BEYOND_AREA_DEG = 15  # a country may use one UTM zone from coast to coast
_METRES = "m|metres?|meters?"
_OTHER_UNITS = "km|cm|ft|feet|yd|mi|miles|px|units?|width|dist|distance|"
_EXPORT = "export it as EPSG:4326"

Move = Callable[[Array], Array]  # of points x + iy


@dataclass(frozen=True)
class Feature:
    parts: list[Any]  # Shapely points, lines and polygons, in WGS84 longitude and latitude
    radius_m: float  # of its points
    buffer_m: float | None
    spray_inside: bool  # its lines run round ground that is no part of the zone


def read_features(path: Path) -> list[Feature]:
    check_size(path, MAX_FILE_BYTES, "keep this farm's shapes")
    try:
        document = json.loads(path.read_bytes())
        features = [_feature(one, document) for one in document.get("features", [document])]
    except InputError as error:
        raise InputError(f"{path} {error}") from error
    except (ValueError, TypeError, LookupError, AttributeError, ShapelyError) as error:
        raise InputError(f"{path} is not usable GeoJSON ({error}); export it again") from error
    if not features or not all(feature.parts for feature in features):
        raise InputError(f"{path} is empty or has an empty shape; draw it again")
    return features


def moved(geometry: Any, move: Move) -> Any:
    # By hand: Humble's Shapely and today's have no transform function in common.
    def moved_ring(ring: Any) -> Any:
        places = np.array(ring)
        return as_xy(move(places[..., 0] + 1j * places[..., 1])).tolist()

    if hasattr(geometry, "geoms") or geometry.is_empty:
        return unary_union([moved(part, move) for part in parts_of(geometry)])
    kind, places = geometry.geom_type, mapping(geometry)["coordinates"]
    places = [*map(moved_ring, places)] if kind == "Polygon" else moved_ring(places)
    return shape({"type": kind, "coordinates": places})


def parts_of(geometry: Any) -> list[Any]:
    return [part for part in getattr(geometry, "geoms", [geometry]) if not part.is_empty]


def _feature(feature: dict[str, Any], document: dict[str, Any]) -> Feature:
    geometry = feature.get("geometry", feature)
    if geometry is None:
        raise ValueError("a feature has no shape")
    parts = list(_parts(geometry, feature.get("crs") or document.get("crs")))
    given = [*(feature.get("properties") or {}).items(), ("radius", geometry.get("radius"))]
    properties = [
        (re.sub("[^a-z0-9]", "", key.lower()), text)
        for key, value in given
        if value is not None and (text := str(value).strip().lower())
    ]
    has_points = any(part.geom_type == "Point" for part in parts)
    return Feature(
        parts,
        _radius_m(properties) if has_points else 0.0,  # a polygon's radius is already drawn
        _length_m(properties, "buffer", _METRES, MAX_BUFFER_M),
        any(key == "sprayinside" and text in ("true", "yes", "1") for key, text in properties),
    )


def _parts(geometry: dict[str, Any], crs: Any) -> Iterator[Any]:
    crs = geometry.get("crs") or crs  # PostGIS puts it on each geometry
    if "geometries" in geometry:
        for inner in geometry["geometries"]:
            yield from _parts(inner, crs)
        return
    for drawn in parts_of(shape(geometry)):
        part = moved(drawn, _to_wgs84(_crs_name(crs)) if crs else _in_range)
        if not part.is_valid:
            raise InputError(f"has a broken shape ({explain_validity(part)}); redraw it")
        yield part


def _in_range(places_deg: Array) -> Array:
    if not np.all(abs(as_xy(places_deg)) <= [180, 90]):
        raise InputError(f"is not in longitude and latitude; {_EXPORT}")
    return places_deg


def _crs_name(crs: Any) -> str:
    named = crs.get("properties", {}) if isinstance(crs, dict) else {"name": crs}
    name = str(named.get("name") or named.get("code")).strip()
    if re.fullmatch(r"(wgs|crs)\W?84", name, re.IGNORECASE):
        return "EPSG:4326"
    if not re.fullmatch(r"(.*:.*)?\d+", name):  # PROJ would guess at anything else
        raise InputError(f"has a crs with no EPSG code ({json.dumps(crs)[:100]}); {_EXPORT}")
    return f"EPSG:{name}" if name.isdigit() else name


@cache
def _to_wgs84(name: str) -> Move:
    try:
        crs = CRS(name)
        # GeoJSON puts east first, whatever order the CRS itself has. A "ballpark" transformation
        # leaves out the datum shift, which can be hundreds of metres.
        transformer = Transformer.from_crs(crs, 4326, always_xy=True, allow_ballpark=False)
    except ProjError as error:
        raise InputError(f"has the crs {name}, with no known shift to WGS84; {_EXPORT}") from error
    return partial(_transformed, crs, transformer)


def _transformed(crs: CRS, transformer: Transformer, places: Array) -> Array:
    longitude_deg, latitude_deg = np.array(transformer.transform(places.real, places.imag))
    west, south, east, north = crs.area_of_use.bounds if crs.area_of_use else (-180, -90, 180, 90)
    width_deg = east - west + 360 * (east < west) + 2 * _BEYOND_AREA_DEG
    fits = (
        (crs.is_geographic if np.all(abs(as_xy(places)) <= 180) else crs.is_projected)
        and np.isfinite([longitude_deg, latitude_deg]).all()
        and np.all((longitude_deg - west + _BEYOND_AREA_DEG) % 360 <= width_deg)
        and np.all(abs(latitude_deg - np.clip(latitude_deg, south, north)) <= _BEYOND_AREA_DEG)
    )
    if not fits:
        raise InputError(
            f"has coordinates that do not fit its crs, {crs.name}; put longitude or easting "
            f"first, or {_EXPORT}"
        )
    return _in_range(np.asarray(longitude_deg + 1j * latitude_deg))


def _radius_m(properties: list[tuple[str, str]]) -> float:
    """Leaflet gives a circle's radius in metres, and a circle marker's in pixels."""
    radius_m = _length_m(properties, "radius", f"{_METRES}|", MAX_RADIUS_M)
    kinds = {text for key, text in properties if re.fullmatch("shape|(layer|sub)?type", key)}
    if "circle" in kinds and radius_m is None:
        raise InputError("has a circle that was saved without its radius; add radius, in metres")
    if "circlemarker" in kinds and radius_m:
        raise InputError("has a circle marker, whose radius may be in pixels; draw a circle")
    return radius_m or 0.0


def _length_m(
    properties: list[tuple[str, str]], name: str, units: str, most_m: float
) -> float | None:
    lengths_m = []
    for key, text in properties:
        if re.fullmatch(f"{name}(in)?({units})", key):
            if not (re.fullmatch(r"\d*\.?\d+", text) and float(text) <= most_m):
                raise InputError(
                    f"has a {name}_m of {text[:20]}; write 0 to {most_m}, with a decimal point "
                    "and no unit"
                )
            lengths_m.append(float(text))
        elif re.fullmatch(f"{name}(in)?({_OTHER_UNITS})", key) and not re.fullmatch(_METRES, text):
            raise InputError(f"has a {name} that may not be in metres; give it as {name}_m alone")
    return max(lengths_m, default=None)
