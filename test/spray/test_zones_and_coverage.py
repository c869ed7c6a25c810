import cmath
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canopy_spray.base.errors import InputError
from canopy_spray.spray.controller import Controller
from drive import EARTH, START_S, control_settings, drone, held_for, refusal_to_arm, tractor


def degrees(place_m):
    return list(EARTH.to_degrees(place_m))[::-1]


def rectangle(west_m, south_m, east_m, north_m):
    corners = [(west_m, south_m), (east_m, south_m), (east_m, north_m), (west_m, north_m)]
    ring = [degrees(complex(*corner)) for corner in [*corners, corners[0]]]
    return {"type": "Polygon", "coordinates": [ring]}


def geojson(path, geometry, **properties):
    feature = {"type": "Feature", "geometry": geometry, "properties": properties}
    path.write_text(json.dumps({"type": "FeatureCollection", "features": [feature]}))
    return path


def wet(drive):
    """Both edges of each band that got liquid, east and north."""
    place_m, flow = drive.delivered()
    edges_m = [place_m + np.array(drive.track)[:, 1:] * side for side in (0.5j, -0.5j)]
    return (
        drive.odom_origin_m + np.concatenate([one[flow > 0] for one in edges_m]) * drive.odom_turn
    )


def test_nothing_lands_outside_the_boundary_even_with_lag_and_margins(tmp_path):
    field = geojson(tmp_path / "field.json", rectangle(8, -5, 20, 5))
    valve = {"open_lag_s": 0.2, "close_lag_s": 0.6, "margin_m": 1}
    drive = drone(
        {"zones": {"boundary": field, "boundary_buffer_m": 1}, "valve": valve}, has_fix=True
    )
    assert set(held_for(drive.go(2))) == {"no_spray_zone"}
    drive.go(10)
    assert 9 < wet(drive).real.min() < 11.5
    assert 17 < wet(drive).real.max() < 19


@settings(max_examples=12, deadline=None, derandomize=True, database=None)
@given(
    lags_s=st.tuples(st.floats(0, 0.8), st.floats(0, 0.8)),
    turn_rad=st.floats(-3, 3),
    moves=st.lists(st.tuples(st.floats(2, 4), st.floats(-0.3, 0.3)), min_size=7, max_size=7),
)
def test_flow_is_zero_inside_a_buffer_on_any_route(tmp_path_factory, lags_s, turn_rad, moves):
    turn, origin_m = cmath.rect(1, turn_rad), 300 - 200j
    well_m = origin_m + 17 * turn
    well = {"type": "Point", "coordinates": degrees(well_m)}
    zones = {"no_spray": geojson(tmp_path_factory.mktemp("zone") / "well.json", well, buffer_m=4)}
    valve = dict(zip(("open_lag_s", "close_lag_s"), lags_s, strict=True))
    drive = drone(
        {"zones": zones, "valve": valve}, has_fix=True, odom_turn=turn, odom_origin_m=origin_m
    )
    for speed_m_s, yaw_rad_s in moves:
        drive.go(1, speed_m_s, yaw_rad_s)
    assert abs(wet(drive) - well_m).min() > 4


def test_a_sideways_jet_is_not_fired_across_a_buffer(tmp_path):
    ditch = {"type": "LineString", "coordinates": [degrees(-50 + 3j), degrees(50 + 3j)]}
    zones = {"no_spray": geojson(tmp_path / "ditch.json", ditch), "no_spray_buffer_m": 1.5}
    assert held_for(tractor({"zones": zones}, has_fix=True).go(3)) == ["no_spray_zone", ""]


def test_a_nozzle_does_not_chatter_along_an_edge(tmp_path):
    field = geojson(tmp_path / "field.json", rectangle(-50, -50, 50, 2.05))
    drive = drone({"zones.boundary": field}, has_fix=True, place_m=-0.5j, heading_rad=0.02)
    wobble = np.random.default_rng(0)
    drive.before_tick = lambda: setattr(drive, "odom_origin_m", wobble.uniform(-0.05, 0.05) * 1j)
    drive.go(20)
    is_open = np.array([command.flow_l_min[0] > 0 for command in drive.commands])
    assert np.count_nonzero(np.diff(is_open)) == 2


def test_zones_refuse_to_arm_without_a_fix(tmp_path):
    field = geojson(tmp_path / "field.json", rectangle(0, 0, 9, 9))
    assert (
        refusal_to_arm(Controller(control_settings({"zones.boundary": field})), START_S) == "no_fix"
    )


def test_zones_with_latitude_first_do_not_leave_the_pond_unguarded(tmp_path):
    pond = {"type": "Point", "coordinates": degrees(5 + 0j)[::-1]}
    drive = drone({"zones.no_spray": geojson(tmp_path / "pond.json", pond)}, has_fix=True)
    drive.go(3)
    assert not drive.delivered()[1].any()


@pytest.mark.parametrize(
    ("geometry", "words"),
    [
        ({"type": "Polygon", "coordinates": [[[5e5, 5e6], [6e5, 5e6], [5e5, 6e6]]]}, "EPSG:4326"),
        ({"type": "Polygon", "coordinates": [[[0, 0], [1, 1], [1, 0], [0, 1]]]}, "broken shape"),
        ({"type": "Point", "coordinates": [7, 45]}, "as a polygon"),
        (None, "not usable GeoJSON"),
    ],
)
def test_a_bad_boundary_is_refused(tmp_path, geometry, words):
    with pytest.raises(InputError, match=words):
        drone({"zones.boundary": geojson(tmp_path / "field.json", geometry)})


def share_sprayed(drive, seconds=4):
    drive.go(1)
    drive.commands.clear()
    drive.go(seconds)
    return list(np.mean([command.flow_l_min > 0 for command in drive.commands], axis=0))


@pytest.mark.parametrize("has_fix", [False, True])
@pytest.mark.parametrize("heading_rad", [0, 0.7])
def test_the_overlap_with_an_earlier_pass_is_not_dosed_again(has_fix, heading_rad):
    drive = drone(has_fix=has_fix, heading_rad=heading_rad)
    drive.go(8)
    drive.u_turn(1, 1)
    assert share_sprayed(drive) == [0, 1]
    assert held_for(drive.commands[-1])[0] == "already_sprayed"


def test_a_pass_that_only_touches_the_last_is_sprayed_in_full():
    drive = drone()
    drive.go(8)
    drive.u_turn(1.5)
    assert share_sprayed(drive) == [1, 1]


@pytest.mark.parametrize("vehicle", [drone, tractor])
def test_a_slow_pass_with_a_stop_does_not_flicker_on_its_own_coverage(vehicle):
    drive = vehicle({"valve.min_duty": 0, "nozzles.x_m": [0, -1]})
    drive.go(15, 0.25)
    drive.go(3, 0)
    drive.go(10, 0.25)
    assert "already_sprayed" not in {one for command in drive.commands for one in held_for(command)}


@pytest.mark.parametrize("heading_rad", [0, np.pi / 4, 2])
def test_a_rows_other_face_is_sprayed_and_the_same_face_is_not(heading_rad):
    drive = tractor(heading_rad=heading_rad)
    drive.go(8)
    drive.u_turn(1.6)  # round a row 0.2 m thick
    assert share_sprayed(drive, 6) == [1, 1]
    drive.go(2)
    drive.u_turn(1.8)  # into the first alley again, 0.4 m off the first track
    drive.go(2)
    assert share_sprayed(drive) == [0, 0]


@pytest.mark.parametrize("how", ["command", "a week later"])
def test_a_new_job_sprays_in_full(how):
    drive = drone(has_fix=True)
    drive.go(8)
    drive.u_turn(1, 1)
    if how == "command":
        drive.controller.job.start_next()
    else:
        drive.ticks += 7 * 86_400 * 50
    assert share_sprayed(drive) == [1, 1]
    assert drive.commands[-1].job == 2


def test_coverage_stays_on_the_earth_when_odom_restarts():
    drive = drone(has_fix=True)
    drive.go(8)
    drive.u_turn(1, 1)
    drive.odom_origin_m, drive.place_m = drive.place_m, 0j
    assert share_sprayed(drive) == [0, 1]


def test_canopy_that_a_pass_saw_but_gave_nothing_is_not_counted_as_sprayed():
    drive = drone(cover=lambda place_m, _: np.full(place_m.shape, 0.15))
    assert not drive.go(8).flow_l_min.any()
    drive.cover = lambda place_m, _: np.ones(place_m.shape)
    drive.u_turn(1, 1)
    assert share_sprayed(drive) == [1, 1]
