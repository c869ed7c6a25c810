"""Zones as GIS programs and web maps save them. Places are metres east + i north."""

import json
from itertools import pairwise

import numpy as np
import pytest
from pyproj import Transformer
from shapely.geometry import Point

from canopy_spray.base.errors import InputError
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.geometry.zones import Zones
from canopy_spray.spray.clearance import ClearanceMap
from canopy_spray.spray.settings import ZoneSettings

FARM = LocalFrame(41.42, 2.16)
SQUARE = np.array([0, 40, 40 + 40j, 40j, 0])
MIDDLE = 20 + 20j


def degrees(places_m):
    return FARM.coordinates(np.array(places_m, complex)).tolist()


def line(places_m):
    return {"type": "LineString", "coordinates": degrees(places_m)}


def lines(*each_m):
    return {"type": "MultiLineString", "coordinates": [*map(degrees, each_m)]}


def polygon(places_m):
    return {"type": "Polygon", "coordinates": [degrees(places_m)]}


def feature(geometry, **properties):
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def named(crs):
    return {"type": "name", "properties": {"name": crs}}


WELL = {"type": "Point", "coordinates": degrees(MIDDLE)}


@pytest.fixture
def save(tmp_path):
    def write(*shapes, name="zones", **members):
        features = [one if "geometry" in one else feature(one) for one in shapes]
        path = tmp_path / f"{name}.geojson"
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features, **members}))
        return path

    return write


def gap_m(path, place_m):
    """From a place to the nearest zone, with a buffer of 2 m."""
    return Zones(None, path, 2).forbidden_m(FARM).distance(Point(place_m.real, place_m.imag))


def allowed_m2(path):
    zones = Zones(path)
    return zones.field_m(FARM).difference(zones.forbidden_m(FARM)).area


@pytest.mark.parametrize(
    ("code", "crs"),
    [
        (4230, named("urn:ogc:def:crs:EPSG::4230")),
        (4230, {"type": "EPSG", "properties": {"code": 4230}}),
        (23031, named("EPSG:23031")),
        (25831, named("http://www.opengis.net/def/crs/EPSG/0/25831")),
        (3035, named("EPSG:3035")),  # its own order is north, east
        (3857, "EPSG:3857"),
        (4326, named("urn:ogc:def:crs:EPSG::4326")),
        (4326, named("urn:ogc:def:crs:OGC:1.3:CRS84")),
        (4326, named("WGS84")),
        (4326, None),
    ],
)
@pytest.mark.parametrize("on_geometry", [False, True])
def test_a_zone_in_any_crs_lies_where_it_is_on_the_ground(save, code, crs, on_geometry):
    to_file = Transformer.from_crs(4326, code, always_xy=True)
    pond = {"type": "Polygon", "coordinates": [list(to_file.itransform(degrees(SQUARE)))]}
    path = save(pond | {"crs": crs}) if on_geometry else save(pond, crs=crs)
    bounds_m = Zones(None, path, 2).forbidden_m(FARM).bounds
    assert bounds_m == pytest.approx((-2, -2, 42, 42), abs=0.02)


def test_ed50_is_shifted_south_west_by_its_datum(save):
    zone = Zones(None, save(WELL, crs=named("EPSG:4230"))).forbidden_m(FARM)
    assert complex(*zone.centroid.coords[0]) - MIDDLE == pytest.approx(-96 - 125j, abs=8)


@pytest.mark.parametrize(
    ("crs", "place", "cause"),
    [
        (named("EPSG:999999"), [2, 41], "no known shift"),
        (named("EPSG:4022"), [2, 41], "no known shift"),  # an ellipsoid with no datum
        (named("UTM 31"), [430e3, 4586e3], "no EPSG code"),
        ({"type": "link", "properties": {"href": "farm.prj"}}, [2, 41], "no EPSG code"),
        (named("EPSG:23031"), [4586e3, 430e3], "easting first"),
        (named("EPSG:27700"), [-2, 52], "do not fit its crs"),
        (named("EPSG:4326"), [430e3, 4586e3], "do not fit its crs"),
        (None, [430e3, 4586e3], "not in longitude and latitude"),
    ],
)
def test_a_crs_that_cannot_place_the_zone_is_refused(save, crs, place, cause):
    with pytest.raises(InputError, match=cause):
        Zones(None, save({"type": "Point", "coordinates": place}, crs=crs))


OUTLINES = {
    "closed": line(SQUARE),
    "nearly closed": line([*SQUARE[:4], 3j]),
    "overshot": line([-1, *SQUARE[1:4], -1j]),
    "two banks": lines(SQUARE[:3], [0.5j, 40j, 39.5 + 40j]),
    "collection": {"type": "GeometryCollection", "geometries": [lines(SQUARE), WELL]},
}


@pytest.mark.parametrize("name", OUTLINES)
def test_a_line_round_a_pond_or_a_field_holds_the_ground_inside(save, name):
    path = save(OUTLINES[name])
    assert gap_m(path, 10 + 20j) == 0
    assert gap_m(path, 50 + 20j) == pytest.approx(8, abs=0.02)
    assert allowed_m2(path) == pytest.approx(1600, rel=0.04)


def test_ditches_that_enclose_nothing_stay_lines(save):
    crossing = [line([a - (b - a) / 4, b + (b - a) / 4]) for a, b in pairwise(SQUARE)]
    for shapes in ([line(SQUARE[:4])], crossing, [feature(line(SQUARE), spray_inside=True)]):
        assert gap_m(save(*shapes), MIDDLE) == pytest.approx(18, abs=0.02)
    assert gap_m(save(line([0, 40]), line([3j, 40 + 3j])), MIDDLE) == pytest.approx(15, abs=0.02)


@pytest.mark.parametrize(
    "shapes", [[line([*SQUARE[:4], 15j])], [line(SQUARE[:3]), line(SQUARE[2:])]]
)
def test_lines_that_may_be_a_pond_or_a_ditch_are_refused_with_their_place(save, shapes):
    with pytest.raises(InputError, match=r"41\.420\d+, 2\.160\d+ .* spray_inside"):
        Zones(None, save(*shapes), 2)


def test_a_ring_within_a_boundarys_ring_is_a_hole(save):
    assert allowed_m2(save(lines(SQUARE, 10 + 10j + SQUARE / 2))) == pytest.approx(1200, abs=1)


@pytest.mark.parametrize("shape", [WELL, line(SQUARE[:4]), lines(SQUARE, SQUARE[:4] + 100)])
def test_a_boundary_that_is_not_closed_is_refused(save, shape):
    with pytest.raises(InputError, match="encloses nothing"):
        Zones(save(shape))


@pytest.mark.parametrize(
    ("circle", "reach_m"),
    [
        (feature(WELL, radius=12.5), 14.5),
        (feature(WELL, shape="Circle", radius="12.5", buffer_m=4), 16.5),
        (feature(WELL, Radius_m=12.5, radius_units="m"), 14.5),
        (WELL | {"radius": 12.5}, 14.5),
        (feature(WELL, radius=None, **{"marker-symbol": "circle", "Buffer (m)": 3}), 3),
        (feature(polygon(SQUARE), radiusInKm=0.02), 22),
    ],
)
def test_a_circle_keeps_its_radius_and_its_buffer_clear(save, circle, reach_m):
    assert gap_m(save(circle), MIDDLE + 30) == pytest.approx(30 - reach_m, abs=0.05)


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ({"radius": "12 ft"}, "no unit"),
        ({"radius": -3}, "0 to 5000"),
        ({"radius": 2, "radius_units": "km"}, "may not be in metres"),
        ({"buffer_ft": 30}, "may not be in metres"),
        ({"buffer": 30}, "may not be in metres"),
        ({"buffer_m": "7,5"}, "decimal point"),
        ({"shape": "Circle"}, "without its radius"),
        ({"shape": "CircleMarker", "radius": 10}, "pixels"),
    ],
)
def test_a_size_that_is_not_plainly_metres_is_refused(save, properties, cause):
    with pytest.raises(InputError, match=cause):
        Zones(None, save(feature(WELL, **properties)))


def test_a_boundarys_buffer_lies_inside_it_but_not_between_its_blocks(save):
    west, east = (feature(polygon(SQUARE + east_m), buffer_m=5) for east_m in (0, 40))
    assert allowed_m2(save(west)) == pytest.approx(30 * 30, rel=0.002)
    assert allowed_m2(save(west, east)) == pytest.approx(70 * 30, rel=0.002)
    assert allowed_m2(save(west, polygon(SQUARE + 40))) == pytest.approx(35 * 30 + 1600, rel=0.002)
    assert allowed_m2(save(feature(WELL, radius=20, buffer_m=10))) == pytest.approx(314, rel=0.01)


@pytest.mark.parametrize(("config_m", "clear_m"), [(0, 7), (8, 4)])
def test_the_controller_keeps_the_wider_of_a_boundarys_two_buffers(save, config_m, clear_m):
    boundary = save(feature(line(SQUARE), buffer_m=5))
    zones = ClearanceMap(ZoneSettings(boundary=boundary, boundary_buffer_m=config_m))
    place_m = zones.frame.to_metres(*FARM.to_degrees(np.array([12 + 20j])))
    assert clear_m - 0.4 < zones.clearance_m(place_m)[0] <= clear_m
