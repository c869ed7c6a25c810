"""Tick to flow."""

import math
from dataclasses import dataclass, replace

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.arming import Arming, Position
from canopy_spray.spray.boom import Boom, Landing
from canopy_spray.spray.canopy_map import Bands
from canopy_spray.spray.flow_meters import FlowMeters, MeterCount
from canopy_spray.spray.inhibits import Inhibits
from canopy_spray.spray.inputs import Holds, Inputs
from canopy_spray.spray.interlocks import Clock
from canopy_spray.spray.job import Job
from canopy_spray.spray.metering import Metering, is_treated
from canopy_spray.spray.nozzles.shared_pump import SharedPump
from canopy_spray.spray.reasons import ArmingError, Reason
from canopy_spray.spray.settings import ControlSettings


@dataclass(frozen=True, eq=False)
class Spot:
    """Where a tick's commands land, one entry a nozzle."""

    cover: Array  # NaN where unseen
    speed_m_s: Array
    blanket_l_min: Array  # the full rate at this speed
    odom_m: Array  # x + iy
    height_m: Array
    field_m: Array | None  # east + i north, where there is a fix
    forward: complex  # the heading, in the field's frame where there is one


@dataclass(frozen=True, eq=False)
class Command:
    stamp_s: float
    flow_l_min: Array
    duty: Array
    wanted_l_min: Array  # what the dose asked for, before the valve's range
    short_l_min: Array  # what the nozzles or a shared pump cannot give
    reasons: list[Reason | None]  # why each nozzle is held
    spot: Spot | None
    tank_l: float
    job: int
    metered: tuple[MeterCount, ...] = ()


class Controller:
    """Give `inputs` and `arming` the messages, and call `tick` fifty times a second."""

    def __init__(self, settings: ControlSettings, pump: SharedPump | None = None) -> None:
        self.settings, self._pump = settings, pump
        self.boom = Boom(settings)
        self.curve = settings.nozzles.curve()
        self.inputs = Inputs(settings, self.boom)
        self.arming = Arming(settings.switch, settings.autopilot)
        self.job = Job(settings, self.boom, self.inputs)
        self.metering = Metering(self.curve, settings.valve)
        self.inhibits = Inhibits(settings.inhibit)
        self.meters = (
            FlowMeters(settings, self.curve.max_flow_l_min) if settings.meter.topic else None
        )
        self._clock = Clock()
        self._zeros = np.zeros(len(settings.nozzles.names))
        self._drawn_l_min, self._last_steady_s = self._zeros, 0.0

    def arm(self, now_s: float) -> None:
        """Raises ArmingError if it may not."""
        if self.job.zones and (reason := self.inputs.fix_reason(now_s)):
            raise ArmingError(reason)
        self.arming.arm()
        if self.meters:
            self.meters.forgive()

    def move_switch(self, position: Position | None, now_s: float) -> None:
        if self.arming.move_switch(position, now_s):
            try:
                self.arm(now_s)
            except ArmingError as refusal:
                self.arming.stop(refusal.reason)

    def tick(self, now_s: float, steady_s: float | None = None) -> Command:
        """`steady_s` is a clock that never jumps or stops; a replay has no need of one."""
        steady_s = now_s if steady_s is None else steady_s
        self._keep_time(now_s, steady_s)
        inputs = self.inputs
        lost = self._clock.reason(steady_s) or inputs.position_reason(now_s)
        held = self.arming.reason(now_s) or self.inhibits.reason(now_s)
        held = held or lost or inputs.motion_reason()
        holds: Holds = [(held or (Reason.tank_empty if self.job.tank_l <= 0 else None), True)]
        if self.meters:
            holds.append((Reason.nozzle_blocked, self.meters.blocked))
        if lost or inputs.motion is None:
            return self._command(now_s, self._zeros, self._zeros, holds, None)
        return self._dose(self.boom.landing(inputs.motion, now_s), holds, now_s)

    def _dose(self, landing: Landing, holds: Holds, now_s: float) -> Command:
        bands, camera_holds = self._canopy(landing, now_s)
        full_l_min = self._full_flow_l_min(landing, bands.depth_m)
        share = self.settings.dose.share(bands.cover)
        prescribed = self.job.prescribed(landing)
        is_left_out = np.zeros(share.shape, bool) if prescribed is None else prescribed == 0
        if prescribed is not None:
            full_l_min = full_l_min * np.where(is_left_out, 1, prescribed)
        wanted_l_min = full_l_min * share * ~is_left_out
        chosen = self._leading_lag(wanted_l_min)
        spot = self._spot(landing, chosen, bands.cover, share, full_l_min)
        is_rocking = self.inputs.motion and self.inputs.motion.is_rocking
        reached_m = landing.present.centre_m if is_rocking else spot.odom_m
        allowance = self.job.allowance(reached_m, landing.forward[0, 0])
        holds += [
            *camera_holds,
            *self.job.zone_holds(landing),
            (Reason.not_prescribed, (is_left_out & (share > 0))[chosen]),
            (Reason.reversing, spot.speed_m_s < 0),
            (Reason.already_sprayed, allowance == 0),
        ]
        if (is_unseen := np.isnan(spot.cover) & (share[chosen] == 0)).any():
            holds += self.inputs.unseen_reasons(self.boom.side, is_unseen, bands.doubt[chosen])
        # Over partly sprayed ground the full rate is what is left, so that it comes in pulses too.
        full_l_min = spot.blanket_l_min * np.where(allowance > 0, allowance, 1)
        spot = replace(spot, blanket_l_min=full_l_min)
        command = self._command(now_s, wanted_l_min[chosen] * allowance, full_l_min, holds, spot)
        treated = is_treated(
            command.flow_l_min, command.wanted_l_min, full_l_min, self.metering.min_l_min
        )
        self.job.coverage.note(landing.present, treated * allowance * spot.speed_m_s)
        return command

    def _leading_lag(self, wanted_l_min: Array) -> tuple[Array, Array]:
        """An index of the lag whose spot each nozzle obeys.

        A rise acts after the open lag and a fall after the close lag. If opening is the slower,
        open for either spot; if closing is, only for both.
        """
        valve = self.settings.valve
        rise_leads = (wanted_l_min[0] >= wanted_l_min[1]) == (valve.open_lag_s >= valve.close_lag_s)
        return np.where(rise_leads, 0, 1), np.arange(len(rise_leads))

    def _keep_time(self, now_s: float, steady_s: float) -> None:
        if self._clock.jumped(now_s, steady_s):
            self.inputs.restart()
        self.job.expire(now_s)
        # Past half a second of silence the valve output has closed by itself.
        open_s = min(max(steady_s - self._last_steady_s, 0.0), 0.5)
        self._last_steady_s = steady_s
        if not (meters := self.meters):
            self.job.use(math.fsum(self._drawn_l_min.tolist()) * open_s / 60, now_s)
            return
        self.job.use(meters.used_l(self._drawn_l_min, open_s, now_s), now_s)
        if not self.arming.latched and "leaking" in meters.faults.values():
            self.arming.stop(Reason.leak)
        elif not self.arming.latched and meters.has_run_dry:
            self.arming.stop(Reason.no_flow)

    def _canopy(self, landing: Landing, now_s: float) -> tuple[Bands, Holds]:
        shape, inputs = landing.centre_m.shape, self.inputs
        usual_depth_m = np.full(shape, self.settings.canopy.depth_m or 0.0)
        if self.settings.dose.model == "constant" or self.arming.position == "constant":
            return Bands(np.ones(shape), usual_depth_m, np.zeros(shape)), []
        cover, depth_m, doubt = inputs.map.read(landing, inputs.travelled_m)
        bands = Bands(cover, np.where(cover > 0, depth_m, usual_depth_m), doubt)
        return bands, inputs.camera_reasons(self.boom.side, now_s)

    def _full_flow_l_min(self, landing: Landing, depth_m: Array) -> Array:
        swept_m2_min = 60 * self.boom.own_width_m * np.maximum(landing.speed_m_s, 0)
        rate_l_m2 = self.settings.dose.full_l_m2(depth_m, self.boom.ground_per_plane)
        return np.asarray(rate_l_m2 * swept_m2_min)

    def _spot(
        self,
        landing: Landing,
        chosen: tuple[Array, Array],
        cover: Array,
        share: Array,
        full_l_min: Array,
    ) -> Spot:
        tie = self.inputs.georeference
        # Inside a crown, keep to one lag's spot: swapping would leave gaps in the log and coverage.
        odom_m = np.where(share[0] == share[1], landing.centre_m[0], landing.centre_m[chosen])
        return Spot(
            cover[chosen],
            landing.speed_m_s[chosen],
            full_l_min[chosen],
            odom_m,
            landing.heights_m[0],
            tie.to_field(odom_m) if tie.is_tied else None,
            complex(landing.forward[0, 0]) * (tie.turn if tie.is_tied else 1),
        )

    def _command(
        self, now_s: float, wanted_l_min: Array, full_l_min: Array, holds: Holds, spot: Spot | None
    ) -> Command:
        reasons = np.full(len(wanted_l_min), None, object)
        for reason, nozzles in reversed(holds):  # the first that applies is the one named
            if reason:
                reasons[nozzles] = reason
        wanted_l_min = np.where(reasons.astype(bool), 0.0, wanted_l_min)
        flow_l_min = self.metering.flow(wanted_l_min, full_l_min)
        short_l_min = np.maximum(wanted_l_min - self.curve.max_flow_l_min, 0)
        if self._pump:  # so that the log and the tank count hold what the sections can get
            shared_l_min = np.minimum(self._pump.share(flow_l_min).flow_l_min, flow_l_min)
            short_l_min, flow_l_min = short_l_min + flow_l_min - shared_l_min, shared_l_min
        self._drawn_l_min = self.metering.drawn_l_min(flow_l_min)
        duty = self.curve.duty(flow_l_min)
        job = self.job
        return Command(
            now_s,
            flow_l_min,
            duty,
            wanted_l_min,
            short_l_min,
            reasons.tolist(),
            spot,
            job.tank_l,
            job.number,
            self.meters.counts(self.arming.latched == Reason.shutdown) if self.meters else (),
        )
