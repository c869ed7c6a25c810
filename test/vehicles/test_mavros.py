"""What MAVROS publishes when the autopilot leaves a stream out, or a sensor dies."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from canopy_spray.geometry import rotations
from canopy_spray.geometry.georeference import Fix
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages.control import ControlListener
from canopy_spray.vehicles.dji import Dji
from drive import START_S, drone, held_for
from presets import MESSAGES, Preset

DRIVERS = Path(__file__).parents[2] / "config/drivers"


def swaying(time_s):
    return rotations.from_rpy(0.01 * np.sin(time_s), 0.1, 0.5), np.array(
        [0.01 * np.cos(time_s), 0, 0]
    )


def fly(seconds=6, attitude=swaying, **ranges):
    """At 3 m/s and an altitude of 6 m. Each of `ranges` gives a topic's reading at a time."""
    preset, velocity_m_s = Preset("mavros"), 3 * np.array([np.cos(0.5), np.sin(0.5), 0])
    for time_s in np.arange(0, seconds, 0.05):
        rotation, spin_rad_s = attitude(time_s)
        pose = Pose(0, velocity_m_s * time_s + [0, 0, 6], rotation, velocity_m_s, spin_rad_s)
        preset.hear("odom", time_s, lambda header, pose=pose: MESSAGES.odometry(header, pose))
        for topic, reading_m in ranges.items():
            if (range_m := reading_m(time_s)) is not None:
                most_m = 1000 if topic == "rangefinder" else 40
                preset.fields(topic, time_s, range=range_m, min_range=0.1, max_range=most_m)
    return preset


def live(range_m):
    return lambda time_s: round(range_m + 0.02 * np.sin(7 * time_s), 2)


@pytest.mark.parametrize("topic", ["rangefinder_pub", "hrlv_ez4_pub", "rangefinder"])
def test_the_ground_is_found_below_the_take_off_point(topic):
    preset = fly(**{topic: live(18)})
    assert preset.poses[-1].height_known and not preset.vehicle.inactive_guards()
    assert preset.poses[-1].position_m[2] == pytest.approx(18, abs=0.2)


def test_with_no_range_the_guard_is_named_as_inactive():
    assert "no range is heard" in fly(1).vehicle.inactive_guards()[0]


@pytest.mark.parametrize("topic", ["rangefinder_pub", "rangefinder"])
def test_a_reading_that_sticks_in_level_flight_is_a_dead_sensor(topic):
    poses = fly(**{topic: lambda time_s: live(7)(min(time_s, 1))}).poses
    assert poses[20].height_known and not poses[80].height_known


def test_a_dead_sensor_is_not_kept_alive_by_the_message_that_repeats_it():
    dying = {
        "rangefinder_pub": lambda time_s: live(7)(time_s) if time_s < 1 else None,
        "rangefinder": lambda time_s: live(7)(min(time_s, 1)),
    }
    assert not fly(1.7, **dying).poses[-1].height_known


def test_a_first_sensor_that_faces_forwards_is_not_taken_for_the_height():
    poses = fly(rangefinder_pub=live(25), rangefinder=live(6)).poses
    assert max(pose.position_m[2] for pose in poses) == pytest.approx(6, abs=0.2)
    assert poses[-1].height_known


@pytest.mark.parametrize(
    ("attitude", "most_poses"),
    [(lambda _: (np.eye(3), np.zeros(3)), 0), (lambda time_s: swaying(min(time_s, 1)), 30)],
)
def test_without_the_attitude_stream_there_is_no_pose_and_it_is_asked_for(attitude, most_poses):
    preset = fly(attitude=attitude)
    assert len(preset.poses) <= most_poses and "EXTRA1" in preset.vehicle.problem
    assert preset.vehicle.request(START_S + 6, False) == {"message_id": 30, "message_rate": 30}


def test_only_the_streams_that_are_missing_are_asked_for_and_again_later():
    vehicle = fly(rangefinder_pub=live(6)).vehicle
    asked = iter(lambda: vehicle.request(START_S + 6, True), None)
    assert [one["message_id"] for one in asked] == [33, 24]
    assert vehicle.request(START_S + 60, True)  # as after the autopilot has rebooted


def test_a_position_without_the_receivers_status_names_the_stream():
    def fix(header):
        message = MESSAGES.fix(header, Fix(0, 45.0, 7.0, has_fix=False))
        message.position_covariance = [-1, *[0] * 8]
        return message

    preset = Preset("mavros")
    preset.hear("global", 0, fix)
    assert "GPS_RAW_INT" in preset.vehicle.problem and not preset.fixes[0].has_fix


@pytest.mark.parametrize(
    ("mode", "modes", "held"),
    [
        ("CMODE(3)", None, ""),
        ("CMODE(24)", None, ""),
        ("CMODE(6)", None, "mode_not_allowed"),
        ("CMODE(3)", ["AUTO"], ""),
        ("CMODE(5)", ["AUTO"], "mode_not_allowed"),
    ],
)
def test_a_helicopters_or_dodecacopters_numbered_modes_are_known(mode, modes, held):
    drive = drone({"autopilot": {"topic": "state", "modes": modes}})
    (state,) = [one for one in ControlListener(drive.controller).inputs() if one.topic == "state"]
    state.hear(SimpleNamespace(mode=mode, connected=True, system_status=4), drive.now_s)
    assert held_for(drive.go(1)) == [held] * 2


def test_the_drivers_files_give_what_the_presets_need():
    def parameters(name):
        return yaml.safe_load((DRIVERS / name).read_text())["/**"]["ros__parameters"]

    assert "distance_sensor" not in parameters("mavros_px4_plugins.yaml")["plugin_denylist"]
    psdk = parameters("psdk_ros2.yaml")
    assert psdk["mandatory_modules"]["liveview"]
    for rate in Dji.rates.values():
        given_hz = psdk["data_frequency"][rate.setting.split()[0].partition(".")[2]]
        assert given_hz >= rate.hz and given_hz in (1, 5, 10, 50)
