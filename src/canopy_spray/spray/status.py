"""The one line that tells a pilot or driver what the sprayer is doing."""

import math

import numpy as np

from canopy_spray.spray.controller import Command, Controller
from canopy_spray.spray.reasons import ROUTINE, Reason
from canopy_spray.spray.settings import TICK_S

_LINGER_S = 1.0
_SHORT = 0.1  # of what the dose asked for


class Status:
    """A hold on every nozzle shows at once. One on some of them lingers, so that it can be read."""

    def __init__(self, controller: Controller) -> None:
        self._controller = controller
        self.reason: Reason | None = None
        self.text = self.meter_fault = ""
        self.under_dosing = False
        self.shortfall_l = 0.0
        self._partial: Reason | None = None
        self._partial_s = self._short_s = self._unsure_s = -math.inf

    def update(self, command: Command, steady_s: float) -> None:
        held = set(filter(None, command.reasons))
        reasons = sorted(held, key=lambda one: (one in ROUTINE, one.name))
        if all(command.reasons):
            self.reason, self._partial = reasons[0], None
        else:
            if steady_s - self._partial_s > _LINGER_S:
                self._partial = None
            if reasons and (not self._partial or self._partial in reasons):
                self._partial, self._partial_s = self._partial or reasons[0], steady_s
            self.reason = self._partial
        self.shortfall_l += float(command.short_l_min.sum()) * TICK_S / 60
        # Pulses give the dose on average, but some crowns less.
        is_short = (command.short_l_min > _SHORT * command.wanted_l_min).any()
        if is_short or self._controller.metering.is_pulsing:
            self._short_s = steady_s
        meters = self._controller.meters
        faults = meters.faults if meters else {}
        self.meter_fault = ", ".join(f"{name} {fault}" for name, fault in faults.items())
        if meters and meters.silent and not faults:
            self.meter_fault = "silent"
        self.under_dosing = steady_s - self._short_s < _LINGER_S
        if command.spot and command.flow_l_min[np.isnan(command.spot.cover)].any():
            self._unsure_s = steady_s
        if self.reason:
            self.text = f"spray {'part ' if self._partial else ''}held: {self.reason}"
        elif self.meter_fault:
            self.text = f"spray on; flow meter {self.meter_fault}"
        elif self.under_dosing:
            self.text = "spray under-dosing"
        elif steady_s - self._unsure_s < _LINGER_S:
            self.text = "spray on: full rate, as the camera is unsure"
        else:
            constant = self._controller.arming.position == "constant"
            self.text = "spray on: constant rate" if constant else "spray on"
