"""The live scenarios on plain subprocesses, and the commands that need running ROS."""

import os
import subprocess
import sys
import warnings
from contextlib import closing, suppress

import psutil
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from live_rig import CLOSED, NODES, Rig
from live_scenarios import SCENARIOS, DeafAfterKillError
from mavlink_peer import wait_until
from ros_domains import own_domain


@pytest.fixture
def rig(ros_domain, tmp_path):
    one = Rig(tmp_path)
    yield one
    one.close()


def cli(*words):
    return [sys.executable, "-m", "canopy_spray", *map(str, words)]


def test_the_scenarios(rig, tmp_path):
    try:
        run_scenarios(rig)
    except DeafAfterKillError as error:
        warnings.warn(f"{error} heard nothing after kill -9; trying once more", stacklevel=1)
        (tmp_path / "again").mkdir()
        with own_domain(), closing(Rig(tmp_path / "again")) as fresh:
            run_scenarios(fresh)


def run_scenarios(rig):
    environment = os.environ | {"ROS_AUTOMATIC_DISCOVERY_RANGE": "OFF"}  # `run` must set its own
    with subprocess.Popen(cli("run", "--config", rig.config), env=environment) as nodes:
        try:
            for name in NODES:
                environment = rig.process(name).environ()
                assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
                assert environment["FASTRTPS_DEFAULT_PROFILES_FILE"].endswith("large_images.xml")
            for name, scenario in SCENARIOS.items():
                print("scenario:", name)
                scenario(rig)
        finally:
            nodes.terminate()
    assert nodes.returncode == 0


def test_nodes_do_not_outlive_a_killed_run(rig):
    with subprocess.Popen(cli("run", "--config", rig.config)) as nodes:
        rig.spray()
        processes = [rig.process(name) for name in NODES]
        nodes.kill()
    rig.peer.wait_for(CLOSED)
    wait_until(lambda: not any(map(is_running, processes)))


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


def test_doctor_passes_a_good_sprayer_and_gives_the_fix_for_a_silent_camera(rig):
    def doctor():
        words = cli("doctor", "--config", rig.config, "--listen-s", 1.5)
        return subprocess.run(words, capture_output=True, text=True, timeout=60)

    good = doctor()
    assert good.returncode == 0, good.stdout + good.stderr
    for words in ("best_effort", " Hz, ", "look-ahead", "dose", "picture", "model"):
        assert words in good.stdout
    rig.silent = {"camera"}
    bad = doctor()
    (failure,) = [line for line in bad.stdout.splitlines() if line.startswith("FAIL")]
    assert bad.returncode == 1
    assert "/camera/image_raw" in failure
    assert "Fix: start its driver" in failure


@pytest.mark.parametrize(
    ("node", "override", "words"),
    [
        ("spray_control", "dose.litres_per_hectare:=5", "did you mean dose.litres_per_ha?"),
        ("spray_control", "arm_at_start:=true", "only with use_sim_time"),
        ("aerial_canopy", 'model:=""', "--method occ-k"),
    ],
)
def test_a_node_refuses_bad_parameters_in_one_line(rig, node, override, words):
    start = [sys.executable, "-m", "canopy_spray.nodes", node, "--ros-args", "-p", override]
    done = subprocess.run(
        [*start, "--params-file", rig.config], capture_output=True, text=True, timeout=60
    )
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2
    assert words in line


def test_the_dji_stream_is_asked_for_until_it_starts(rig):
    from std_srvs.srv import Trigger

    from canopy_spray.nodes.dji_stream import PatientCall

    calls = []

    def answer(_, response):
        calls.append(1)
        response.success = len(calls) == 2
        return response

    rig.node.create_service(Trigger, "stream", answer)
    call = PatientCall(rig.node.create_client(Trigger, "stream"), Trigger.Request())
    seconds = iter(range(0, 10**6, 1))
    wait_until(lambda: call.poll(next(seconds)) or len(calls) >= 2)
    wait_until(lambda: call.succeeded)
    call.poll(10**7)
    assert len(calls) == 2
