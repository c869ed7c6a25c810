"""A vehicle's own topics to `odom` and `fix`."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from nav_msgs.msg import Odometry
from sensor_msgs.msg import NavSatFix

from canopy_spray.base.errors import InputError
from canopy_spray.geometry.georeference import Fix
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages.reading import Input
from canopy_spray.nodes.base import ERROR, OK, WARN, SettingsNode
from canopy_spray.nodes.driver_requests import ask_driver
from canopy_spray.nodes.ros import MESSAGES
from canopy_spray.spray.reasons import Reason
from canopy_spray.vehicles.facing import SURE_AFTER_M
from canopy_spray.vehicles.presets import PRESETS
from canopy_spray.vehicles.settings import VehicleSettings

_FACING_UNKNOWN = (
    "facing_unknown: One antenna cannot tell forwards from backwards yet. Drive forwards for "
    f"{SURE_AFTER_M:g} m, or set topics.heading."
)


class VehicleOdometry(SettingsNode[VehicleSettings]):
    def start(self) -> None:
        self._odom = self.create_publisher(Odometry, self.settings.topics.odom, 10)
        self._fix = self.create_publisher(NavSatFix, self.settings.topics.fix, 10)
        self._height_known = self._facing_known = True
        self._vehicle = PRESETS[self.settings.preset](self.settings, self._on_pose, self._on_fix)
        self.listen(replace(one, handle=partial(_handle, one)) for one in self._vehicle.inputs())
        if not self.is_simulated:
            ask_driver(self, self._vehicle)
        self.every(0.5, self._report_health)

    def _on_pose(self, pose: Pose, _: float) -> None:
        self._height_known, self._facing_known = pose.height_known, pose.facing_known
        if pose.is_finite:
            self._odom.publish(MESSAGES.odometry(_header(pose.stamp_s, "odom"), pose))

    def _on_fix(self, fix: Fix, _: float) -> None:
        self._fix.publish(MESSAGES.fix(_header(fix.stamp_s, "base_link"), fix))

    def _report_health(self) -> None:
        level, message = OK, "publishing"
        inactive = ", ".join(self._vehicle.inactive_guards())
        if silent := self.silent_topics():
            level, message = ERROR, f"nothing arrives on {'; '.join(silent)}"
        elif self._vehicle.problem:
            level, message = ERROR, self._vehicle.problem
        elif not self._height_known:
            level, message = WARN, f"height_unknown: {Reason.height_unknown.value}"
        elif not self._facing_known:
            level, message = WARN, _FACING_UNKNOWN
        elif inactive and self.settings.topics.range is None:  # and not switched off on purpose
            level, message = WARN, f"inactive guards: {inactive}"
        values = {"preset": self.settings.preset, "inactive_guards": inactive or "none"}
        self.report(level, message, values)


def _handle(one: Input, value: Any, now_s: float) -> None:
    """The node stays up and reports a refused sensor, whose driver can be put right meanwhile."""
    with suppress(InputError):
        one.handle(value, now_s)


def _header(stamp_s: float, frame: str) -> Any:
    return MESSAGES.header(MESSAGES.time(round(stamp_s * 1e6) * 1000), frame)
