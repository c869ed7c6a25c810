"""A tractor with only a GNSS receiver."""

import cmath
import math
from collections import deque
from typing import Any

import numpy as np

from canopy_spray.geometry import rotations
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages import reading
from canopy_spray.messages.reading import Input
from canopy_spray.vehicles.base import Vehicle

_WINDOW_S = 0.65
_COURSE_SPEED_M_S = 0.3  # under this, the course is noise
_HEADING_TIMEOUT_S = 0.25
_MOVED_M, _MOVED_WITHIN_S = 0.7, 2.5
_TIGHTEST_TURN_M = 1.0
_JUMP_M = 1.0
_BENEFIT_OF_DOUBT_M = 5.0


class Gnss(Vehicle):
    """One antenna gives a course, not a heading. A tractor cannot turn on the spot, so a course
    that flips is taken as reversing. Most of the distance driven is taken to be forwards, which
    corrects a start in reverse.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._track: deque[tuple[float, complex]] = deque(maxlen=100)
        self._recent: deque[tuple[float, complex]] = deque(maxlen=400)
        self._velocity_m_s = 0j
        self._forward: complex | None = None
        self._yaw_rad_s = self._net_forward_m = 0.0
        self._given: tuple[float, complex] = (-math.inf, 1)

    def inputs(self) -> list[Input]:
        topics = self.settings.topics
        receiver = topics.receiver or self.settings.topic("fix")
        found = [
            Input(receiver, reading.FIX, self._fix, "topics.receiver"),
            Input(topics.heading, reading.QUATERNION, self._heading, "topics.heading"),
        ]
        return [one for one in found if one.topic]

    def _heading(self, message: Any, now_s: float) -> None:
        heading_rad = rotations.heading_rad(reading.read_rotation(message.quaternion))
        if math.isfinite(heading_rad):
            self._given = now_s, cmath.rect(1, heading_rad)

    def _fix(self, message: Any, now_s: float) -> None:
        fix = reading.read_fix(message)
        place_m = self._place_m(fix)
        has_heading = abs(now_s - self._given[0]) < _HEADING_TIMEOUT_S
        is_usable = place_m is not None and (has_heading or not self.settings.topics.heading)
        if is_usable and place_m is not None and self._extend(fix.stamp_s, place_m):
            self._on_pose(self._pose(), now_s)
        self._on_fix(fix, now_s)

    def _extend(self, stamp_s: float, place_m: complex) -> bool:
        """Add to the track. True if it is now long enough to give a velocity."""
        track = self._track
        if track and stamp_s == track[-1][0]:
            return False
        if track:
            step_s = stamp_s - track[-1][0]
            slip_m = abs(place_m - track[-1][1] - self._velocity_m_s * step_s)
            if not 0 < step_s < 1.5 or (len(track) > 1 and slip_m > _JUMP_M):
                track.clear()
            if not 0 < step_s < 1.5:  # time enough to have turned round unseen
                self._net_forward_m = 0.0
        track.append((stamp_s, place_m))
        self._recent.append((stamp_s, place_m))
        while not 0 <= stamp_s - self._recent[0][0] <= _MOVED_WITHIN_S:
            self._recent.popleft()
        while len(track) > 2 and stamp_s - track[0][0] > _WINDOW_S:
            track.popleft()
        return len(track) > 1

    def _pose(self) -> Pose:
        stamp_s, place_m = self._track[-1]
        ages_s = np.array([stamp_s - then_s for then_s, _ in self._track])
        spread_s = ages_s.mean() - ages_s
        places_m = np.array([then_m for _, then_m in self._track]) - place_m
        self._velocity_m_s = velocity_m_s = complex(spread_s @ places_m / (spread_s @ spread_s))
        self._steer(velocity_m_s, float(ages_s[-2]))
        # The fitted course is that of the window's middle.
        catch_up = cmath.rect(1, self._yaw_rad_s * ages_s.mean())
        forward = self._forward or 1
        speed_m_s = (velocity_m_s / forward).real
        if not self.settings.topics.heading and abs(speed_m_s) > _COURSE_SPEED_M_S:
            # In a turn, an antenna ahead of the rear axle moves at an angle to the tractor.
            swing = self._yaw_rad_s * self.settings.antenna_m[0] / speed_m_s
            forward *= catch_up * cmath.rect(1, -math.asin(min(max(swing, -0.7), 0.7)))
        arm_m = forward * complex(*self.settings.antenna_m[:2])
        place_m -= arm_m
        velocity_m_s = velocity_m_s * catch_up - 1j * self._yaw_rad_s * arm_m
        return Pose(
            stamp_s,
            np.array([place_m.real, place_m.imag, 0.0]),
            rotations.from_vector([0, 0, cmath.phase(forward)]),
            np.array([velocity_m_s.real, velocity_m_s.imag, 0.0]),
            np.array([0.0, 0.0, self._yaw_rad_s]),
        )

    def _has_moved(self) -> bool:
        """Noise gives a parked tractor a speed, but takes it nowhere."""
        return abs(self._recent[-1][1] - self._recent[0][1]) > _MOVED_M

    def _steer(self, velocity_m_s: complex, step_s: float) -> None:
        before, speed_m_s = self._forward, abs(velocity_m_s)
        if self.settings.topics.heading:
            self._forward = self._given[1]
        elif speed_m_s > _COURSE_SPEED_M_S and self._has_moved():
            course = velocity_m_s / speed_m_s
            way = -1 if before and (course / before).real < 0 else 1
            self._net_forward_m += way * speed_m_s * step_s
            if self._net_forward_m < -_BENEFIT_OF_DOUBT_M:
                way, before, self._net_forward_m = -way, None, -self._net_forward_m
            self._forward = way * course
            if before:
                most_rad = speed_m_s * step_s / _TIGHTEST_TURN_M
                turn_rad = min(max(cmath.phase(self._forward / before), -most_rad), most_rad)
                self._forward = before * cmath.rect(1, turn_rad)
        turned_rad = cmath.phase(self._forward / before) if before and self._forward else 0.0
        self._yaw_rad_s += (turned_rad - self._yaw_rad_s * step_s) / (_WINDOW_S / 2 + step_s)
