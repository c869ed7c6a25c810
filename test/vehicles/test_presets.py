import json

import numpy as np
import pytest

from canopy_spray.geometry import rotations
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages.reading import read_pose
from canopy_spray.spray.controller import Controller
from drive import EARTH, START_S, TRACTOR, control_settings, held_for
from presets import MESSAGES, Preset


def forward_m_s(pose):
    return pose.velocity_m_s @ pose.rotation[:, 0]


def test_a_pose_survives_the_trip_through_odometry():
    pose = Pose(5, np.arange(3.0), rotations.from_rpy(0.1, 0.2, 3), np.ones(3), -np.ones(3), False)
    back = read_pose(MESSAGES.odometry(MESSAGES.header(MESSAGES.time(5 * 10**9), ""), pose))
    for name, value in vars(pose).items():
        assert getattr(back, name) == pytest.approx(value)


@pytest.mark.parametrize(("values", "error_m"), [({}, 1.0), ({"fix_error_m": 0.05}, 0.05)])
def test_a_dji_fix_is_not_taken_for_exact(values, error_m):
    preset = Preset("dji", **values)
    preset.fix("gps_position_fused", 0, 0j)
    assert preset.fixes[-1].error_m == error_m


def fly_mavros(surface_m, altitude_m=lambda _: 6.0, seconds=30, until_s=99):
    """North at 3 m/s. Gives the distance flown and the pose at each step."""
    preset, pitch_rad = Preset("mavros"), 0.2
    along_m = 3 * (times_s := np.arange(0, seconds, 0.05))
    for time_s, y_m in zip(times_s, along_m, strict=True):
        rotation = rotations.from_rpy(0, pitch_rad, np.pi / 2)
        pose = Pose(
            0, np.array([0, y_m, altitude_m(y_m)]), rotation, np.array([0, 3, 0]), np.zeros(3)
        )
        preset.hear("odom", time_s, lambda header, pose=pose: MESSAGES.odometry(header, pose))
        if surface_m and time_s < until_s:
            range_m = (altitude_m(y_m) - surface_m(y_m)) / np.cos(pitch_rad) + 1e-4 * np.sin(y_m)
            preset.fields("rangefinder", time_s, range=range_m, min_range=0, max_range=1000)
    return along_m, preset.poses


def crowns_m(y_m):
    """Round crowns 4 m across, every 6 m."""
    off_centre_m = y_m % 6 - 3
    return 1.5 + np.sqrt(4 - off_centre_m**2) if abs(off_centre_m) < 2 else 0.0


@pytest.mark.parametrize("slope", [0, 0.08, -0.08])
def test_returns_from_crowns_are_not_taken_for_the_ground(slope):
    _, poses = fly_mavros(lambda y_m: slope * y_m + crowns_m(y_m), lambda y_m: 6 + slope * y_m)
    assert all(pose.height_known for pose in poses[5:])
    assert [pose.position_m[2] for pose in poses] == pytest.approx([6] * len(poses), abs=0.45)


def test_a_start_over_a_crown_on_higher_ground_waits_for_the_ground():
    _, poses = fly_mavros(lambda y_m: 5 + crowns_m(y_m + 3), lambda _: 11)
    known_m = [pose.position_m[2] for pose in poses[1:] if pose.height_known]
    assert len(known_m) > 500
    assert known_m == pytest.approx([6] * len(known_m), abs=0.1)


def test_a_start_over_a_hedgerow_does_not_take_its_top_for_the_ground():
    assert not any(pose.height_known for pose in fly_mavros(lambda _: 3)[1][1:])


def test_the_ground_is_found_again_after_a_ditch():
    pose = fly_mavros(lambda y_m: -1.5 * (10 < y_m < 13), seconds=6)[1][-1]
    assert pose.position_m[2] == pytest.approx(6, abs=0.05)


def test_the_height_is_unknown_after_too_long_over_a_hedgerow():
    along_m, poses = fly_mavros(lambda y_m: 3 * (y_m > 5))
    assert along_m[[pose.height_known for pose in poses]].max() == pytest.approx(65, abs=1)


def test_a_rangefinder_is_optional_but_may_not_go_silent():
    assert fly_mavros(None, seconds=1)[1][-1].height_known
    assert not fly_mavros(lambda _: 0, seconds=1.6, until_s=1)[1][-1].height_known


def fly_dji(signal_level=5, sink_m_s=0.0):
    """A left turn of radius 20 m at 3 m/s, with the height frozen at 6 m."""
    preset, jitter = Preset("dji"), np.random.default_rng(0)
    for step in range(1000):
        yaw_rad = 0.15 * step / 100
        time_s, forward = step / 100 + jitter.uniform(0, 0.004), np.exp(1j * yaw_rad)
        preset.heading("attitude", time_s, yaw_rad)
        if step % 2 == 0:
            sink = -sink_m_s * (step > 100)
            vector = MESSAGES.geometry("Vector3", (3 * forward.real, 3 * forward.imag, sink))
            preset.fields("velocity_ground_fused", time_s, vector=vector)
            preset.fields("height_above_ground", time_s, data=6.0)
        if step % 10 == 0:
            preset.fields("gps_signal_level", time_s, data=signal_level if step > 500 else 5)
            preset.fix("gps_position_fused", time_s, 20j * (1 - forward))
    return preset, 20j * (1 - forward)


def test_dji_telemetry_becomes_odometry():
    preset, place_m = fly_dji()
    pose = preset.poses[-1]
    assert pose.position_m == pytest.approx([place_m.real, place_m.imag, 6], abs=0.06)
    assert (forward_m_s(pose), pose.spin_rad_s[2]) == pytest.approx((3, 0.15), rel=0.05)
    assert pose.height_known
    assert preset.fixes[-1].has_fix


def test_a_frozen_dji_height_does_not_hide_a_descent():
    assert fly_dji(sink_m_s=0.4)[0].poses[-1].position_m[2] == pytest.approx(6 - 3.6, abs=0.6)


def test_a_weak_dji_signal_is_a_poor_fix():
    assert not fly_dji(signal_level=2)[0].fixes[-1].has_fix


def drive_tractor(legs, heading=False, rate_hz=10):
    """Each leg is seconds, speed and yaw rate. Gives the pose and the truth after each."""
    topics = {"heading": "heading"} if heading else {}
    preset, noise = Preset("gnss", antenna_m=[1.0, 0, 2.5], topics=topics), np.random.default_rng(0)
    time_s, place_m, yaw_rad, ends = 0.0, 0j, 2.0, []
    preset.fix("fix", -0.1, np.exp(1j * yaw_rad))
    for seconds, speed_m_s, yaw_rad_s in legs:
        for _ in range(seconds * rate_hz):
            time_s, yaw_rad = time_s + 1 / rate_hz, yaw_rad + yaw_rad_s / rate_hz
            place_m += speed_m_s / rate_hz * np.exp(1j * (yaw_rad - yaw_rad_s / rate_hz / 2))
            if heading:
                preset.heading("heading", time_s, yaw_rad)
            preset.fix(
                "fix", time_s, place_m + np.exp(1j * yaw_rad) + complex(*noise.normal(0, 0.01, 2))
            )
        ends.append((preset.poses[-1], place_m - np.exp(2j), yaw_rad))
    return ends


@pytest.mark.parametrize("rate_hz", [5, 10])
def test_a_gnss_track_becomes_odometry(rate_hz):
    for pose, place_m, yaw_rad in drive_tractor(
        [(5, 1.5, 0), (6, 1.5, 0.5), (4, 1.5, 0)], False, rate_hz
    ):
        assert abs(pose.xy_m - place_m) < 0.15
        assert abs(rotations.wrap_rad(pose.heading_rad - yaw_rad)) < 0.1
        assert forward_m_s(pose) == pytest.approx(1.5, rel=0.07)


def test_a_course_reversal_counts_as_reversing_until_the_next():
    ends = drive_tractor([(30, 1.5, 0), (3, 0, 0), (35, -1, 0), (1, 0, 0), (3, 1.5, 0)])
    speeds_m_s = [forward_m_s(pose) for pose, *_ in ends]
    assert speeds_m_s == pytest.approx([1.5, 0, -1, 0, 1.5], abs=0.1)


def test_backing_out_of_the_shed_is_corrected_by_driving_on():
    assert forward_m_s(drive_tractor([(6, -1, 0), (1, 0, 0), (10, 1.5, 0)])[-1][0]) > 1.4


def test_a_given_heading_sees_reversing_from_the_start():
    assert forward_m_s(drive_tractor([(2, -1, 0)], heading=True)[0][0]) < -0.9


def test_a_turn_made_without_a_fix_is_not_taken_for_reversing_for_long():
    preset = Preset("gnss")
    for step in range(700):
        if not 500 < step < 530:
            preset.fix("fix", step / 10, 0.15 * step if step <= 500 else 3j + 0.15 * (1030 - step))
    assert forward_m_s(preset.poses[-100]) > 1.4


def test_noise_does_not_turn_a_parked_tractor_round():
    preset, noise = Preset("gnss"), np.random.default_rng(0)
    for step in range(1500):
        wander_m = complex(*noise.normal(0, 0.1, 2)) * (step > 100)
        preset.fix("fix", step / 5, 0.3 * min(step, 100) + wander_m)
    assert max(abs(pose.heading_rad) for pose in preset.poses) < 1


def drive_with_gaps(legs, noise_m=0.01, seed=0, rate_hz=10):
    """Each leg is seconds, speed, yaw rate and whether there is a fix. Gives, for each pose of
    each leg, its heading's error and whether the preset says that it knows which way it faces.
    """
    preset, noise = Preset("gnss"), np.random.default_rng(seed)
    time_s, place_m, yaw_rad, results = 0.0, 0j, 2.0, []
    for seconds, speed_m_s, yaw_rad_s, has_fix in legs:
        seen = []
        for _ in range(round(seconds * rate_hz)):
            time_s, yaw_rad = time_s + 1 / rate_hz, yaw_rad + yaw_rad_s / rate_hz
            place_m += speed_m_s / rate_hz * np.exp(1j * yaw_rad)
            if has_fix:
                preset.fix("fix", time_s, place_m + complex(*noise.normal(0, noise_m, 2)))
            while preset.poses:
                pose = preset.poses.pop()
                error_rad = abs(rotations.wrap_rad(pose.heading_rad - yaw_rad))
                seen.append((error_rad, pose.facing_known))
        results.append(np.array(seen).reshape(-1, 2).T)
    return results


ALLEY, PARKED, REVERSE = (25, 1.5, 0, True), (3, 0, 0, True), (20, -1, 0, True)
GAPS_WITH_NO_TURN = {
    "parked for 2 s": [PARKED, (2, 0, 0, False)],
    "parked for 10 min": [PARKED, (600, 0, 0, False)],
    "parked, with a fix that comes and goes": [PARKED, *[(5, 0, 0, False), (0.3, 0, 0, True)] * 4],
    "rolling to a stop under a tree": [(0.6, 1.5, 0, False), (60, 0, 0, False), PARKED],
    "changing gear": [(1, 1, 0, False), (1, 0, 0, False), (1, -1, 0, False)],
    "driving on under a net": [(8, 1.5, 0, False), (2, 1.5, 0, True), PARKED],
    "on a bend": [(2, 1.5, 0.3, False), (2, 1.5, 0, True), PARKED],
}


@pytest.mark.parametrize("name", GAPS_WITH_NO_TURN)
def test_a_gap_with_no_room_to_turn_round_keeps_the_direction(name):
    error_rad, is_known = drive_with_gaps([ALLEY, *GAPS_WITH_NO_TURN[name], REVERSE])[-1]
    assert error_rad.max() < 0.2
    assert is_known[10:].all()


UNSEEN_TURNS = {
    "on the headland": [(6, 1.5, np.pi / 6, False)],
    "in a shed": [(4, 1.5, 0, False), (20, 0, np.pi / 20, False), (4, 1.5, 0, False)],
    "at a crawl": [(40, 0.2, np.pi / 40, True)],
}


@pytest.mark.parametrize("name", UNSEEN_TURNS)
@pytest.mark.parametrize("then", [(30, 1.5, 0, True), REVERSE], ids=["forwards", "backwards"])
def test_after_an_unseen_turn_a_wrong_direction_is_never_given_as_known(name, then):
    error_rad, is_known = drive_with_gaps([ALLEY, *UNSEEN_TURNS[name], then])[-1]
    assert not is_known[error_rad > 0.5].any()
    assert (is_known[-1] and error_rad[-1] < 0.1) == (then != REVERSE)


def test_a_jump_of_the_fix_does_not_turn_a_parked_tractor():
    preset = Preset("gnss")
    for step in range(400):
        preset.fix("fix", step / 10, 0.15 * min(step, 250) + 4j * (step > 300))
    assert max(abs(pose.heading_rad) for pose in preset.poses) < 0.01
    assert preset.poses[-1].facing_known


def test_a_start_is_taken_as_forwards_at_once_but_is_known_only_after_30_m():
    ((error_rad, is_known),) = drive_with_gaps([ALLEY])
    assert error_rad[1:].max() < 0.2
    assert 0.15 * is_known.argmax() == pytest.approx(30, abs=1.5)
    backing, driving = drive_with_gaps([REVERSE, (60, 1.5, 0, True)])
    assert not backing[1].any()
    assert driving[0][driving[1] > 0].max() < 0.1


@pytest.mark.parametrize("speed_m_s", [1.5, -1.5])
def test_until_the_direction_is_known_neither_side_can_reach_the_ditch(tmp_path, speed_m_s):
    ditch = tmp_path / "ditch.geojson"
    line = EARTH.coordinates(np.array([-99 + 5j, 99 + 5j])).tolist()
    ditch.write_text(json.dumps({"type": "LineString", "coordinates": line}))
    dose = {"model": "constant", "row_spacing_m": 4}
    changes = {"dose": dose, "zones": {"no_spray": ditch, "no_spray_buffer_m": 4}}
    controller, preset = Controller(control_settings(TRACTOR, changes)), Preset("gnss")
    controller.arming.arm()
    commands = []
    for step in range(250):  # it faces east, so the left nozzle points at the ditch
        now_s = START_S + step / 10
        preset.fix("fix", step / 10, speed_m_s * step / 10 + 0j)
        if preset.poses:
            controller.inputs.add_pose(preset.poses[-1], now_s)
        controller.inputs.add_fix(preset.fixes[-1], now_s)
        commands.append(controller.tick(now_s))
    assert not any(command.flow_l_min[0] for command in commands[:195])
    assert set(held_for(commands[100])) == {"no_spray_zone", "facing_unknown"}
    if speed_m_s > 0:
        assert held_for(commands[-1]) == ["no_spray_zone", ""]
