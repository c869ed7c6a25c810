"""ArduPilot or PX4 through MAVROS, which fills in what the autopilot does not send."""

import math
from collections import defaultdict, deque
from functools import partial
from typing import Any, ClassVar

from canopy_spray.messages import reading
from canopy_spray.messages.reading import Input
from canopy_spray.vehicles.base import DriverService, Rate, Vehicle
from canopy_spray.vehicles.ground import GroundEstimator

_ODOMETRY, _FIX = "local_position/odom", "global_position/global"
_DISTANCE_SENSORS = "rangefinder_pub", "hrlv_ez4_pub"  # in MAVROS's files for ArduPilot and PX4
_RANGEFINDER = "rangefinder/rangefinder"  # has no limits, and repeats a dead sensor's last value
_STREAMS = {  # MAVLink's number for each, and the rate to ask for
    "ATTITUDE": (30, 30.0),
    "LOCAL_POSITION_NED": (32, 30.0),
    "GLOBAL_POSITION_INT": (33, 10.0),
    "GPS_RAW_INT": (24, 5.0),
    "DISTANCE_SENSOR": (132, 10.0),
}
_LEAST_A_SECOND, _ASK_AGAIN_S = 8, 20.0
_FROZEN_ATTITUDE_S = 0.4
_SAME_SENSOR_M, _MOST_VOTES = 0.5, 20
_UNSET_ATTITUDE = (0, 0, 0, 1, 0, 0, 0)
_NO_ATTITUDE = (
    "the autopilot's attitude does not reach MAVROS, so the heading is false; stream ATTITUDE "
    "(ArduPilot's EXTRA1) at 10 Hz or more"
)
_NO_GPS_STATUS = (
    "the autopilot's GNSS status does not reach MAVROS, so no fix counts; stream GPS_RAW_INT "
    "(ArduPilot's EXT_STAT)"
)


class Mavros(Vehicle):
    service = DriverService("set_message_interval", "mavros_msgs/srv/MessageInterval", 1.2)
    rates: ClassVar = {
        _ODOMETRY: Rate(5, "the autopilot's stream LOCAL_POSITION_NED"),
        _FIX: Rate(1, "the autopilot's stream GLOBAL_POSITION_INT"),
        "rc/in": Rate(5, "the autopilot's stream RC_CHANNELS"),
        **dict.fromkeys(_DISTANCE_SENSORS, Rate(5, "the autopilot's stream DISTANCE_SENSOR")),
    }

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._ground = GroundEstimator(self.settings.height, bool(self.settings.topics.range))
        self._heard_s: dict[str, deque[float]] = defaultdict(partial(deque, maxlen=_LEAST_A_SECOND))
        self._asked_s: dict[str, float] = {}
        self._attitude: tuple[float, ...] = ()
        self._attitude_s = 0.0  # when it last changed
        self._lacks_attitude = self._lacks_gps_status = False
        self._rangefinder_m = math.nan
        self._votes_for_down = 0

    def inputs(self) -> list[Input]:
        topic, named = self.settings.topic, self.settings.topics.range
        found = [
            # Not global_position/local, whose twist is east, north and down.
            Input(topic(_ODOMETRY), reading.ODOMETRY, self._odometry, "topics.prefix"),
            Input(topic(_FIX), reading.FIX, self._fix, "topics.prefix", False),
        ]
        if not self._wants_range:
            return found
        ranges = dict.fromkeys([named] if named else map(topic, _DISTANCE_SENSORS), self._distance)
        if not named:
            ranges[topic(_RANGEFINDER)] = self._rangefinder
        return found + [
            Input(name, "sensor_msgs/msg/Range", handle, "topics.range", bool(named))
            for name, handle in ranges.items()
        ]

    @property
    def problem(self) -> str:
        return _NO_ATTITUDE if self._lacks_attitude else _NO_GPS_STATUS * self._lacks_gps_status

    def inactive_guards(self) -> list[str]:
        if self._ground.has_sensor or self.settings.height.on_ground:
            return []
        return ["height above the ground (no range is heard, so it counts from take-off)"]

    def request(self, now_s: float, has_succeeded: bool) -> dict[str, Any] | None:
        """Only for a stream that is slow, so that nobody's faster one is slowed down."""
        for name, (number, rate_hz) in _STREAMS.items():
            heard_s = self._heard_s[name]
            is_slow = len(heard_s) < _LEAST_A_SECOND or now_s - heard_s[0] > 1
            is_wanted = name != "DISTANCE_SENSOR" or self._wants_range
            if is_slow and is_wanted and abs(now_s - self._asked_s.get(name, 0)) > _ASK_AGAIN_S:
                self._asked_s[name] = now_s
                return {"message_id": number, "message_rate": rate_hz}
        return None

    @property
    def _wants_range(self) -> bool:
        return self.settings.topics.range != "" and not self.settings.height.on_ground

    def _odometry(self, message: Any, now_s: float) -> None:
        self._heard_s["LOCAL_POSITION_NED"].append(now_s)
        turn, twist = message.pose.pose.orientation, message.twist.twist
        attitude = (*reading.xyz(turn), turn.w, *reading.xyz(twist.angular))
        if attitude != self._attitude:
            self._attitude, self._attitude_s = attitude, now_s
            self._heard_s["ATTITUDE"].append(now_s)
        # MAVROS starts from level and east, and afterwards keeps the last attitude that it got.
        # Only in a simulator is that so with no drift sideways, and none turns without turning.
        is_unset = attitude == _UNSET_ATTITUDE and twist.linear.y != 0
        is_frozen = any(attitude[4:]) and now_s - self._attitude_s > _FROZEN_ATTITUDE_S
        self._lacks_attitude = bool(is_unset or is_frozen)
        if not self._lacks_attitude:
            self._on_pose(self._ground.above_ground(reading.read_pose(message), now_s), now_s)

    def _fix(self, message: Any, now_s: float) -> None:
        fix = reading.read_fix(message)
        self._heard_s["GLOBAL_POSITION_INT"].append(now_s)
        # With no fix of its own to report, the autopilot would not know where it is.
        is_unset = not fix.has_fix and message.position_covariance[0] == -1
        self._lacks_gps_status = bool(is_unset and fix.latitude_deg)
        if not is_unset:
            self._heard_s["GPS_RAW_INT"].append(now_s)
        self._on_fix(fix, now_s)

    def _distance(self, message: Any, now_s: float) -> None:
        """MAVROS passes on the first sensor whichever way it faces. RANGEFINDER faces down."""
        self._heard_s["DISTANCE_SENSOR"].append(now_s)
        if not math.isnan(self._rangefinder_m):
            agrees = abs(message.range - self._rangefinder_m) < _SAME_SENSOR_M
            votes = self._votes_for_down + (1 if agrees else -1)
            self._votes_for_down = max(-_MOST_VOTES, min(votes, _MOST_VOTES))
            self._rangefinder_m = math.nan
        if self._votes_for_down >= 0:
            self._range(message, now_s)

    def _rangefinder(self, message: Any, now_s: float) -> None:
        self._rangefinder_m = message.range
        if not self._heard_s["DISTANCE_SENSOR"] or self._votes_for_down < 0:
            self._range(message, now_s)

    def _range(self, message: Any, now_s: float) -> None:
        is_within = message.min_range < message.range < message.max_range
        range_m = message.range if is_within else math.nan
        if not self._ground.is_stuck(range_m):  # else the sensor is dead, and counts as silent
            self._ground.hear(range_m, now_s, is_vertical=False)
