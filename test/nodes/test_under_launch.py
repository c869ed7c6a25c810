"""The live scenarios on launch/drone.launch.py, for `colcon test` or `launch_test`."""

import sys
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

from launching import launch_testing, sprayer_launch
from live_rig import Rig
from live_scenarios import SCENARIOS
from ros_domains import own_domain

RESOURCES = ExitStack()


@pytest.mark.launch_test
def generate_test_description():
    RESOURCES.enter_context(own_domain())
    rig = Rig(Path(RESOURCES.enter_context(tempfile.TemporaryDirectory())))
    RESOURCES.callback(rig.close)
    return sprayer_launch(rig.config), {"rig": rig}


class TestRunningNodes(unittest.TestCase):
    def test_the_scenarios(self, rig):
        for name, scenario in SCENARIOS.items():
            with self.subTest(name):
                scenario(rig)


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_every_node_exited_cleanly(self, proc_info):
        from launch_testing.asserts import assertExitCodes

        RESOURCES.close()
        assertExitCodes(proc_info)
