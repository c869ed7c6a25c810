"""Which way a trailed sprayer points. No sensor says, so it follows from the hitch's track."""

import math

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.settings import ControlSettings

_FAR_BEHIND_M = 2.0  # further than a three-point linkage usually carries its nozzles
_MOST_RAD = math.radians(85)  # the drawbar meets the tractor's wheel
_START_RAD = math.radians(40)


class Trailers:
    """Every trailer that fits the config, as a fan. The first is the one to dose by.

    A declared trailer may have stood at an angle at the start, which a few lengths of driving
    straighten out. An undeclared one may be mounted, or have its axle anywhere up to its nozzles.
    """

    def __init__(self, hitch_x_m: float, drawbar_m: Array, start_rad: Array) -> None:
        self.hitch_x_m, self._drawbar_m, self._start_rad = hitch_x_m, drawbar_m, start_rad
        self.is_declared = bool(drawbar_m[0])
        self._axle_m: Array | None = None

    @classmethod
    def of(cls, settings: ControlSettings) -> "Trailers | None":
        trailer, behind_m = settings.trailer, -min(settings.nozzles.x_m)
        if trailer.drawbar_m and trailer.hitch_x_m is not None:
            start_rad = _START_RAD * np.array([0, -1, -0.5, 0, 0.5, 1])
            return cls(trailer.hitch_x_m, np.full(len(start_rad), trailer.drawbar_m), start_rad)
        if trailer.drawbar_m is None and behind_m > _FAR_BEHIND_M:
            return cls(0.0, behind_m * np.r_[0, np.linspace(0, 1, 7)], np.zeros(8))
        return None

    def forget(self) -> None:
        self._axle_m = None

    def follow(self, place_m: complex, forward: complex) -> None:
        """Give it each pose of `base_link`."""
        bend = np.exp(1j * self._start_rad) if self._axle_m is None else self.bend(place_m, forward)
        self._axle_m = place_m + forward * (self.hitch_x_m - self._drawbar_m * bend)

    def bend(self, place_m: "Array | complex", forward: "Array | complex") -> Array:
        """Each trailer's direction over the tractor's, on a last axis, a short way on from now."""
        assert self._axle_m is not None
        pull_m = (place_m - self._axle_m) / forward + self.hitch_x_m
        bend_rad = np.minimum(np.maximum(np.angle(pull_m), -_MOST_RAD), _MOST_RAD)
        return np.asarray(np.exp(1j * bend_rad * (self._drawbar_m > 0)))

    def motion(self, speed_m_s: Array, yaw_rad_s: Array, bend: Array) -> tuple[Array, Array]:
        """The first trailer's speed and turn rate, from the tractor's."""
        hitch_m_s = (speed_m_s + 1j * yaw_rad_s * self.hitch_x_m) / bend
        return hitch_m_s.real, hitch_m_s.imag / self._drawbar_m[0]
