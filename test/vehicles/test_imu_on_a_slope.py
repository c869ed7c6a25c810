"""The simulated tractor's bag, through the preset as `replay` and the live node have it."""

import subprocess
import sys

import numpy as np
import pytest
import yaml

from canopy_spray.base.errors import InputError
from canopy_spray.config import load_config
from canopy_spray.messages import reading
from canopy_spray.messages.reading import Input
from canopy_spray.recordings.recording import open_recording
from canopy_spray.recordings.topics import Feed
from canopy_spray.simulation.conditions import Conditions
from canopy_spray.simulation.files import simulate
from canopy_spray.simulation.route import STEP_S
from canopy_spray.simulation.scenario import START_S, make_scenario
from canopy_spray.simulation.sensors import SITE
from canopy_spray.vehicles.presets import ThroughPreset


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    conditions = Conditions(side_slope_deg=10, sensors="gnss")
    scenario = make_scenario("ground", 4, 32, conditions=conditions)
    return simulate(scenario, tmp_path_factory.mktemp("slope"))


def errors_m(job, imu_topic):
    poses, fixes = [], []
    wanted = [
        Input("odom", reading.ODOMETRY, lambda pose, _: poses.append(pose), ""),
        Input("fix", reading.FIX, lambda fix, _: fixes.append(fix), ""),
    ]
    vehicle = load_config(job.config, {"vehicle_odometry": {"topics.imu": imu_topic}}).vehicle
    with open_recording(job.bag) as bag:
        assert "/odom" not in bag.topics
        list(Feed(bag, ThroughPreset(wanted, vehicle).inputs))
    origin_m = SITE.to_metres(fixes[0].latitude_deg, fixes[0].longitude_deg)
    steps = [round((pose.stamp_s - START_S) / STEP_S) for pose in poses]
    true_m = job.scenario.route.position_m[steps] @ (1, 1j, 0)
    return abs(origin_m + np.array([pose.xy_m for pose in poses]) - true_m)


def test_the_imu_brings_base_link_back_from_under_the_antenna(job):
    assert errors_m(job, "").mean() == pytest.approx(0.43, abs=0.02)
    assert errors_m(job, "imu").max() < 0.05


def test_a_named_imu_must_be_in_the_recording(job):
    with pytest.raises(InputError, match=r"set topics\.imu to one of /imu"):
        errors_m(job, "imu/data")


@pytest.fixture
def rig(ros_domain, tmp_path):
    from live_rig import Rig

    rig = Rig(tmp_path)
    rig.listen("odom", reading.ODOMETRY)
    yield rig
    rig.close()


def play_to_node(job, rig, **values):
    """Gives the poses that the node published, and what it said of its health."""
    section = yaml.safe_load(job.config.read_text())["/**/vehicle_odometry"]
    section["ros__parameters"] |= values
    rig.config.write_text(yaml.safe_dump({"/**/vehicle_odometry": section}))
    command = [sys.executable, "-m", "canopy_spray"]
    with subprocess.Popen([*command, "run", "--config", rig.config, "--sim-time"]) as node:
        try:
            rig.health("vehicle_odometry", "")
            subprocess.run([*command, "play", job.bag, "--wait-s", "2"], check=True)
        finally:
            node.terminate()
    said = " ".join(array.status[0].message for array in rig.heard["/diagnostics"])
    return [reading.read_pose(message) for message in rig.heard["odom"]], said


def test_live_the_pose_leans_with_the_played_imu(job, rig):
    poses, _ = play_to_node(job, rig)
    assert len(poses) > 10
    assert np.degrees([np.arccos(pose.rotation[2, 2]) for pose in poses]) == pytest.approx(
        10, abs=1.2
    )


def test_live_a_wrong_mount_gives_no_pose_and_is_named(job, rig):
    poses, said = play_to_node(job, rig, imu_rpy_deg=[180.0, 0.0, 0.0])
    assert not poses and "set imu_rpy_deg" in said
