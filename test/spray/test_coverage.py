"""No place gets its dose twice, and none goes without because another was sprayed."""

import numpy as np
import pytest

from canopy_spray.spray.settings import TICK_S
from drive import drone, held_for, tractor

LABEL_L_M2 = 0.02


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


def laid(drive, cell_m=0.5):
    """The dose on each square of ground that got any, over the label's."""
    place_m, flow_l_min = drive.delivered()
    across_m = 1j * np.array(drive.track)[:, 1:, None] * (np.arange(20) / 20 - 0.475)
    drops_m = place_m[..., None] + across_m
    squares = np.floor(drops_m.real / cell_m) + 1j * np.floor(drops_m.imag / cell_m)
    _, square = np.unique(squares.ravel(), return_inverse=True)
    litres = np.bincount(square, np.repeat(flow_l_min.ravel() * TICK_S / 60 / 20, 20))
    return litres[litres > 0] / cell_m**2 / LABEL_L_M2


def sway(drive):
    for _ in range(6):
        drive.change_speed(-0.8)
        drive.change_speed(0.8)


def back_up(drive):
    drive.change_speed(-1)
    drive.go(1, -1)


def brake(drive):
    drive.change_speed(0, 3)
    drive.go(1, 0)


def pivot(drive):
    drive.change_speed(0.8)
    drive.u_turn(1.2, 0.8)


@pytest.mark.parametrize("manoeuvre", [sway, back_up, brake, pivot])
@pytest.mark.parametrize("lag_s", [0.1, 0.3])
def test_no_manoeuvre_lays_half_as_much_again(manoeuvre, lag_s):
    valve = {"open_lag_s": lag_s, "close_lag_s": lag_s, "min_duty": 0.1}
    drive = drone({"limits.allow_reverse": True, "valve": valve})
    drive.change_speed(2)
    drive.go(2)
    manoeuvre(drive)
    drive.change_speed(2)
    drive.go(4)
    assert laid(drive).max() < 1.5
    assert np.quantile(laid(drive), 0.7) == pytest.approx(1, abs=0.1)
    assert drive.commands[-1].flow_l_min == pytest.approx(2.4)


def second_lap(drive):
    """Round a loop and down the first alley again."""
    drive.go(8)
    drive.u_turn(4)
    drive.go(8)
    drive.u_turn(4)
    return share_sprayed(drive)


@pytest.mark.parametrize("z_m", [[1.0, 1.0], [1.0, 1.01], [1.0, 1.3]])
def test_nozzle_heights_measured_by_tape_still_guard_a_face(z_m):
    assert second_lap(tractor({"nozzles.z_m": z_m})) == [0, 0]


def test_a_face_is_guarded_from_the_other_sides_nozzle_at_nearly_its_height():
    drive = tractor({"nozzles.z_m": [1.0, 1.01]})
    drive.go(10)
    drive.change_speed(0)
    drive.go(np.pi, 0, 1)
    drive.change_speed(2)
    assert share_sprayed(drive) == [0, 0]


@pytest.mark.parametrize("stated_m", [1.5, 0])
def test_a_fix_that_drifts_against_odometry_shuts_no_fresh_lane(stated_m):
    drive = drone(has_fix=True, fix_error_m=stated_m)
    drive.go(15)

    def drift():
        drive.odom_origin_m -= 1j * TICK_S / 3 * (drive.odom_origin_m.imag > -1)

    drive.before_tick = drift
    drive.u_turn(1.5)
    assert drive.odom_origin_m.imag < -0.7
    assert share_sprayed(drive, 10) == [1, 1]


def test_odometry_that_drifts_with_the_fix_shuts_no_fresh_lane():
    drive = drone({"job.odom_follows_fix": True}, has_fix=True, fix_error_m=1.5)
    drive.go(15)
    drive.u_turn(1)  # really 1.5 m, with a metre of drift towards the first lane
    drive.go(2)  # the last few metres cannot have drifted, and stay guarded
    assert share_sprayed(drive, 10) == [1, 1]


def test_a_rough_fix_that_has_not_drifted_still_guards_a_repeated_lane():
    assert second_lap(drone(has_fix=True, fix_error_m=1.5)) == [0, 0]


@pytest.mark.parametrize("vehicle", [drone, tractor])
def test_a_checkpoint_carries_the_coverage_into_a_new_controller(vehicle):
    first = vehicle(has_fix=True)
    first.go(8)
    again = vehicle(has_fix=True, odom_origin_m=-4 + 0j)
    assert again.controller.job.restore(first.controller.job.checkpoint())
    again.go(2)
    assert share_sprayed(again) == [0, 0]
    again.go(3)
    assert share_sprayed(again) == [1, 1]


def test_a_checkpoint_of_another_boom_is_not_taken():
    first = drone(has_fix=True)
    first.go(8)
    other = tractor(has_fix=True)
    assert not other.controller.job.restore(first.controller.job.checkpoint())
    assert share_sprayed(other) == [1, 1]
