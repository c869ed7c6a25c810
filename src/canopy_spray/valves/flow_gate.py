"""The output's own watchdog: which flow commands may reach the valves, and for how long."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from canopy_spray.base.arrays import Array

FUTURE_SLACK_S = 0.05
SILENT = "no commands from the controller"


@dataclass(frozen=True)
class FlowCommand:
    nozzles: Sequence[str]
    flow_l_min: Sequence[float]
    duty: Sequence[float]
    stamp_s: float
    simulated: bool = False


class FlowGate:
    """`wall_s` is on the clock of the stamps; `steady_s` is on one that never jumps."""

    def __init__(self, nozzles: Sequence[str], timeout_s: float) -> None:
        self._nozzles = nozzles
        self._timeout_s = timeout_s
        self._flow_and_duty = np.zeros((2, len(nozzles)))
        self._stamp_s = self._expires_s = self._refused_until_s = -math.inf
        self._refusal = ""

    def offer(self, command: FlowCommand, wall_s: float, steady_s: float) -> None:
        age_s = wall_s - command.stamp_s
        if refusal := self._fault(command, age_s, steady_s):
            # Staying closed for a while keeps a bad source, such as a playing bag, from making
            # the valves chatter between the commands of a good one.
            self._refusal, self._refused_until_s = refusal, steady_s + self._timeout_s
            return
        order = [command.nozzles.index(name) for name in self._nozzles]
        values = np.array([command.flow_l_min, command.duty], dtype=float)[:, order]
        self._flow_and_duty = values * (values > 0).all(axis=0)
        self._stamp_s = command.stamp_s
        self._expires_s = steady_s + self._timeout_s - max(age_s, 0.0)

    def hold(self, steady_s: float) -> str:
        """Why everything is closed; empty while commands pass."""
        if steady_s < self._refused_until_s:
            return self._refusal
        return "" if steady_s < self._expires_s else SILENT

    def flow_and_duty(self, steady_s: float) -> Array:
        """Two rows, with a column a nozzle."""
        return self._flow_and_duty * (not self.hold(steady_s))

    def _fault(self, command: FlowCommand, age_s: float, steady_s: float) -> str:
        if command.simulated:
            return "commands are on simulated time"
        if not age_s < self._timeout_s:
            return "commands are old; check the clocks"
        if age_s < -FUTURE_SLACK_S:
            return "commands are future-dated; check clocks"
        if command.stamp_s < self._stamp_s and steady_s < self._expires_s:
            return "commands are out of order"
        if sorted(command.nozzles) != sorted(self._nozzles):
            return "nozzle names differ from outputs"
        if not (
            len(command.flow_l_min) == len(command.duty) == len(self._nozzles)
            and all(0 <= flow < math.inf for flow in command.flow_l_min)
            and all(0 <= duty <= 1 for duty in command.duty)
        ):
            return "a flow or duty is out of range"
        return ""
