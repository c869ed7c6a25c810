import fcntl
import os
import runpy
from pathlib import Path

import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.config import load_config
from canopy_spray.nodes.plan import plan_nodes
from canopy_spray.nodes.transport import free_orphaned_segments, ros_environment
from canopy_spray.spray.preflight import check_dose
from drive import drone

ROOT = Path(__file__).parents[2]
CLEAN = """\
/**/aerial_canopy:
  ros__parameters:
    method: occ-k
    camera: {position_m: [0.3, 0.0, -0.2], rpy_deg: [0.0, 90.0, 0.0]}
    canopy: {height_m: 2.0}
/**/spray_control:
  ros__parameters:
    dose: {model: canopy_area, litres_per_ha: 200.0}
    nozzles:
      names: [left, right]
      x_m: [0.0, 0.0]
      y_m: [1.0, -1.0]
      z_m: 0.0
      aim: down
      width_m: 1.0
      max_flow_l_min: 6.0
"""
PUMP = """\
/**/ros2_control_valves:
  ros__parameters:
    command_topic: valves/commands
    outputs: [right, left, pump]
    hardware_timeout_s: 0.3
    pump: {controls: flow, section_flow_l_min: [6.0, 6.0]}
"""


@pytest.fixture
def load(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "config.yaml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "config.yaml")

    return read


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("[0.0, 90.0, 0.0]", "[0, 90.0, 0]"),
        ("200.0", "2e2"),
        ("[0.0, 0.0]", "0"),
        ("aim: down", "aim: [Down, DOWN]"),
        ("canopy: {height_m: 2.0}", "canopy.height_m: 2"),
        ("/**/", ""),
        ("/**/", "/"),
        ("\n", "\r\n"),
        ("    method:", "    model:\n    method:"),
        ("/**/spray_control:", "/visual_odometry:\n  ros__parameters: {a: 1}\n/**/spray_control:"),
    ],
)
def test_a_file_as_people_type_it_reads_the_same(load, old, new):
    assert load(CLEAN.replace(old, new)).sections == load(CLEAN).sections


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_notepad_saves_it_reads_the_same(load, encoding):
    assert load(CLEAN, encoding).sections == load(CLEAN).sections


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("litres_per_ha", "liters_per_ha", "did you mean dose.litres_per_ha"),
        ("spray_control", "spray_contol", "did you mean spray_control"),
        ("ros__parameters", "ros_parameters", "ros__parameters"),
        ("width_m: 1.0", "width_m: 1,5", "decimal point"),
        ("width_m: 1.0", "width_m: 100 cm", "no unit"),
        ("width_m: 1.0", "width_m: .nan", "finite"),
        ("width_m: 1.0", "width_m: 100", "0.05 to 10 m"),
        ("      width_m: 1.0\n", "", "nozzles.width_m is missing"),
        ("width_m: 1.0", "width_m: 1.0\n      width_m: 2.0", "line 16"),
        ("      aim", "\taim", "line 14"),
        ("[1.0, -1.0]", "[1,0, -1,0]", "has 4 values"),
        ("model: canopy_area, ", "", "dose.model is missing"),
        ("aim: down", "aim: left", "where no camera looks"),
        ("90.0", "-90.0", "does not look down"),
        ("90.0", "1.57", "does not look down"),
        (CLEAN, "", "no section"),
        ("/**/", "/other_robot/", "/other_robot/aerial_canopy is for another namespace"),
        ("/**/spray", "/other_robot/spray", r"name it /\*\*/spray_control"),
        ("method: occ-k", "topics: {odom: wheel-odom}", "a topic takes"),
        ("method: occ-k", "model: 2024-13-45", "month"),
        ("200.0", "9" * 400, "finite"),
    ],
)
def test_a_mistake_is_named_in_one_line(load, old, new, words):
    with pytest.raises(InputError, match=words) as refusal:
        load(CLEAN.replace(old, new))
    assert "\n" not in str(refusal.value)


@pytest.mark.parametrize(
    ("key", "namespaces"),
    [
        ("/a/spray_control", ["/a"]),
        ("a/b/spray_control", ["/a/b"]),
        ("spray_control", ["/"]),
        ("/*/spray_control", ["/a", "/ab"]),
        ("/a/**/spray_control", ["/a", "/a/b"]),
        ("/**/b/spray_control", ["/a/b"]),
        ("/a/**", ["/a", "/a/b"]),
        ("/a/*", ["/a"]),
        ("/**", ["/", "/a", "/ab", "/a/b"]),
    ],
)
def test_a_section_applies_only_in_the_namespaces_that_ros_gives_it(tmp_path, key, namespaces):
    path = tmp_path / "fleet.yaml"
    path.write_text(f"{CLEAN}{key}:\n  ros__parameters: {{dose.litres_per_ha: 900}}\n")
    for namespace in ("/", "/a", "/ab", "/a/b"):
        dose = load_config(path, namespace=namespace).control.dose
        assert dose.litres_per_ha == (900 if namespace in namespaces else 200)


def test_another_robots_nodes_are_not_started_or_checked(load, tmp_path, refusal):
    load(CLEAN + PUMP.replace("**", "other_robot").replace("0.3", "nonsense"))
    path = tmp_path / "config.yaml"
    assert [node.kind for node in plan_nodes(path)] == ["aerial_canopy", "spray_control"]
    path.write_text(CLEAN.replace("/**/spray", "/other_robot/spray"))
    assert len(plan_nodes(path, namespace="other_robot")) == 2
    for words in (["run"], ["replay", tmp_path, "--out", tmp_path / "out"]):
        assert "/other_robot/spray_control is for another" in refusal(*words, "--config", path)


def test_paths_are_relative_to_the_file(load, tmp_path):
    config = load(CLEAN.replace("method: occ-k", "model: models/é 1.npz"))
    assert config.cameras["aerial_canopy"].model == tmp_path / "models/é 1.npz"


@pytest.mark.parametrize("path", sorted((ROOT / "config").glob("*.yaml")), ids=lambda one: one.stem)
def test_a_shipped_config_can_deliver_its_dose_with_its_examples_switched_on(path, load):
    assert check_dose(load_config(path).controller()).ok
    plain, mark, example = path.read_text().partition("# /**/")
    full = load(plain + (mark + example).replace("\n# ", "\n").removeprefix("# "))
    assert len(full.sections) == len(load_config(path).sections) + bool(example)


def test_two_side_cameras_feed_one_controller():
    control = load_config(ROOT / "config/ground_gnss.yaml").control
    assert control.topics.cells == ("canopy_left/cells", "canopy_right/cells")


def test_the_controller_commands_only_what_a_shared_pump_can_give(load):
    drive = drone()
    drive.controller = load(CLEAN + PUMP).controller()
    drive.inputs = drive.controller.inputs
    drive.controller.arming.arm()
    command = drive.go(1, 2, 0.3)
    assert command.flow_l_min == pytest.approx(np.full(2, command.wanted_l_min.min()))
    assert command.short_l_min.sum() == pytest.approx(np.ptp(command.wanted_l_min))


def test_simulated_time_starts_no_valve_output(load, tmp_path):
    load(CLEAN + PUMP)
    assert len(plan_nodes(tmp_path / "config.yaml")) == 3
    kinds = [node.kind for node in plan_nodes(tmp_path / "config.yaml", sim_time=True)]
    assert kinds == ["aerial_canopy", "spray_control"]


def test_discovery_stays_on_this_computer_unless_it_is_opened(monkeypatch):
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "SUBNET")
    monkeypatch.setenv("ROS_DISTRO", "humble")
    closed = ros_environment()
    assert (closed["ROS_AUTOMATIC_DISCOVERY_RANGE"], closed["ROS_LOCALHOST_ONLY"]) == (
        "LOCALHOST",
        "1",
    )
    assert not {"ROS_AUTOMATIC_DISCOVERY_RANGE", "ROS_LOCALHOST_ONLY"} & set(ros_environment(True))


@pytest.mark.parametrize(
    "name", ["fastrtps_00000000000000a", "fastdds_00000000000000a", "fastdds_port4000"]
)
def test_only_a_dead_nodes_shared_memory_is_freed(tmp_path, name):
    dead, alive, a_drivers = (
        tmp_path / one for one in (f"{name}1", f"{name}3", "fastdds_port7411")
    )
    for segment in (dead, alive, a_drivers):
        segment.touch()
        Path(f"{segment}_el").touch(), os.utime(f"{segment}_el", (0, 0))
    with Path(f"{alive}_el").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        free_orphaned_segments(tmp_path)
    assert (dead.exists(), alive.exists(), a_drivers.exists()) == (False, True, True)


def test_no_valve_is_driven_over_zenoh_until_the_network_is_opened(load, tmp_path, monkeypatch):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_zenoh_cpp")
    load(CLEAN + PUMP)
    with pytest.raises(InputError, match="rmw_zenoh_cpp may let other computers arm"):
        plan_nodes(tmp_path / "config.yaml")
    assert len(plan_nodes(tmp_path / "config.yaml", open_network=True)) == 3
    assert len(plan_nodes(tmp_path / "config.yaml", sim_time=True)) == 2


def test_the_parameter_page_is_up_to_date():
    assert (ROOT / "docs/parameters.md").read_text(encoding="utf-8") == runpy.run_path(
        str(Path(__file__).parents[2] / "docs/write_parameters.py")
    )["reference_page"]()
