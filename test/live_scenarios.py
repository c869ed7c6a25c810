"""What running nodes must do. Each scenario takes a Rig, and leaves all four nodes running.

test/live runs them under launch_testing, and under `canopy-spray run`.
"""

import signal
import time
from functools import partial

import numpy as np
import pytest
from rcl_interfaces.srv import DescribeParameters

from canopy_spray.joblog.flow_log import read_log
from canopy_spray.messages import reading
from live_rig import CLOSED, FLOW_L_MIN, NODES, hedge_frame
from mavlink_peer import wait_until


def it_starts_disarmed_and_sends_zero(rig):
    rig.health("spray_control", "disarmed")
    rig.health("aerial_canopy", "seeing")
    flow = rig.next("spray/flow")
    assert (flow.name, list(flow.velocity), list(flow.effort)) == (
        ["left", "right"],
        [0, 0],
        [0, 0],
    )


def only_the_nozzle_over_the_hedge_sprays(rig):
    rig.spray()
    flow = rig.next("spray/flow", lambda one: any(one.velocity))
    assert list(flow.velocity) == pytest.approx([FLOW_L_MIN, 0], rel=0.01)
    assert list(flow.effort) == pytest.approx([0.4, 0], rel=0.01)


def masks_crowns_and_markers_are_published(rig):
    for name, kind in {
        "mask": reading.IMAGE,
        "overlay": reading.IMAGE,
        "crowns": reading.CLOUD,
    }.items():
        rig.listen(f"canopy/{name}", kind)
    rig.listen("canopy/markers", "visualization_msgs/msg/MarkerArray")
    mask = rig.next("canopy/mask")
    assert (mask.encoding, mask.header.frame_id) == ("mono8", "camera_optical")
    assert (np.reshape(mask.data, (180, 320)) == hedge_frame(0).mask).mean() > 0.97
    assert rig.next("canopy/overlay").encoding == "bgr8"
    cloud = rig.next("canopy/crowns")
    assert cloud.header.frame_id == "odom"
    assert reading.read_cloud(cloud)["y"] == pytest.approx(1.25, abs=1.0)
    assert len(rig.next("canopy/markers").markers) > 1


def parameters_are_described(rig):
    client = rig.node.create_client(DescribeParameters, "spray_control/describe_parameters")
    assert client.wait_for_service(20)
    (lag,) = client.call(DescribeParameters.Request(names=["valve.open_lag_s"])).descriptors
    assert (lag.read_only, lag.additional_constraints) == (True, "0 to 3 s")


def a_stop_latches(rig):
    rig.spray()
    assert rig.call("stop")[0].success
    rig.peer.wait_for(CLOSED)
    for _ in range(2):
        rig.health("spray_control", "stopped")
    assert not any(rig.next("spray/flow").velocity)
    wait_until(lambda: any("stopped" in str(text) for text in rig.peer.autopilot.texts))


def a_sensor_that_stops_closes_the_valves(rig):
    for sensor, reason in {
        "camera": "stale_camera",
        "odom": "stale_odometry",
        "fix": "no_fix",
    }.items():
        rig.spray()
        rig.silent = {sensor}
        rig.peer.wait_for(CLOSED)
        rig.health("spray_control", reason)
        assert not any(rig.next("spray/flow").velocity)
    rig.silent = {"camera"}
    assert (
        "rig (sensor_msgs/msg/Image, best_effort)" in rig.health("aerial_canopy", "nothing").message
    )


def a_bad_picture_closes_the_valves(rig):
    good = hedge_frame(0).image
    pictures = {"frozen": good, "dark": good // 30, "unreadable": good[..., 0].copy()}
    for doubt, picture in pictures.items():
        rig.spray()
        rig.picture = picture
        rig.peer.wait_for(CLOSED)
        rig.health("spray_control", f"camera_{doubt}")


def signal_node(rig, name, number):
    """Signal a node in mid-spray. Gives the times of the signal and of the valves' closing."""
    process = rig.process(name)
    sent_s = time.monotonic()
    process.send_signal(number)
    try:
        closed_s = rig.peer.wait_for(CLOSED)
    finally:
        if number == signal.SIGSTOP:
            process.resume()
    if number != signal.SIGSTOP:
        rig.process(name, other_than=process)
        if name == "spray_control":
            wait_until(lambda: "still being read" not in rig.health(name, "disarmed").message)
    return sent_s, closed_s


def a_signalled_node_closes_the_valves(rig, name):
    rig.spray()
    for number in (signal.SIGSTOP, signal.SIGKILL, signal.SIGINT, signal.SIGTERM):
        signal_node(rig, name, number)
        rig.spray()


def the_log_outlives_the_controller(rig):
    log = read_log(rig.folder / "log")
    assert {"", "disarmed", "stopped", "shutdown", "stale_camera"} <= set(log.reasons.ravel())
    assert np.nanmax(log.columns["latitude_deg"]) == pytest.approx(45, abs=1e-4)
    assert not log.description["simulated"]


SCENARIOS = {
    **{
        scenario.__name__: scenario
        for scenario in (
            it_starts_disarmed_and_sends_zero,
            only_the_nozzle_over_the_hedge_sprays,
            masks_crowns_and_markers_are_published,
            parameters_are_described,
            a_stop_latches,
            a_sensor_that_stops_closes_the_valves,
            a_bad_picture_closes_the_valves,
        )
    },
    **{
        f"signals_to_{name}": partial(a_signalled_node_closes_the_valves, name=name)
        for name in NODES
    },
    "the_log_outlives_the_controller": the_log_outlives_the_controller,
}
