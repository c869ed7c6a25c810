"""ArduPilot or PX4 through MAVROS."""

import math
from functools import cached_property
from typing import Any

from canopy_spray.messages import reading
from canopy_spray.messages.reading import Input
from canopy_spray.vehicles.base import Vehicle
from canopy_spray.vehicles.ground import GroundEstimator


class Mavros(Vehicle):
    @cached_property
    def _ground(self) -> GroundEstimator:
        return GroundEstimator(self.settings.height, bool(self.settings.topics.range))

    def inputs(self) -> list[Input]:
        topic, named = self.settings.topic, self.settings.topics.range
        found = [
            # Not global_position/local, whose twist is east, north and down.
            Input(topic("local_position/odom"), reading.ODOMETRY, self._odometry, "topics.prefix"),
            Input(topic("global_position/global"), reading.FIX, self._fix, "topics.prefix", False),
        ]
        if named != "" and not self.settings.height.on_ground:
            ranges = named or topic("rangefinder/rangefinder")
            found.append(
                Input(ranges, "sensor_msgs/msg/Range", self._range, "topics.range", bool(named))
            )
        return found

    def _odometry(self, message: Any, now_s: float) -> None:
        self._on_pose(self._ground.above_ground(reading.read_pose(message), now_s), now_s)

    def _fix(self, message: Any, now_s: float) -> None:
        self._on_fix(reading.read_fix(message), now_s)

    def _range(self, message: Any, now_s: float) -> None:
        in_range = message.min_range < message.range < message.max_range
        self._ground.hear(message.range if in_range else math.nan, now_s, is_vertical=False)
