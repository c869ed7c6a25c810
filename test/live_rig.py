"""The world round live nodes: a MAVROS drone flying along a hedge, and its autopilot's valves.

The hedge runs under the left nozzle only. Sensors run on the wall clock, on real rclpy.
"""

import threading
import time
from collections import defaultdict

import numpy as np
import psutil
import rclpy
import yaml
from rclpy.executors import SingleThreadedExecutor
from std_srvs.srv import SetBool, Trigger

from canopy_spray.geometry.georeference import Fix
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages import reading
from canopy_spray.nodes.base import newest
from canopy_spray.nodes.ros import MESSAGES, message_class
from canopy_spray.segmentation.base import LabelledFrame
from canopy_spray.segmentation.model_file import save_model
from canopy_spray.teaching.training import teach
from drive import DRONE, EARTH
from mavlink_peer import FakeArduPilot, MavlinkPeer, wait_until

NODES = ("vehicle_odometry", "aerial_canopy", "spray_control", "mavlink_valves")
SPEED_M_S, FLOW_L_MIN = 2.0, 2.4
OPEN, CLOSED = {9: 1400, 10: 1000}, {9: 1000, 10: 1000}
LISTENED = {
    "spray/flow": "sensor_msgs/msg/JointState",
    "/diagnostics": "diagnostic_msgs/msg/DiagnosticArray",
}


def hedge_frame(number, width=320, height=180):
    mask = np.zeros((height, width), np.uint8)
    mask[:, width // 4 : width // 2] = 255
    grain = np.random.default_rng(number).integers(0, 25, (height, width, 1))
    picture = np.where(mask[..., None], [40, 130, 50], [90, 120, 160]) + grain
    return LabelledFrame(str(number), picture.astype(np.uint8), mask)


def write_config(folder, link=None, size_px=(320, 180), **control):
    save_model(teach("texture", [hedge_frame(0, *size_px)], "aerial"), folder / "hedge.npz")
    camera = {
        "position_m": [0, 0, 0],
        "rpy_deg": [0, 90.0, 0],
        "size_px": [*size_px],
        "fov_deg": 90,
    }
    valves = {
        "link": link,
        "autopilot": "ardupilot",
        "outputs": ["left", "right"],
        "channels": [9, 10],
    }
    sections = {
        "vehicle_odometry": {"preset": "mavros"},
        "aerial_canopy": {"model": "hedge.npz", "camera": camera, "canopy": {"height_m": 2}},
        "spray_control": {**DRONE, "autopilot": {"topic": ""}, "log": {"folder": "log"}, **control},
        **({"mavlink_valves": valves} if link else {}),
    }
    config = {f"/**/{name}": {"ros__parameters": values} for name, values in sections.items()}
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    return folder / "config.yaml"


class Rig:
    """`silent` names sensors to stop, and `picture` can replace what the camera sees."""

    def __init__(self, folder):
        self.peer = MavlinkPeer(FakeArduPilot(channels=[9, 10])).__enter__()
        self.folder, self.config = folder, write_config(folder, self.peer.link)
        self.silent, self.picture = set(), None
        self.heard = defaultdict(list)
        self._context = rclpy.Context()
        self._context.init()
        self.node = node = rclpy.create_node("rig", context=self._context)
        self._odom, self._fix, self._camera = (
            node.create_publisher(message_class(kind), topic, newest(10))
            for kind, topic in (
                (reading.ODOMETRY, "/mavros/local_position/odom"),
                (reading.FIX, "/mavros/global_position/global"),
                (reading.IMAGE, "camera/image_raw"),
            )
        )
        for topic, kind in LISTENED.items():
            self.listen(topic, kind)
        self._start_s, self._frames = time.time(), 0
        node.create_timer(0.02, self._send_odometry)
        node.create_timer(0.1, self._send_frame_and_fix)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._spin, daemon=True)
        self._thread.start()

    def close(self):
        self._done.set()
        self._thread.join()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        self.peer.__exit__(None, None, None)

    def _spin(self):
        while not self._done.is_set():
            self._executor.spin_once(timeout_sec=0.05)

    def _now(self, frame):
        now_ns = time.time_ns()
        x_m = SPEED_M_S * (now_ns / 1e9 - self._start_s)
        return MESSAGES.header(MESSAGES.time(now_ns), frame), x_m

    def _send_odometry(self):
        header, x_m = self._now("map")
        pose = Pose(0, np.array([x_m, 0, 7]), np.eye(3), np.array([SPEED_M_S, 0, 0]), np.zeros(3))
        if "odom" not in self.silent:
            self._odom.publish(MESSAGES.odometry(header, pose))

    def _send_frame_and_fix(self):
        self._frames += 1
        header, x_m = self._now("camera_optical")
        if "fix" not in self.silent:
            self._fix.publish(MESSAGES.fix(header, Fix(0, *EARTH.to_degrees(x_m))))
        if "camera" not in self.silent:
            picture = hedge_frame(self._frames).image if self.picture is None else self.picture
            self._camera.publish(MESSAGES.image(header, picture))

    def listen(self, topic, kind):
        heard = self.heard[topic]
        self.node.create_subscription(message_class(kind), topic, heard.append, 50)

    def next(self, topic, suits=lambda _: True):
        """The first message from now on that suits."""
        start = len(self.heard[topic])
        return wait_until(lambda: [one for one in self.heard[topic][start:] if suits(one)])[0]

    def health(self, node, words):
        def suits(array):
            return array.status[0].name == node and words in array.status[0].message

        return self.next("/diagnostics", suits).status[0]

    def call(self, name, request=None):
        """Gives the response, and the monotonic time at which the request left."""
        request = request or Trigger.Request()
        kind = SetBool if isinstance(request, SetBool.Request) else Trigger
        client = self.node.create_client(kind, f"spray/{name}")
        assert client.wait_for_service(20)
        sent_s, call = time.monotonic(), client.call_async(request)
        wait_until(call.done, 10, lambda: f"for spray/{name}")
        self.node.destroy_client(client)
        return call.result(), sent_s

    def spray(self):
        """Arm, and wait until the valve over the hedge is open."""
        self.silent, self.picture = set(), None
        assert self.call("arm", SetBool.Request(data=True))[0].success
        try:
            self.peer.wait_for(OPEN)
        except AssertionError as error:
            latest = {one.status[0].name: one.status[0] for one in self.heard["/diagnostics"][-40:]}
            said = {name: status.message for name, status in latest.items()}
            raise AssertionError(f"no spray; the nodes say {said}") from error

    def process(self, name, other_than=None):
        def find():
            return [
                one
                for one in psutil.process_iter(["cmdline"])
                if {f"__node:={name}", str(self.config)} <= set(one.info["cmdline"] or ())
                and one != other_than
            ]

        return wait_until(find)[0]
