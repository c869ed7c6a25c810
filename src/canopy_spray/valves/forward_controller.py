"""Whether ros2_control's commands reach the valves, from what its manager lists."""

from collections.abc import Collection, Sequence
from typing import Any

from canopy_spray.base.checks import CheckResult

SUBJECT = "valve controller"


def check_controller(
    listeners: Collection[str], listed: Sequence[Any], outputs: int
) -> CheckResult:
    """`listeners` are the nodes that subscribe to the commands. `listed` are ControllerStates."""
    ours = [one for one in listed if one.name in listeners]
    if not ours:
        detail = f"no controller listens to the commands, only {', '.join(sorted(listeners))}"
        return CheckResult(False, SUBJECT, detail, "load the controller, or correct command_topic")
    controller = min(ours, key=lambda one: one.state != "active")
    name, joints = controller.name, len(controller.claimed_interfaces)
    if controller.state != "active":
        fix = f"run: ros2 control set_controller_state {name} active"
        return CheckResult(False, SUBJECT, f"{name} is {controller.state}", fix)
    detail = f"{name} is active, with {joints} joints for {outputs} outputs"
    return CheckResult(joints == outputs, SUBJECT, detail, "list one output for each joint")
