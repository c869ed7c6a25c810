"""Canopy seen from a drone."""

from canopy_spray.nodes.base import run_node
from canopy_spray.nodes.camera import CameraNode


class AerialCanopy(CameraNode):
    kind = "aerial_canopy"


def main() -> int:
    return run_node(AerialCanopy)
