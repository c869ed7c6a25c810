"""A ground sprayer: ros2 launch canopy_spray ground.launch.py config:=FILE model:=FILE"""

from pathlib import Path

from canopy_spray.nodes.launching import describe_launch


def generate_launch_description():
    return describe_launch(Path(__file__).parents[1] / "config/ground_gnss.yaml")
