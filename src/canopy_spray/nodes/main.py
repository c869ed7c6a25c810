"""Run one node until it is told to stop."""

import os
import sys
from contextlib import ExitStack
from pathlib import Path
from pkgutil import resolve_name

import cv2
from rclpy.executors import SingleThreadedExecutor

from canopy_spray.base.errors import BAD_INPUT_EXIT, InputError
from canopy_spray.nodes.ros import ros_session
from canopy_spray.nodes.transport import SUPERVISOR_PID

NODE_CLASSES = {  # by name, so that a node loads only what it uses
    "aerial_canopy": "camera:CameraNode",
    "side_canopy": "camera:CameraNode",
    "spray_control": "spray_control:SprayControl",
    "vehicle_odometry": "vehicle_odometry:VehicleOdometry",
    "mavlink_valves": "mavlink_valves:MavlinkValves",
    "ros2_control_valves": "ros2_control_valves:Ros2ControlValves",
    "pruning_board": "pruning_board:PruningBoard",
}


def main(kind: str = "") -> int:
    """An installed executable is named after its kind of node."""
    kind = kind or Path(sys.argv[0]).name
    words, files = sys.argv[1:], []
    while "--params-file" in words[:-1]:
        at = words.index("--params-file")
        files.append(Path(words[at + 1]))
        del words[at : at + 2]
    cv2.setNumThreads(1)
    supervisor = os.environ.get(SUPERVISOR_PID)
    node_class = resolve_name(f"canopy_spray.nodes.{NODE_CLASSES[kind]}")
    with ExitStack() as stack:
        try:
            stopping = stack.enter_context(ros_session([sys.argv[0], *words]))
            node = node_class(kind, files)
            node.start()
        except (InputError, OSError) as error:
            print(f"{kind}: {error}", file=sys.stderr)
            return BAD_INPUT_EXIT
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        try:
            while not stopping.is_set() and supervisor in (None, str(os.getppid())):
                executor.spin_once(timeout_sec=0.05)
        finally:
            node.finish()
            node.destroy_node()
    return 0
