import subprocess
import sys

import numpy as np
import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from canopy_spray.nodes.tools.player import sensor_topics
from canopy_spray.recordings.bags.messages import header, message_type, odometry
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.recording import open_recording
from live_rig import Rig


def test_play_publishes_sensors_and_the_clock_and_never_a_command(ros_domain, tmp_path):
    layout = message_type("std_msgs/msg/MultiArrayLayout")([], 0)
    with BagWriter(tmp_path / "bag") as bag:
        for at_ns in range(10**18, 10**18 + 10**9, 10**8):
            still, vector = np.zeros(3), message_type("geometry_msgs/msg/Vector3")(0.0, 0.0, 1.0)
            stamped = header(at_ns, "")
            for topic, message in {
                "/odom": odometry(at_ns, still, np.eye(3), still, still),
                "/range": message_type("sensor_msgs/msg/Range")(
                    stamped, 0, 0.1, 0.0, 9.0, 3.0, 0.0
                ),
                "/spray/flow": message_type("sensor_msgs/msg/JointState")(
                    stamped, ["a"], *[np.ones(1)] * 3
                ),
                "/valves/commands": message_type("std_msgs/msg/Float64MultiArray")(
                    layout, np.ones(1)
                ),
                "/joy": message_type("sensor_msgs/msg/Joy")(
                    stamped, np.ones(1, "f4"), np.ones(1, "i4")
                ),
                "/setpoint_raw/attitude": message_type("geometry_msgs/msg/Vector3Stamped")(
                    stamped, vector
                ),
            }.items():
                bag.write(topic, at_ns, message)
    with open_recording(tmp_path / "bag") as recording:
        assert set(sensor_topics(recording)) == {"/odom", "/range"}
    rig = Rig(tmp_path)
    try:
        rig.listen("/clock", "rosgraph_msgs/msg/Clock")
        rig.listen("/range", "sensor_msgs/msg/Range")
        subprocess.run([sys.executable, "-m", "canopy_spray", "play", tmp_path / "bag"], check=True)
    finally:
        rig.close()
    assert rig.heard["/clock"][-1].clock.sec == 10**9
    assert rig.heard["/range"][-1].range == 3
    assert not rig.heard["spray/flow"]
