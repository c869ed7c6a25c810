import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.spray.preflight import check_dose
from canopy_spray.spray.settings import TICK_S
from canopy_spray.spray.status import Status
from drive import control_settings, drone, held_for, tractor


def one_tree(place_m, _):
    return (place_m.real > 6) & (place_m.real < 9)


def test_canopy_area_gives_the_label_rate_for_the_swept_band():
    assert drone().go(1).flow_l_min == pytest.approx(200 / 1e4 * 1 * 2 * 60)


def test_a_ground_rate_is_shared_out_over_the_leaf_wall():
    flow = tractor({"dose": {"model": "ground_area", "litres_per_ha": 150, "row_spacing_m": 4}})
    assert flow.go(1).flow_l_min.sum() == pytest.approx(150 * 7.2 * 4 / 600)


def test_a_ground_rate_from_the_side_needs_the_row_spacing():
    with pytest.raises(InputError, match="row_spacing_m"):
        tractor({"dose.model": "ground_area"})


def test_a_volume_dose_follows_the_depth_that_was_seen():
    volume = {"model": "canopy_volume", "litres_per_ha": None, "litres_per_m3": 0.06}
    drive = tractor({"dose": volume, "nozzles.width_m": 0.4, "canopy.depth_m": 0.3}, depth_m=0.75)
    assert drive.go(1, 1.5).flow_l_min == pytest.approx(1.62, rel=1e-4)


def test_a_rate_on_the_wrong_basis_is_refused():
    with pytest.raises(InputError, match="litres_per_m3"):
        control_settings({"dose.model": "canopy_volume"})


def test_constant_rate_needs_no_camera():
    drive = drone({"dose.model": "constant"}, silent={"canopy/cells"})
    assert drive.go(1).flow_l_min == pytest.approx(2.4)


@pytest.mark.parametrize("model", ["canopy_area", "ground_area", "constant"])
def test_the_cap_per_ground_hectare_binds_every_model(model):
    dose = {"model": model, "row_spacing_m": 3, "max_litres_per_ground_ha": 100}
    assert tractor({"dose": dose}).go(1).flow_l_min.sum() == pytest.approx(100 * 7.2 * 3 / 600)


@pytest.mark.parametrize(("cover", "share"), [(0.05, 0), (0.45, 0.7), (0.6, 1), (1, 1)])
def test_the_rate_ramps_with_cover(cover, share):
    drive = drone(cover=lambda place_m, _: np.full(place_m.shape, cover))
    assert drive.go(1).flow_l_min == pytest.approx(2.4 * share, abs=1e-5)


@pytest.mark.parametrize("vehicle", [drone, tractor])
@pytest.mark.parametrize("lags_s", [(0.1, 0.1), (0.5, 0.1), (0.1, 0.5), (0.8, 0.8)])
def test_spray_starts_and_ends_at_the_tree_whatever_the_lags(vehicle, lags_s):
    drive = vehicle({"valve.open_lag_s": lags_s[0], "valve.close_lag_s": lags_s[1]}, cover=one_tree)
    drive.go(6)
    place_m, flow = drive.delivered()
    wet_m = place_m.real[flow > 1.2]
    assert (wet_m.min(), wet_m.max()) == pytest.approx((6, 9), abs=0.12)


def test_a_margin_widens_the_spray_along_the_track():
    drive = drone({"valve.margin_m": 0.5}, cover=one_tree)
    drive.go(6)
    place_m, flow = drive.delivered()
    assert np.ptp(place_m.real[flow > 1.2]) == pytest.approx(4, abs=0.2)


@pytest.mark.parametrize("vehicle", [drone, tractor])
@pytest.mark.parametrize("heading_rad", [0, 0.8, -2.4])
def test_only_the_side_with_canopy_sprays(vehicle, heading_rad):
    def on_the_left(place_m, _):
        return (place_m * np.exp(-1j * heading_rad)).imag > 0

    command = vehicle(cover=on_the_left, heading_rad=heading_rad).go(2)
    assert list(command.flow_l_min) == pytest.approx([2.4, 0])


def test_only_the_heights_with_canopy_spray():
    drive = tractor(
        {"nozzles": {"aim": "left", "y_m": 0.5, "z_m": [0.5, 1.5]}}, cover=lambda _, up_m: up_m > 1
    )
    assert list(drive.go(2).flow_l_min) == pytest.approx([0, 2.4])


def test_the_outer_nozzle_gives_more_in_a_turn():
    assert list(drone().go(1, 2, 0.5).flow_l_min) == pytest.approx([1.8, 3.0], rel=0.01)


def test_a_nozzle_that_moves_backwards_in_a_turn_is_shut():
    command = drone().go(0.6, 1, 1.5)
    assert held_for(command) == ["reversing", ""]
    assert command.flow_l_min[0] == 0 < command.flow_l_min[1]


@pytest.mark.parametrize("close_lag_s", [0.04, 0.1, 0.2, 0.3])
def test_a_flow_under_the_minimum_duty_is_pulsed_and_never_overdoses(close_lag_s):
    drive = drone({"valve.close_lag_s": close_lag_s})
    drive.go(20, 0.5)
    duties = {round(float(command.duty[0]), 6) for command in drive.commands}
    assert duties == {0, 0.2}
    assert 0.95 * 0.6 < drive.delivered()[1].mean() <= 0.6


@pytest.mark.parametrize("close_lag_s", [0.1, 0.2, 0.3])
def test_the_tank_count_is_what_the_lagging_valves_let_out(close_lag_s):
    drive = drone({"valve.close_lag_s": close_lag_s, "job.tank_l": 10})
    drive.go(20, 0.5)
    drive.go(1, 0)
    delivered_l = drive.delivered()[1].sum() * TICK_S / 60
    assert 10 - drive.commands[-1].tank_l == pytest.approx(delivered_l, rel=0.01)


def test_flow_stops_at_the_maximum_and_says_that_it_under_doses():
    drive = drone({"nozzles.max_flow_l_min": 2})
    status = Status(drive.controller)
    status.update(command := drive.go(1), 0.0)
    assert list(command.flow_l_min) == [2, 2]
    assert command.wanted_l_min == pytest.approx(2.4)
    assert "under-dosing" in status.text
    assert "1.7 m/s" in check_dose(drive.controller).fix


def test_unseen_ground_is_not_sprayed():
    command = drone({"nozzles.y_m": [1, -6]}).go(1)
    assert held_for(command) == ["", "unseen"]
    assert command.flow_l_min[1] == 0


def test_the_map_does_not_mistake_a_far_place_for_one_that_it_saw():
    drive = drone({"limits.camera_timeout_s": 5, "limits.max_speed_m_s": 15})
    drive.go(1)
    first_cells = drive.cells(0)
    drive.cells = lambda _: first_cells
    assert set(held_for(drive.go(102.4 / 10, 10))) == {"unseen"}


def test_an_odom_frame_in_utm_metres_is_as_exact():
    origin_m = 500_000 + 5_000_000j
    drive = drone(cover=lambda place_m, up: one_tree(place_m - origin_m, up), place_m=origin_m)
    drive.go(6)
    place_m, flow = drive.delivered()
    assert (place_m - origin_m).real[flow > 1.2].min() == pytest.approx(6, abs=0.12)


def test_bands_that_overlap_share_the_dose():
    drive = drone({"nozzles": {"names": ["a", "b", "c"], "y_m": [0.5, 0, -0.5]}})
    assert list(drive.go(1).flow_l_min) == pytest.approx([1.8, 1.2, 1.8])


def test_small_crowns_get_pulses_too_and_the_driver_is_told():
    changes = {"nozzles.max_flow_l_min": 30}
    drive = drone(changes, cover=lambda place_m, _: place_m.real % 4 < 0.4)
    status = Status(drive.controller)
    status.update(drive.go(80, 1), 0.0)
    assert 0.1 < drive.delivered()[1].mean() <= 0.15
    assert status.under_dosing
