"""One job: its tank, its coverage and the ground that it may spray."""

import math
from collections.abc import Mapping

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.spray.boom import Boom, Landing
from canopy_spray.spray.coverage.ledger import Coverage
from canopy_spray.spray.inputs import Holds, Inputs
from canopy_spray.spray.reasons import Reason
from canopy_spray.spray.settings import TICK_S, ControlSettings

_SWERVE_M_S2 = 3.0  # how hard the vehicle may leave its forecast track while the valve acts
_ALONG_SPREAD = np.linspace(0, 1, 9)
_REOPEN_M = 0.3  # extra clearance before a nozzle reopens, against chatter along an edge


class Job:
    def __init__(self, settings: ControlSettings, boom: Boom, inputs: Inputs) -> None:
        self._settings, self._boom, self._inputs = settings, boom, inputs
        self._georeference = inputs.georeference
        self.number = 1
        self.tank_l = self.capacity_l = settings.job.tank_l or math.nan
        self.coverage = Coverage(boom, settings, inputs.georeference)
        inputs.before_jump = self.coverage.flush
        self.last_flow_s: float | None = None
        self._coverage_frame: int | None = 0  # the count of odometry jumps, or None on the earth
        self.zones = None
        if settings.zones.boundary or settings.zones.no_spray:
            from canopy_spray.spray.clearance import ClearanceMap  # Shapely loads only for zones

            self.zones = ClearanceMap(settings.zones)
            self._georeference.frame = self.zones.frame
            inputs.needs_fix = True
        self._rates = None
        if settings.dose.prescription:
            from canopy_spray.spray.rate_map import RateMap

            self._rates = RateMap(settings.dose.prescription, settings.dose.litres_per_ha or 0)
            inputs.needs_fix = True
        self._beyond_m = boom.side * (settings.canopy.depth_m or 0.5)
        self._highest_m = max(map(abs, settings.nozzles.z_m))
        self._forbidden: Array = np.ones(len(boom.side), bool)

    def refill(self) -> None:
        self.tank_l = self.capacity_l

    def start_next(self) -> None:
        self.number += 1
        self.coverage.clear()
        self.last_flow_s = None
        if not (self.zones or self._georeference.is_tied):  # the old job may have been far away
            self._georeference.frame = None

    def expire(self, now_s: float) -> None:
        ends_after_s = 3600 * self._settings.job.ends_after_h
        if self.last_flow_s is not None and now_s - self.last_flow_s > ends_after_s:
            self.start_next()

    def resume(
        self,
        nozzles: Array,
        latitude_deg: Array,
        longitude_deg: Array,
        course_deg: Array,
    ) -> None:
        """Take back logged commands that sprayed."""
        if (placed := np.isfinite(latitude_deg + longitude_deg + course_deg)).any():
            field_m = self._georeference.locate(latitude_deg[placed], longitude_deg[placed])
            forward = np.exp(1j * np.radians(90 - course_deg[placed]))
            self.coverage.mark(nozzles[placed], field_m, forward)
            self._coverage_frame, self._georeference.has_unseen_drift = None, True

    def checkpoint(self) -> dict[str, Array]:
        """Copies of the coverage, as plain arrays. Without a fix it cannot outlast odom."""
        frame = self._georeference.frame
        if frame is None:
            return {}
        return self.coverage.arrays() | {"origin_deg": np.array(frame.origin_deg)}

    def restore(self, arrays: Mapping[str, Array]) -> bool:
        """Take back a checkpoint. False, with nothing taken, if it does not fit."""
        if not arrays:
            return True
        tie = self._georeference
        try:
            origin_deg = tuple(arrays["origin_deg"].tolist())
            if tie.frame and tie.frame.origin_deg != origin_deg:
                return False
            self.coverage.restore(arrays)
        except (KeyError, ValueError, IndexError):
            self.coverage.clear()
            return False
        tie.frame = tie.frame or LocalFrame(*origin_deg)
        self._coverage_frame, tie.has_unseen_drift = None, True
        return True

    def zone_holds(self, landing: Landing) -> Holds:
        """The nozzles whose spray could reach a buffer, or could if left and right are swapped."""
        if self.zones is None:
            return []
        centre_m, forward = landing.fan or (landing.centre_m[:, None], landing.forward[:, None])
        spread_m = self._spread_m()
        points_m = centre_m[..., None] + forward[..., None] * 1j * spread_m
        both_m = points_m[None]
        if landing.pivot_m is not None:
            both_m = np.array([points_m, 2 * landing.pivot_m[..., None, None] - points_m])
        field_m = self._georeference.to_field(both_m)
        if not self.zones.is_near(field_m.flat[0]):
            return [(Reason.no_spray_zone, True)]
        clearance_m = self.zones.clearance_m(field_m) - self._georeference.doubt_m(both_m)
        valve = self._settings.valve
        lag_s = max(valve.open_lag_s, valve.close_lag_s) + 2 * TICK_S
        # The spots for the two lags are checked, so half the way between them must be clear too.
        needed_m = abs(landing.centre_m[0] - landing.centre_m[1]) / 2
        needed_m += abs(spread_m[:, 1] - spread_m[:, 0]) / 2
        if motion := self._inputs.motion:  # laying a hill flat moves a nozzle along it
            needed_m += abs(motion.grade.rise) * self._highest_m
        needed_m += abs(landing.speed_m_s[0]) * 2 * TICK_S + _SWERVE_M_S2 / 2 * lag_s**2
        between_trailers_m = abs(np.diff(points_m, axis=1)).max(axis=(0, 1, 3), initial=0)
        needed_m += between_trailers_m / 2 + _REOPEN_M * self._forbidden
        is_near = clearance_m.min(axis=(1, 2, 4)) < needed_m
        self._forbidden = is_near.any(axis=0)
        return list(zip((Reason.no_spray_zone, Reason.facing_unknown), is_near, strict=False))

    def prescribed(self, landing: Landing) -> Array | None:
        """The share of the full rate for each spot, where there is a prescription."""
        if not (self._rates and (frame := self._georeference.frame)):
            return None
        # A row's face is the very edge of its crowns, and may lie outside their zones.
        crown_m = landing.centre_m + landing.forward * 1j * self._beyond_m / 2
        return self._rates.shares(*frame.to_degrees(self._georeference.to_field(crown_m)))

    def _spread_m(self) -> Array:
        """Leftward of each spot: a downward band's width, or a jet from its nozzle through the row.

        A row that is nearer than the config says does not shorten the jet.
        """
        boom = self._boom
        short_m = boom.side * np.maximum(boom.side * (boom.guessed_throw_m - boom.throw_m), 0)
        start_m = np.where(boom.down, -boom.width_m / 2, -boom.throw_m)
        end_m = np.where(boom.down, boom.width_m / 2, self._beyond_m + short_m)
        return np.asarray(start_m[:, None] + (end_m - start_m)[:, None] * _ALONG_SPREAD)

    def allowance(self, odom_m: Array, forward: complex) -> Array:
        """The share of its dose that each nozzle may give, after what has been sprayed there."""
        # Without a fix, coverage is kept in odom and lasts only as long as odom does.
        frame = None if self._georeference.frame else self._inputs.jumps
        if frame != self._coverage_frame:
            self._coverage_frame = frame
            self.coverage.clear()
        if not self._settings.job.skip_sprayed:
            return np.ones(len(odom_m))
        return self.coverage.allowance(odom_m, forward)

    def use(self, litres: float, now_s: float) -> None:
        if litres:
            self.last_flow_s = now_s
            self.tank_l = max(self.tank_l - litres, 0.0)  # stays NaN where there is no count
