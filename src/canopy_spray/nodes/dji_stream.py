"""Start psdk_ros2's camera stream, which stays off until it is asked."""

import time
from importlib import import_module
from typing import Any

from canopy_spray.nodes.base import SettingsNode
from canopy_spray.vehicles.settings import VehicleSettings

_PATIENCE_S = 5.0


class PatientCall:
    """Calls a service until it succeeds, and never waits: this one is known to hang."""

    def __init__(self, client: Any, request: Any) -> None:
        self._client, self._request = client, request
        self._call: Any = None
        self._called_s = -_PATIENCE_S

    @property
    def succeeded(self) -> bool:
        return bool(self._call and self._call.done() and self._call.result().success)

    def poll(self, steady_s: float) -> None:
        if self.succeeded:
            return
        if steady_s - self._called_s >= _PATIENCE_S and self._client.service_is_ready():
            if self._call:
                self._client.remove_pending_request(self._call)
            self._call, self._called_s = self._client.call_async(self._request), steady_s


def start_stream(node: SettingsNode[VehicleSettings]) -> None:
    try:
        service = import_module("psdk_interfaces.srv").CameraSetupStreaming
    except ImportError:
        node.get_logger().warning("psdk_interfaces is not sourced, so start the stream yourself")
        return
    client = node.create_client(service, node.settings.topic("camera_setup_streaming"))
    request = service.Request(payload_index=1, start_stop=True, decoded_output=True)
    call = PatientCall(client, request)
    node.every(0.5, lambda: call.poll(time.monotonic()))
