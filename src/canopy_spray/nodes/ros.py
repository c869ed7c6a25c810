"""Starting and stopping ROS, and its message classes by name."""

import array
import os
import signal
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from canopy_spray.base.errors import InputError, import_extra
from canopy_spray.messages.writing import Messages
from canopy_spray.nodes.transport import free_orphaned_segments, fresh_port, ros_environment


@contextmanager
def ros_session(arguments: Sequence[str] = ()) -> Iterator[threading.Event]:
    """Gives an event that Ctrl-C, SIGTERM or a hang-up sets.

    rclpy's own handlers would end the context before a last zero could be sent.
    """
    rclpy = import_extra("rclpy", "ros")
    from rclpy.signals import SignalHandlerOptions

    os.environ.update(ros_environment())
    free_orphaned_segments()
    stopping = threading.Event()
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = {number: signal.signal(number, lambda *_: stopping.set()) for number in numbers}
    try:
        rclpy.init(args=list(arguments), signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise InputError(
            f"ROS does not start ({' '.join(str(error).split())[:200]}); check the arguments, "
            "and write every number in a -p list with a decimal point"
        ) from error
    try:
        with fresh_port():  # the profile is read when the first node is made
            yield stopping
    finally:
        rclpy.shutdown()
        if not stopping.is_set():  # a second Ctrl-C must not spoil a clean exit
            for number, handler in before.items():
                signal.signal(number, handler)


@cache
def message_class(type_name: str) -> Any:
    """For a name such as "sensor_msgs/msg/Image" or "std_srvs/srv/Trigger"."""
    package, kind, name = type_name.split("/")
    try:
        return getattr(import_module(f"{package}.{kind}"), name)
    except (ImportError, AttributeError) as error:
        raise InputError(f"{type_name} is not installed; install and source {package}") from error


def make_message(type_name: str, /, **fields: Any) -> Any:
    """rclpy checks any sequence but an `array.array` one element at a time."""
    kind = message_class(type_name)
    types = kind.get_fields_and_field_types()
    for name, value in fields.items():
        if isinstance(value, np.ndarray) and types[name].startswith("sequence"):
            fields[name] = array.array(value.dtype.char)
            fields[name].frombytes(np.ascontiguousarray(value).view(np.uint8).data)
    return kind(**fields)


MESSAGES = Messages(make_message)
