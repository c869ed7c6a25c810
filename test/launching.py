"""The installed launch file. Importing this skips a test where there is no launch_testing."""

import pytest

launch_testing = pytest.importorskip("launch_testing", reason="launch_testing is not installed")

from ament_index_python import PackageNotFoundError, get_package_share_path
from launch import LaunchDescription
from launch.actions import IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_testing.actions import ReadyToTest

try:
    LAUNCH_FILE = get_package_share_path("canopy_spray") / "launch/drone.launch.py"
except PackageNotFoundError:
    pytest.skip("the package is not built with colcon and sourced", allow_module_level=True)


def sprayer_launch(config):
    sprayer = IncludeLaunchDescription(
        PythonLaunchDescriptionSource(str(LAUNCH_FILE)),
        launch_arguments={"config": str(config)}.items(),
    )
    return LaunchDescription([sprayer, ReadyToTest()])
