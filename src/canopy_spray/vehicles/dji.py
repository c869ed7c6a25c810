"""A DJI aircraft through psdk_ros2, which publishes no odometry of its own."""

import math
from collections import deque
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry import rotations
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages import reading
from canopy_spray.messages.reading import Input
from canopy_spray.vehicles.base import DriverService, Rate, Vehicle
from canopy_spray.vehicles.ground import GroundEstimator

_TIMEOUT_S = 0.15
_SPIN_SPAN_S = 0.1  # stamps are times of receipt, too uneven to difference one by one
_PULL = 0.2  # of the gap to each fix
_SNAP_M = 3.0
_GOOD_SIGNAL_LEVEL = 5  # psdk_ros2's own bar; its fixes never set their status


class Dji(Vehicle):
    """Velocity carries the position between fixes, and each fix pulls it back."""

    service = DriverService("camera_setup_streaming", "psdk_interfaces/srv/CameraSetupStreaming", 5)
    rates: ClassVar = {
        topic: Rate(hz, f"data_frequency.{key} in psdk_ros2's parameters")
        for topic, key, hz in (
            ("attitude", "attitude", 50),
            ("velocity_ground_fused", "velocity", 10),
            ("gps_position_fused", "gps_fused_position", 5),
            ("gps_signal_level", "gps_data", 1),
            ("height_above_ground", "control_information", 10),
            ("gimbal_angles", "gimbal_data", 10),
            ("display_mode", "flight_status", 1),
            ("rc", "rc_channels_data", 10),
        )
    }

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._ground = GroundEstimator(self.settings.height, has_sensor=True)
        self._attitudes: deque[tuple[float, Array]] = deque(maxlen=100)
        self._position_m, self._velocity_m_s = np.zeros(3), np.zeros(3)
        self._stamp_s: float | None = None
        self._is_placed, self._good_signal = False, True

    def inputs(self) -> list[Input]:
        heard = [
            ("attitude", reading.QUATERNION, self._attitude, True),
            ("velocity_ground_fused", reading.VECTOR, self._velocity, True),
            ("gps_position_fused", reading.FIX, self._fix, True),
            ("height_above_ground", "std_msgs/msg/Float32", self._height, True),
            ("gps_signal_level", "std_msgs/msg/UInt8", self._signal, False),
        ]
        return [
            Input(self.settings.topic(name), kind, handle, "topics.prefix", required)
            for name, kind, handle, required in heard
        ]

    def request(self, now_s: float, has_succeeded: bool) -> dict[str, Any] | None:
        stream = {"payload_index": 1, "start_stop": True, "decoded_output": True}
        return None if has_succeeded else stream

    def _attitude(self, message: Any, _: float) -> None:
        stamp_s = reading.stamp_s(message)
        self._attitudes.append((stamp_s, reading.read_rotation(message.quaternion)))
        while len(self._attitudes) > 2 and not 0 <= stamp_s - self._attitudes[1][0] < _SPIN_SPAN_S:
            self._attitudes.popleft()

    def _velocity(self, message: Any, now_s: float) -> None:
        stamp_s, velocity_m_s = reading.stamp_s(message), np.array(reading.xyz(message.vector))
        if not np.isfinite(velocity_m_s).all():
            return
        if self._stamp_s is not None and 0 < stamp_s - self._stamp_s < 1:
            self._position_m += (velocity_m_s + self._velocity_m_s) / 2 * (stamp_s - self._stamp_s)
        self._stamp_s, self._velocity_m_s = stamp_s, velocity_m_s
        if not (self._is_placed and self._attitudes):
            return
        (first_s, first), (last_s, last) = self._attitudes[0], self._attitudes[-1]
        if abs(stamp_s - last_s) > _TIMEOUT_S or not np.isfinite(first + last).all():
            return
        spin_rad_s = rotations.to_vector(last @ first.T) / max(last_s - first_s, _SPIN_SPAN_S / 2)
        pose = Pose(stamp_s, self._position_m.copy(), last, velocity_m_s, spin_rad_s)
        self._on_pose(self._ground.above_ground(pose, now_s), now_s)

    def _fix(self, message: Any, now_s: float) -> None:
        fix = reading.read_fix(message)
        error_m = fix.error_m or self.settings.fix_error_m
        fix = replace(fix, has_fix=self._good_signal, error_m=error_m)
        if (place_m := self._place_m(fix)) is not None and self._stamp_s is not None:
            here_m = self._position_m + self._velocity_m_s * (fix.stamp_s - self._stamp_s)
            gap_m = place_m - complex(here_m[0], here_m[1])
            gap_m *= _PULL if self._is_placed and abs(gap_m) < _SNAP_M else 1
            self._position_m[:2] += gap_m.real, gap_m.imag
            self._is_placed = True
        self._on_fix(fix, now_s)

    def _height(self, message: Any, now_s: float) -> None:
        # DJI repeats its last reading when out of range.
        is_stuck = self._ground.is_stuck(message.data)
        self._ground.hear(math.nan if is_stuck else message.data, now_s, is_vertical=True)

    def _signal(self, message: Any, _: float) -> None:
        self._good_signal = message.data >= _GOOD_SIGNAL_LEVEL
