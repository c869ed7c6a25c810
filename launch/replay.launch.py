"""The live nodes on a bag: ros2 launch canopy_spray replay.launch.py bag:=BAG config:=FILE"""

from pathlib import Path

from canopy_spray.nodes.launching import describe_launch


def generate_launch_description():
    return describe_launch(Path(__file__).parents[1] / "config/replay.yaml", replay=True)
