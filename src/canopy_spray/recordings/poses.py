"""What a recording has in place of a config's mounts, or of Odometry."""

from collections import deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.geometry import rotations
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages import reading
from canopy_spray.messages.transforms import MOVING_TOPIC, STATIC_TOPIC, TF, Transforms
from canopy_spray.recordings.bags.messages import MESSAGES
from canopy_spray.recordings.base import Recording

POSE = "geometry_msgs/msg/PoseStamped"
_SPAN_S, _GAP_S = 0.1, 1.0
_FASTEST_M_S = 30.0


def tf_topics(recording: Recording, name: str) -> list[str]:
    """The one of that name, or else those in a namespace."""
    topics = [one.name for one in recording.topics.values() if one.type == TF and one.count]
    return [name] if name in topics else [one for one in topics if one.endswith(name)]


def static_transforms(recording: Recording) -> Transforms:
    transforms = Transforms()
    for received in recording.messages(tf_topics(recording, STATIC_TOPIC)):
        for stamped in received.message.transforms:
            transforms.add(stamped)
    return transforms


class DerivedOdometry:
    """Poses to Odometry. The twist is from the last tenth of a second, so none comes from later."""

    def __init__(self, recording: Recording, topic: str) -> None:
        self._topic, self._count = topic, 0
        self._transforms = (
            static_transforms(recording) if topic.endswith(MOVING_TOPIC) else Transforms()
        )
        self._recent: deque[tuple[float, Array, Array]] = deque(maxlen=200)
        self._moving: set[str] = set()

    def hear(self, message: Any) -> Iterator[Any]:
        if not hasattr(message, "transforms"):
            position_m, turn = reading.xyz(message.pose.position), message.pose.orientation
            yield from self._odometry(message, np.array(position_m), reading.read_rotation(turn))
            return
        links = {self._transforms.add(one): one for one in message.transforms}
        self._moving |= links.keys()
        if not (base := self._transforms.named("base_link")):
            return
        chain = self._transforms.ancestors(base)
        odom = self._transforms.named("odom")
        world = odom if odom in chain else [*chain][-1]  # map may jump, and odom does not
        below = [*chain][: [*chain].index(world)]
        if (carrier := next((one for one in below if one in self._moving), None)) in links:
            yield from self._odometry(links[carrier], chain[world][:3, 3], chain[world][:3, :3])

    def check_heard(self) -> None:
        if not self._count:
            raise InputError(
                f"the recording has no odometry, and {self._topic} gives no moving pose of "
                "base_link; record odom, or add a vehicle_odometry preset"
            )

    def _odometry(self, stamped: Any, position_m: Array, rotation: Array) -> Iterator[Any]:
        stamp_s, recent = reading.stamp_s(stamped), self._recent
        if not np.isfinite(position_m + rotation).all() or (recent and stamp_s == recent[-1][0]):
            return
        if recent:
            step_s, step_m = stamp_s - recent[-1][0], np.linalg.norm(position_m - recent[-1][1])
            if not 0 < step_s < _GAP_S or step_m > 0.5 + _FASTEST_M_S * step_s:
                recent.clear()  # a jump is no speed
        recent.append((stamp_s, position_m, rotation))
        while len(recent) > 2 and stamp_s - recent[1][0] >= _SPAN_S:
            recent.popleft()
        if len(recent) > 1:
            first_s, first_m, first = recent[0]
            span_s, self._count = stamp_s - first_s, self._count + 1
            spin_rad_s = rotations.to_vector(rotation @ first.T) / span_s
            pose = Pose(stamp_s, position_m, rotation, (position_m - first_m) / span_s, spin_rad_s)
            yield MESSAGES.odometry(MESSAGES.header(stamped.header.stamp, "odom"), pose)
