"""The ground's level under a drone, from a range sensor that also hits crowns."""

import math
from collections import deque
from dataclasses import replace
from statistics import median

from canopy_spray.geometry.pose import Pose
from canopy_spray.vehicles.settings import HeightSettings

_MAX_SLOPE = 0.3
_MAX_DRIFT_M_S = 0.05  # of a barometric altitude
_SURVEY_M = 10.0  # wider than a crown, so the lowest return in it is the ground
_DITCH_M = 15.0
_STUCK_CLIMB_M, _STUCK_TRAVEL_M = 0.5, 6.0


class GroundEstimator:
    """Falls to any lower return at once, and rises only as terrain can."""

    def __init__(self, settings: HeightSettings, has_sensor: bool) -> None:
        self._settings, self.has_sensor = settings, has_sensor
        self._level_m = 0.0  # the take-off point, until a return says otherwise
        self._is_found = False
        self._lowest_m, self._highest_m = math.inf, -math.inf
        self._rim = (0.0, -math.inf)  # the level before a sudden drop, and the distance flown then
        self._returns_m: deque[float] = deque(maxlen=3)
        self._pose: Pose | None = None
        self._flown_m = self._blind_m = self._rise_m = 0.0
        self._heard_s = -math.inf
        self._repeat = (math.nan, 0.0, 0.0)  # a reading, and the altitude and distance flown then

    def is_stuck(self, range_m: float) -> bool:
        """Give it each reading. No ground is so even that a live sensor never changes a digit."""
        if self._pose is None:
            return False
        altitude_m = self._pose.position_m[2]
        if range_m != self._repeat[0]:
            self._repeat = range_m, altitude_m, self._flown_m
        has_climbed = abs(altitude_m - self._repeat[1]) > _STUCK_CLIMB_M
        return bool(has_climbed or self._flown_m - self._repeat[2] > _STUCK_TRAVEL_M)

    def hear(self, range_m: float, now_s: float, is_vertical: bool) -> None:
        """A reading; NaN or infinite when out of range."""
        self.has_sensor, self._heard_s = True, now_s
        if self._pose is None or not 0 < range_m < math.inf:
            return
        altitude_m = self._pose.position_m[2]
        self._returns_m.append(
            altitude_m - range_m * (1 if is_vertical else self._pose.rotation[2, 2])
        )
        if len(self._returns_m) == self._returns_m.maxlen:
            self._follow(median(self._returns_m))

    def _follow(self, level_m: float) -> None:
        step_m = self._settings.crown_step_m
        self._lowest_m, self._highest_m = (
            min(self._lowest_m, level_m),
            max(self._highest_m, level_m),
        )
        if level_m < self._level_m + step_m:
            if self._is_found and level_m < self._level_m - step_m:
                self._rim = self._level_m, self._flown_m
            self._level_m = min(level_m, self._level_m + self._rise_m)
        elif self._flown_m - self._rim[1] < _DITCH_M and abs(level_m - self._rim[0]) < step_m:
            self._level_m = level_m
        elif not self._is_found and self._has_seen_crowns_and_gaps():
            self._level_m = self._lowest_m
        else:
            return
        self._is_found, self._blind_m, self._rise_m = True, 0.0, 0.0

    def _has_seen_crowns_and_gaps(self) -> bool:
        """Even returns from above the take-off level could as well be a hedgerow's top."""
        spread_m = self._highest_m - self._lowest_m
        return self._blind_m > _SURVEY_M and spread_m > 3 * self._settings.crown_step_m

    def above_ground(self, pose: Pose, now_s: float) -> Pose:
        """The pose with its altitude turned into a height."""
        if self._settings.on_ground:
            level = [1, 1, 0]
            return replace(
                pose, position_m=pose.position_m * level, velocity_m_s=pose.velocity_m_s * level
            )
        if not pose.is_finite:
            return pose
        if self._pose:
            step_m = abs(pose.xy_m - self._pose.xy_m)
            self._flown_m += step_m
            self._blind_m += step_m
            self._rise_m += _MAX_SLOPE * step_m
            self._rise_m += _MAX_DRIFT_M_S * abs(pose.stamp_s - self._pose.stamp_s)
        self._pose = pose
        is_known = not self.has_sensor or (
            self._is_found
            and self._blind_m < self._settings.max_blind_m
            and abs(now_s - self._heard_s) < self._settings.timeout_s
        )
        position_m = pose.position_m - [0, 0, self._level_m]
        return replace(pose, position_m=position_m, height_known=is_known)
