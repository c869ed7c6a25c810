"""Ask ros2_control's manager whether the valves' controller is at work."""

from contextlib import suppress
from pathlib import PurePosixPath

from rclpy.node import Node

from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import InputError
from canopy_spray.nodes.patient_call import PatientCall
from canopy_spray.nodes.ros import message_class
from canopy_spray.valves.forward_controller import SUBJECT, check_controller
from canopy_spray.valves.settings import Ros2ControlSettings

_LIST = "controller_manager_msgs/srv/ListControllers"
_ASK_EVERY_S, _SILENCE_S = 1.0, 4.0


class ControllerWatch:
    def __init__(self, node: Node, settings: Ros2ControlSettings) -> None:
        self._node, self._outputs = node, len(settings.outputs)
        self._topic = node.resolve_topic_name(settings.command_topic)
        beside = str(PurePosixPath(self._topic).parent.parent / "controller_manager")
        self._manager = beside if settings.manager is None else settings.manager
        self._call: PatientCall | None = None
        with suppress(InputError):
            if self._manager:
                client = node.create_client(
                    message_class(_LIST), f"{self._manager}/list_controllers"
                )
                self._call = PatientCall(client, _ASK_EVERY_S)

    def poll(self, steady_s: float) -> None:
        if self._call:
            self._call.poll(steady_s, message_class(_LIST).Request)

    def check(self, steady_s: float) -> CheckResult:
        subscribers = self._node.get_subscriptions_info_by_topic(self._topic)
        listeners = {one.node_name for one in subscribers if "rosbag2" not in one.node_name}
        if not listeners:
            fix = "start the forward command controller, or correct command_topic"
            return CheckResult(False, SUBJECT, f"no controller listens to {self._topic}", fix)
        if not self._manager:
            return CheckResult(True, SUBJECT, f"{min(listeners)} listens; its state is not checked")
        if self._call and steady_s - self._call.answered_s < _SILENCE_S:
            return check_controller(listeners, self._call.response.controller, self._outputs)
        detail = f"{self._manager} does not answer" if self._call else f"{_LIST} is not installed"
        fix = 'source and start ros2_control, or set manager ("" if the listener is not from it)'
        return CheckResult(False, SUBJECT, detail, fix)
