"""Canopy seen from the alley."""

from canopy_spray.nodes.base import run_node
from canopy_spray.nodes.camera import CameraNode


class SideCanopy(CameraNode):
    kind = "side_canopy"


def main() -> int:
    return run_node(SideCanopy)
