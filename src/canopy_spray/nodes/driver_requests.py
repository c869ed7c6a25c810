"""Ask a vehicle's driver for the streams that stay off until someone asks."""

import time
from collections.abc import Callable
from typing import Any

from canopy_spray.base.errors import InputError
from canopy_spray.nodes.base import SettingsNode
from canopy_spray.nodes.patient_call import PatientCall
from canopy_spray.nodes.ros import message_class
from canopy_spray.vehicles.base import DriverService, Vehicle
from canopy_spray.vehicles.settings import VehicleSettings


def ask_driver(node: SettingsNode[VehicleSettings], vehicle: Vehicle) -> None:
    if not (service := vehicle.service):
        return
    try:
        node.every(0.25, _asker(node, vehicle, service))
    except InputError as error:
        node.get_logger().warning(f"{error}, or start the vehicle's streams yourself")


def _asker(
    node: SettingsNode[VehicleSettings], vehicle: Vehicle, service: DriverService
) -> Callable[[], None]:
    kind = message_class(service.type)
    call = PatientCall(
        node.create_client(kind, node.settings.topic(service.name)), service.period_s
    )

    def request() -> Any:
        fields = vehicle.request(node.now_s(), bool(call.response and call.response.success))
        return None if fields is None else kind.Request(**fields)

    return lambda: call.poll(time.monotonic(), request)
