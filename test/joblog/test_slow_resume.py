"""The controller's node, while a log without a checkpoint is being read."""

import subprocess
import sys
from contextlib import closing

import pytest

pytest.importorskip("rclpy", reason="ROS 2 is not installed")

from std_srvs.srv import SetBool

from canopy_spray.joblog.flow_log import read_log
from drive import drone
from live_rig import Rig
from mavlink_peer import wait_until
from spray_logs import write_drive

READS_UNTIL_TOLD = """import sys
from canopy_spray.nodes.main import main
from canopy_spray.spray.job import Job
take = Job.resume
Job.resume = lambda *ticks: (sys.stdin.read(), take(*ticks))
sys.exit(main("spray_control"))
"""


def test_zeros_go_out_and_arming_waits_for_the_coverage(ros_domain, tmp_path):
    earlier, arm = drone(has_fix=True), SetBool.Request(data=True)
    earlier.go(1)
    log = write_drive(tmp_path / "log", earlier)
    with closing(Rig(tmp_path)) as rig:
        words = [sys.executable, "-c", READS_UNTIL_TOLD, "--ros-args", "--params-file", rig.config]
        with subprocess.Popen(words, stdin=subprocess.PIPE) as node:
            try:
                assert list(rig.next("spray/flow").velocity) == [0, 0]
                refused = rig.call("arm", arm)[0]
                assert not refused.success and "still being read" in refused.message
                wait_until(lambda: read_log(log).reasons[-1, 0] == "disarmed")
                node.stdin.close()
                wait_until(lambda: rig.call("arm", arm)[0].success)
            finally:
                node.terminate()
    assert node.returncode == 0
