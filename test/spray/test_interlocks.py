from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canopy_spray.canopy.cells import Doubt, unknown_cells
from canopy_spray.geometry.georeference import Fix
from canopy_spray.messages.control import ControlListener
from canopy_spray.spray.controller import Controller
from canopy_spray.spray.reasons import ROUTINE, Reason
from drive import CELLS, START_S, control_settings, drone, held_for, refusal_to_arm, tractor

NAN = np.full(3, np.nan)


def held(command):
    """The one reason for which every nozzle is shut."""
    assert not command.flow_l_min.any()
    assert not command.duty.any()
    (reason,) = set(held_for(command))
    assert reason
    return reason


def spraying(*changes, **state):
    drive = drone(*changes, **state)
    assert drive.go(1).flow_l_min.all()
    return drive


def test_it_starts_disarmed():
    assert held(Controller(control_settings()).tick(START_S)) == "disarmed"


def test_a_stop_latches_until_it_is_armed_again():
    drive = spraying()
    drive.controller.arming.stop()
    assert held(drive.go(0.02)) == held(drive.go(2)) == "stopped"
    assert refusal_to_arm(drive.controller, drive.now_s) == ""
    assert drive.go(0.02).flow_l_min.all()


@pytest.mark.parametrize(
    ("source", "reason"), [("odom", "stale_odometry"), (CELLS, "stale_camera"), ("fix", "no_fix")]
)
def test_a_silent_input_holds_flow_within_0_6_s_and_recovers(source, reason):
    drive = spraying(has_fix=True)
    drive.silent = {source}
    assert held(drive.go(0.54)) == held(drive.go(1)) == reason
    drive.silent = set()
    assert drive.go(0.3).flow_l_min.all()


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda d: d.pose(stamp_s=d.now_s + 5), "odometry_future"),
        (lambda d: d.pose(stamp_s=d.now_s - 0.1), "odometry_out_of_order"),
        (lambda d: d.pose(position_m=NAN), "odometry_invalid"),
        (lambda d: d.pose(velocity_m_s=NAN), "odometry_invalid"),
        (lambda d: d.pose(rotation=np.full((3, 3), np.nan)), "odometry_invalid"),
    ],
)
def test_bad_odometry_holds_flow_and_does_not_poison_what_follows(fault, reason):
    drive = spraying()
    drive.inputs.add_pose(fault(drive), drive.now_s)
    assert held(drive.go(0.02)) == reason
    assert drive.go(0.4).flow_l_min.all()


@pytest.mark.parametrize(
    ("shift_s", "spoil", "reason"),
    [
        (5, None, "camera_future"),
        (-0.3, None, "camera_out_of_order"),
        (0.01, ("x", np.nan), "camera_invalid"),
        (0.01, ("cover", 7), "camera_invalid"),
        (0.01, ("size", 0.5), "camera_invalid"),
    ],
)
def test_bad_cells_hold_flow(shift_s, spoil, reason):
    drive = spraying()
    cells = drive.cells(0)
    if spoil:
        cells[spoil[0]] = spoil[1]
    drive.inputs.add_cells(CELLS, drive.now_s + shift_s, cells, drive.now_s)
    assert held(drive.go(0.02)) == reason
    assert drive.go(0.4).flow_l_min.all()


@pytest.mark.parametrize("doubt", [Doubt.dark, Doubt.frozen, Doubt.unreadable, Doubt.no_pose])
def test_one_failed_frame_costs_nothing_and_a_run_of_them_holds_flow(doubt):
    drive = spraying()
    drive.cells = lambda _: unknown_cells(doubt)
    assert drive.go(0.2).flow_l_min.all()
    assert held(drive.go(0.34)) == f"camera_{doubt.name}"


def test_a_frozen_picture_on_one_side_leaves_the_other_spraying():
    drive = tractor()
    drive.go(1)
    drive.cells = lambda side, good=drive.cells: (
        good(side) if side < 0 else unknown_cells(Doubt.frozen)
    )
    assert held_for(drive.go(0.6)) == ["camera_frozen", ""]


def test_one_dead_camera_of_two_holds_both_sides():
    drive = tractor()
    drive.go(1)
    drive.silent = {"left"}
    assert held(drive.go(0.54)) == "stale_camera"


@pytest.mark.parametrize("jump", [{"place_m": 3j}, {"heading_rad": 1.0}])
def test_an_odometry_jump_holds_flow_and_clears_the_map(jump):
    drive = spraying()
    vars(drive).update(jump)
    drive.silent = {CELLS}
    assert held(drive.go(0.02)) == "odometry_jump"
    assert held(drive.go(0.36)) == "unseen"


@pytest.mark.parametrize("ticks", [-50_000, 50_000])
def test_a_clock_that_jumps_holds_flow_and_then_recovers(ticks):
    drive = spraying()
    drive.ticks += ticks
    assert held(drive.go(0.02)) == "clock_jump"
    assert drive.go(0.6).flow_l_min.all()


def test_a_clock_that_stops_holds_flow():
    drive = spraying()
    assert held(drive.controller.tick(drive.now_s, drive.now_s + 0.4)) == "clock_stopped"


@pytest.mark.parametrize(
    ("speed_m_s", "state", "reason"),
    [
        (6, {}, "too_fast"),
        (0.1, {}, "too_slow"),
        (-2, {}, "reversing"),
        (2, {"height_m": 11}, "too_high"),
        (2, {"height_m": -2}, "too_low"),
        (2, {"roll_rad": 0.5}, "tilted"),
    ],
)
def test_motion_out_of_range_holds_flow(speed_m_s, state, reason):
    assert held(drone(**state).go(1, speed_m_s)) == reason


def test_flying_along_the_boom_is_a_fault_and_not_routine():
    drive = drone(drift_m_s=2j)
    assert held(drive.go(1, 0)) == "moving_sideways"
    assert Reason.moving_sideways not in ROUTINE


def test_a_drone_may_be_allowed_to_fly_tail_first():
    assert drone({"limits.allow_reverse": True}).go(1, -2).flow_l_min == pytest.approx(2.4)


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        (lambda d: d.fix(has_fix=False), "poor_fix"),
        (lambda d: d.fix(error_m=8), "poor_fix"),
        (lambda d: Fix(d.now_s, np.nan, np.nan), "no_fix"),
        (lambda d: Fix(d.now_s, 0, 0), "no_fix"),
    ],
)
def test_a_poor_fix_holds_flow(fault, reason):
    drive = spraying(has_fix=True)
    drive.inputs.add_fix(fault(drive), drive.now_s)
    assert held(drive.go(0.02)) == reason


def test_an_empty_tank_holds_flow_until_a_refill():
    drive = spraying({"job.tank_l": 0.2})
    assert held(drive.go(3)) == "tank_empty"
    assert sum(one.flow_l_min.sum() for one in drive.commands) / 3000 == pytest.approx(
        0.2, abs=0.003
    )
    drive.controller.job.refill()
    assert drive.go(0.02).flow_l_min.all()


def listening_to(topic, changes):
    """A drive that hears `drive.message` on this topic before each tick, unless it is None."""
    drive = drone(changes)
    (handle,) = [
        one.handle for one in ControlListener(drive.controller).inputs() if one.topic == topic
    ]
    drive.before_tick = lambda: drive.message and handle(drive.message, drive.now_s)
    return drive


def autopilot(mode="AUTO", system_status=4, connected=True):
    return SimpleNamespace(mode=mode, system_status=system_status, connected=connected)


def test_a_mode_that_is_not_allowed_or_a_silent_autopilot_holds_flow():
    drive = listening_to("state", {"autopilot.topic": "state"})
    drive.message = autopilot("RTL")
    assert held(drive.go(1)) == "mode_not_allowed"
    drive.message = autopilot()
    assert drive.go(0.02).flow_l_min.all()
    drive.message = None
    assert held(drive.go(2.6)) == "autopilot_silent"


@pytest.mark.parametrize(
    ("kind", "normal", "failsafe"),
    [
        ("mavros", autopilot(), autopilot(system_status=5)),
        ("mavros", autopilot("AUTO.MISSION"), autopilot(connected=False)),
        ("dji", SimpleNamespace(display_mode=6), SimpleNamespace(display_mode=15)),
    ],
)
def test_a_failsafe_latches_off(kind, normal, failsafe):
    drive = listening_to("state", {"autopilot": {"topic": "state", "kind": kind}})
    drive.message = normal
    assert drive.go(1).flow_l_min.all()
    drive.message = failsafe
    assert held(drive.go(0.02)) == refusal_to_arm(drive.controller, drive.now_s) == "failsafe"
    drive.message = normal
    assert held(drive.go(1)) == "failsafe"


def with_switch(**more):
    drive = listening_to(
        "rc", {"switch": {"topic": "rc", "kind": "rc_in", "refill_channel": 2}, **more}
    )
    drive.controller.arming.stop(Reason.disarmed)

    def move(pulse_us, refill_us=1000):
        drive.message = SimpleNamespace(channels=[pulse_us, refill_us])
        return drive.go(0.2)

    return drive, move


def test_a_switch_left_on_does_not_arm():
    _, move = with_switch()
    assert held(move(1500)) == held(move(2000)) == "disarmed"


def test_the_switch_arms_selects_constant_rate_and_stops():
    drive, move = with_switch()
    drive.cover = lambda place_m, _: np.zeros(place_m.shape)
    move(1000)
    command = move(1490)
    assert held_for(command) == ["", ""]
    assert not command.flow_l_min.any()
    assert move(2010).flow_l_min == pytest.approx(2.4)
    assert held(move(990)) == refusal_to_arm(drive.controller, drive.now_s) == "stopped"


def test_a_lost_switch_stops_and_its_return_does_not_restart():
    drive, move = with_switch()
    move(1000)
    assert move(1500).flow_l_min.all()
    drive.message = None
    assert held(drive.go(0.54)) == held(move(1500)) == "switch_lost"


@pytest.mark.parametrize("pulse_us", [0, 1250, 65535])
def test_a_senseless_switch_reading_stops_and_never_arms(pulse_us):
    _, move = with_switch()
    move(1000), move(2000)
    assert held(move(pulse_us)) == held(move(2000)) == "switch_lost"


def test_one_stray_off_reading_does_not_arm():
    drive, move = with_switch()
    move(1500)
    drive.message = SimpleNamespace(channels=[1000, 1000])
    drive.go(0.02)
    assert held(move(1500)) == "disarmed"


def test_a_fix_that_jumps_against_odometry_holds_flow_until_it_settles():
    drive = spraying(has_fix=True)
    drive.go(2)
    drive.odom_origin_m = 30j
    assert held(drive.go(0.1)) == held(drive.go(0.8)) == "fix_jump"
    assert drive.go(0.4).flow_l_min.all()


def test_a_fix_once_a_second_leaves_no_stripes():
    drive = spraying()
    drive.before_tick = lambda: drive.ticks % 50 or drive.inputs.add_fix(drive.fix(), drive.now_s)
    drive.go(6)
    assert all(command.flow_l_min.all() for command in drive.commands[50:])


def test_a_twist_that_disagrees_with_the_positions_holds_flow():
    drive = spraying()
    drive.pose = lambda pose=drive.pose: pose(velocity_m_s=np.array([4.5, 0, 0]))
    assert held(drive.go(0.6, 1)) == "odometry_slip"


def test_the_refill_button_counts_only_while_switched_off():
    _, move = with_switch(job={"tank_l": 1})
    move(1000), move(1500)
    assert move(1500, 2000).tank_l < 1
    move(1000)
    assert move(1000, 2000).tank_l == 1


wild = st.floats() | st.floats(-10, 10)
STEPS = st.one_of(
    st.tuples(st.just("go"), st.floats(-3, 7), st.floats(-2, 2)),
    st.tuples(st.just("pose"), st.sampled_from(["position_m", "velocity_m_s", "spin_rad_s"]), wild),
    st.tuples(
        st.just("cells"), st.sampled_from(["x", "z", "cover", "depth", "weight", "size"]), wild
    ),
    st.tuples(st.just("fix"), wild, wild),
    st.tuples(st.just("clock"), st.integers(-500, 500), st.none()),
    st.tuples(st.just("arm"), st.booleans(), st.none()),
)
VOLUME = {
    "dose": {"model": "canopy_volume", "litres_per_ha": None, "litres_per_m3": 0.05},
    "canopy.depth_m": 0.5,
}


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@settings(max_examples=80, deadline=None, derandomize=True, database=None)
@given(st.sampled_from([drone, tractor]), st.booleans(), st.lists(STEPS, max_size=15))
def test_any_messages_give_finite_flow_within_limits_and_none_when_disarmed(vehicle, volume, steps):
    drive, armed = vehicle(VOLUME if volume else {}, depth_m=0.5), True
    drive.go(0.2)
    for action, first, second in steps:
        soon_s = drive.now_s + 0.01
        if action == "pose":
            drive.inputs.add_pose(drive.pose(stamp_s=soon_s, **{first: np.full(3, second)}), soon_s)
        elif action == "cells":
            cells = drive.cells(vehicle is tractor)
            cells[first][::3] = second
            drive.inputs.add_cells(drive.settings.topics.cells[0], soon_s, cells, soon_s)
        elif action == "fix":
            drive.has_fix = True
            drive.inputs.add_fix(Fix(soon_s, first, second), soon_s)
        elif action == "clock":
            drive.ticks += first
        elif action == "arm":
            armed = first
            refusal_to_arm(drive.controller, soon_s) if armed else drive.controller.arming.stop()
        drive.commands = [drive.controller.tick(soon_s)] if action != "clock" else []
        drive.go(0.1, *((first, second) if action == "go" else ()))
        for command in drive.commands:
            assert ((command.flow_l_min >= 0) & (command.flow_l_min <= 6 * armed)).all()
            assert ((command.duty >= 0) & (command.duty <= 1)).all()
            assert not command.flow_l_min[np.array(held_for(command)) != ""].any()
