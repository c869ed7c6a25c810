"""A real controller's log, and what it says was missed."""

import numpy as np
import pytest

from canopy_spray.spray.reasons import Reason
from drive import CELLS, drone, tractor
from spray_logs import stretch, summary_of, write_drive, write_log


def canopy_between(*spans_m):
    return lambda place_m, _: (
        sum(abs(place_m.real - (a + b) / 2) < (b - a) / 2 for a, b in spans_m) * 1.0
    )


@pytest.fixture
def missed_m(tmp_path):
    def find(source, **parameters):
        if isinstance(source, list):
            log = write_log(tmp_path / "log", *source, **parameters)
        else:
            log = write_drive(tmp_path / "log", source)
        summary = summary_of(log)
        assert summary["complete"] == (not summary["missed_m"])
        return summary["missed_m"]

    return find


def about(**metres):
    return pytest.approx(metres, abs=0.5)


def test_an_empty_tank_misses_the_canopy_and_not_the_gaps(missed_m):
    drive = drone({"job.tank_l": 0.16}, cover=canopy_between((2, 8), (12, 15)))
    drive.go(9)
    assert missed_m(drive) == about(tank_empty=5.2)


@pytest.mark.parametrize("has_fix", [True, False])
def test_an_odometry_gap_is_as_long_as_the_way_driven(missed_m, has_fix):
    drive = tractor(has_fix=has_fix)
    drive.go(2)
    drive.silent = {"odom"}
    drive.go(4)
    drive.silent = set()
    drive.go(2)
    assert sum(missed_m(drive).values()) == pytest.approx(8 - 0.4 * 2, abs=0.5)


def test_odometry_that_never_returns_may_hide_any_distance(missed_m):
    drive = drone()
    drive.go(2)
    drive.go(1, 0.0)
    drive.silent = {"odom"}
    drive.go(3)
    assert "stale_odometry" in missed_m(drive)


def test_flying_sideways_is_measured_by_positions(missed_m):
    drive = drone()
    drive.go(2)
    drive.silent = {"odom"}

    def slide():
        drive.place_m += 0.04j
        drive.inputs.add_pose(drive.pose(velocity_m_s=np.array([0, 2.0, 0])), drive.now_s)

    drive.before_tick = slide
    drive.go(4, 0.0)
    assert missed_m(drive) == pytest.approx({"moving_sideways": 8}, abs=1)


def test_creeping_past_canopy_is_a_miss(missed_m):
    drive = drone()
    drive.go(2)
    drive.go(12, 0.15)
    assert missed_m(drive) == about(too_slow=1.6)


def test_a_stop_and_backing_up_over_sprayed_canopy_are_none(missed_m):
    drive = drone(has_fix=True)
    for seconds, speed_m_s in [(3, 2), (3, 0), (2, -1), (1, 0), (3, 2)]:
        drive.go(seconds, speed_m_s)
    assert missed_m(drive) == {}


@pytest.mark.parametrize("reason", [Reason.stopped, Reason.disarmed])
@pytest.mark.parametrize("rearmed", [True, False])
def test_switching_off_in_a_row_misses_the_rest_of_it(missed_m, reason, rearmed):
    drive = tractor(cover=canopy_between((1, 3), (6, 9), (12, 14)))
    drive.go(2)
    drive.controller.arming.stop(reason)
    drive.go(3)
    if rearmed:
        drive.controller.arming.arm()
    drive.go(3)
    assert missed_m(drive) == pytest.approx({reason.name: 3 if rearmed else 5}, abs=0.7)


@pytest.mark.parametrize("reason", [Reason.stopped, Reason.disarmed, Reason.mode_not_allowed])
def test_the_way_to_the_field_and_back_is_no_miss(missed_m, reason):
    drive = drone(cover=canopy_between((0, 14), (40, 50)))
    drive.controller.arming.stop(Reason.disarmed)
    drive.go(2, 4)
    drive.controller.arming.arm()
    drive.go(2, 4)
    drive.controller.arming.stop(reason)
    drive.go(9, 4)
    assert missed_m(drive) == {}


def test_canopy_that_a_later_pass_sprays_is_no_miss(missed_m):
    held = stretch(3, flow=0, wanted=2.4, reason="tank_empty")
    assert missed_m([stretch(2), held, stretch(2, back_m=6)]) == about(tank_empty=2)


@pytest.mark.parametrize(("cover", "expected"), [((0, 3), {}), ((0, 30), about(stale_camera=1.2))])
def test_a_hold_over_ground_seen_to_be_bare_is_no_miss(missed_m, cover, expected):
    drive = drone(cover=canopy_between(cover))
    drive.go(3)
    drive.silent = {CELLS}
    drive.go(1)
    drive.silent = set()
    drive.go(1)
    assert missed_m(drive) == expected


def test_a_run_held_throughout_is_missed_throughout(missed_m):
    drive = drone()
    drive.controller.arming.stop(Reason.disarmed)
    drive.go(3)
    assert missed_m(drive) == about(disarmed=6)


def test_a_fault_that_flickers_adds_up(missed_m):
    dark = stretch(0.08, flow=0, wanted=2.4, reason="camera_dark")
    assert missed_m([stretch(0.1), dark] * 20) == about(camera_dark=3.2)


def test_only_the_ground_behind_the_first_view_is_excused(missed_m):
    unseen = stretch(1.5, flow=0, reason="unseen", cover=np.nan)
    assert missed_m([unseen, stretch(2), unseen, stretch(2)]) == about(unseen=3)


def test_a_camera_that_starts_late_is_not_excused(missed_m):
    late = stretch(4, flow=0, reason="stale_camera", cover=np.nan)
    assert missed_m([late, stretch(2)]) == about(stale_camera=6)


@pytest.mark.parametrize(("vehicle", "is_miss"), [(tractor, False), (drone, True)])
def test_a_blind_turn_is_a_headland_only_from_the_side(missed_m, vehicle, is_miss):
    drive = vehicle(cover=canopy_between((0, 3)))
    drive.go(4)
    drive.silent = set(drive.settings.topics.cells)
    keep_fresh = drive.inputs.cameras.values()
    drive.before_tick = lambda: [one.accept(drive.now_s, drive.now_s) for one in keep_fresh]
    drive.u_turn(3)
    assert any(Reason.unseen in command.reasons for command in drive.commands[200:])
    assert ("unseen" in missed_m(drive)) == is_miss


def test_what_a_blind_model_took_for_bare_is_missed_and_no_saving(tmp_path):
    blind = stretch(2, flow=0, reason="camera_finds_nothing", cover=np.nan)
    summary = summary_of(write_log(tmp_path / "log", stretch(2), stretch(10, flow=0), blind))
    assert summary["missed_m"] == about(camera_finds_nothing=24)
    assert summary["litres_saved"] == 0


def test_spraying_where_unsure_is_neither_a_miss_nor_a_saving(tmp_path):
    summary = summary_of(write_log(tmp_path / "log", stretch(2), stretch(5, cover=np.nan)))
    assert summary["complete"] and summary["litres_saved"] == 0


def test_a_dose_beyond_the_nozzles_range_is_a_miss(missed_m):
    drive = drone({"nozzles.max_flow_l_min": 2.0}, cover=canopy_between((2, 8)))
    drive.go(5)
    assert missed_m(drive) == about(under_dosed=6)


@pytest.mark.parametrize(("flow", "seconds"), [(1.6, 4), (0, 0.3)])
def test_a_long_job_does_not_hide_a_stretch_under_dosed(missed_m, flow, seconds):
    short = stretch(seconds, flow=flow, wanted=2.4)
    assert missed_m([stretch(40), stretch(1, flow=0), short]) == about(under_dosed=2 * seconds)


@pytest.mark.parametrize(("reason", "expected"), [("", about(log_gap=20)), ("disarmed", {})])
@pytest.mark.parametrize("fix", [True, False])
def test_a_gap_in_the_log_is_a_miss_unless_the_sprayer_was_off(missed_m, fix, reason, expected):
    before = stretch(1, flow=0, reason=reason)
    after = stretch(1, flow=0, reason=reason, pause_s=10, back_m=-20)
    assert missed_m([stretch(1), before, after], fix=fix) == expected


def test_at_a_constant_rate_the_way_home_is_not_taken_for_canopy(missed_m):
    drive = drone({"dose.model": "constant"})
    drive.go(2)
    drive.controller.arming.stop()
    drive.go(2)
    assert missed_m(drive) == {}


def test_pulses_that_a_slow_valve_draws_out_are_no_under_dose(missed_m):
    lags = {"valve.open_lag_s": 0.12, "valve.close_lag_s": 0.25}
    drive = tractor(lags, cover=canopy_between((1.5, 4.5), (6, 9)))
    drive.go(20, 0.5)
    assert missed_m(drive) == {}
