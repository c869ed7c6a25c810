"""The live scenarios on launch/drone.launch.py, for `colcon test` or `launch_test`."""

import sys
import tempfile
import unittest
from contextlib import ExitStack
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="launch_testing is not installed")
sys.path.insert(0, str(Path(__file__).parents[1]))

import launch_testing.actions
import launch_testing.asserts
from ament_index_python import PackageNotFoundError, get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource

from live_rig import Rig
from live_scenarios import SCENARIOS
from ros_domains import own_domain

try:
    LAUNCH_FILE = get_package_share_path("canopy_spray") / "launch/drone.launch.py"
except PackageNotFoundError:
    pytest.skip("the package is not built with colcon and sourced", allow_module_level=True)

RESOURCES = ExitStack()


@pytest.mark.launch_test
def generate_test_description():
    RESOURCES.enter_context(own_domain())
    rig = Rig(Path(RESOURCES.enter_context(tempfile.TemporaryDirectory())))
    RESOURCES.callback(rig.close)
    sprayer = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(LAUNCH_FILE)),
        launch_arguments={"config": str(rig.config)}.items(),
    )
    return LaunchDescription([sprayer, launch_testing.actions.ReadyToTest()]), {"rig": rig}


class TestRunningNodes(unittest.TestCase):
    def test_the_scenarios(self, rig):
        for name, scenario in SCENARIOS.items():
            with self.subTest(name):
                scenario(rig)


@launch_testing.post_shutdown_test()
class TestAfterShutdown(unittest.TestCase):
    def test_every_node_exited_cleanly(self, proc_info):
        RESOURCES.close()
        launch_testing.asserts.assertExitCodes(proc_info)
