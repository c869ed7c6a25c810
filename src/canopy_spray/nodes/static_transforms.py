"""Listen to /tf_static."""

import time
from typing import Any

import rclpy
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from canopy_spray.messages.transforms import STATIC_TOPIC, TF, Transforms
from canopy_spray.nodes.ros import message_class, ros_session

KEPT = QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
DISCOVERY_S = 3.5  # a driver announces itself every three seconds


def listen_to_transforms(node: Node) -> Transforms:
    """They fill as the node spins."""
    transforms = Transforms()

    def hear(message: Any) -> None:
        for stamped in message.transforms:
            transforms.add(stamped)

    node.create_subscription(message_class(TF), STATIC_TOPIC, hear, KEPT)
    return transforms


def heard_transforms() -> Transforms:
    """For a command that has no node of its own yet."""
    with ros_session() as stopping:
        node = rclpy.create_node("canopy_spray_doctor")
        transforms, deadline_s = listen_to_transforms(node), time.monotonic() + DISCOVERY_S
        while time.monotonic() < deadline_s and not stopping.is_set():
            rclpy.spin_once(node, timeout_sec=0.05)
        node.destroy_node()
    return transforms
