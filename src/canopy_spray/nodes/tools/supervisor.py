"""The configured nodes as processes, where `ros2 launch` is not at hand."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence

from canopy_spray.base.errors import BAD_INPUT_EXIT, import_extra
from canopy_spray.nodes.plan import PlannedNode
from canopy_spray.nodes.transport import SUPERVISOR_PID, ros_environment

_RESTART_AFTER_S = 1.0
_PATIENCE_S = 5.0


def node_command(node: PlannedNode) -> list[str]:
    start = [sys.executable, "-m", "canopy_spray.nodes", node.kind]
    return [*start, "--ros-args", "-r", f"__node:={node.name}", *node.ros_arguments]


def supervise(nodes: Sequence[PlannedNode], open_network: bool = False) -> int:
    """Run until Ctrl-C or SIGTERM, or until a node refuses its input.

    A node that ends is started again, while the others go on holding flow and saying why.
    """
    import_extra("rclpy", "ros")
    environment = os.environ | ros_environment(open_network) | {SUPERVISOR_PID: str(os.getpid())}
    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stopping.set())
    running = [subprocess.Popen(node_command(node), env=environment) for node in nodes]
    restart_s: dict[int, float] = {}
    try:
        while not stopping.wait(0.05):
            codes = [process.poll() for process in running]
            if BAD_INPUT_EXIT in codes:
                break
            now_s = time.monotonic()
            for index in (index for index, code in enumerate(codes) if code is not None):
                if now_s > restart_s.setdefault(index, now_s + _RESTART_AFTER_S):
                    print(f"restarting {nodes[index].name} (exit {codes[index]})", file=sys.stderr)
                    running[index] = subprocess.Popen(node_command(nodes[index]), env=environment)
                    del restart_s[index]
    finally:
        for process in running:
            process.terminate()
        codes = [_wait(process) for process in running]
    # A node that was still importing has no handler yet, and nothing to close.
    return int(any(code not in (0, -signal.SIGTERM, -signal.SIGINT) for code in codes))


def _wait(process: "subprocess.Popen[bytes]") -> int:
    try:
        return process.wait(_PATIENCE_S)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
