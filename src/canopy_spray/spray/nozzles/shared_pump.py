"""One pump feeding on/off sections.

Open sections share one pressure, so they cannot have different rates. The pump serves the open
section that wants least, and none gets more than it asked for. A section that wants only a
trickle would starve the rest; it stays shut when that delivers more of what was asked.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.parameters import one_each, parameter
from canopy_spray.spray.nozzles.curve import NozzleCurve

WORTH_SWITCHING = 1.1


@dataclass(frozen=True, kw_only=True)
class Pump:
    controls: str | None = parameter(
        None,
        "What the pump's command sets: the total `flow`, which the open sections share, or a "
        "regulated `pressure`.",
        choices=("flow", "pressure"),
    )
    section_flow_l_min: tuple[float, ...] = parameter(
        (),
        "Each section's flow with all of them open and the pump at full.",
        "L/min",
        within=(0.01, 200),
    )
    catch_test: Path | None = parameter(
        None, "A table from `canopy-spray nozzles test`, in place of `section_flow_l_min`."
    )


@dataclass(frozen=True)
class Share:
    pump: float  # 0 to 1
    is_open: Array
    flow_l_min: Array  # what each section should get


def _all_open_curve(pump: Pump, sections: Sequence[str]) -> NozzleCurve:
    """Each section's flow against the pump's command, with every section open."""
    if pump.catch_test:
        return NozzleCurve.from_catch_test(pump.catch_test, sections)
    full_l_min = one_each("pump.section_flow_l_min", pump.section_flow_l_min, len(sections))
    if pump.controls == "flow":
        return NozzleCurve.from_max_flow(full_l_min)
    roots = np.linspace(0, 1, 1001)  # Flow goes as the root of pressure.
    return NozzleCurve([(roots**2, roots * flow) for flow in full_l_min])


class SharedPump:
    def __init__(self, pump: Pump, sections: Sequence[str]) -> None:
        self._curve = _all_open_curve(pump, sections)
        self._sets_pressure = pump.controls == "pressure"
        count = len(sections)
        self._commands = np.unique(np.concatenate([duties for duties, _ in self._curve.points]))
        self._totals_l_min = self._curve.flow(np.tile(self._commands[:, None], count)).sum(axis=1)
        self._left_shut = np.zeros(count, bool)

    def share(self, wanted_l_min: Array) -> Share:
        wanting = wanted_l_min > 0
        if not wanting.any():
            self._left_shut = wanting
            return Share(0.0, wanting, np.zeros(len(wanting)))
        needs = self._curve.duty(wanted_l_min)
        # Row i: the pump serves section i, and every section that needs at least that is open.
        opens = wanting & (needs >= needs[:, None])
        flows = self._curve.flow(np.tile(needs[:, None], len(needs))) * opens
        as_before = ((wanting & ~opens) == (wanting & self._left_shut)).all(axis=1)
        best = int(np.argmax(flows.sum(axis=1) * np.where(as_before, WORTH_SWITCHING, 1.0)))
        self._left_shut = wanting & ~opens[best]
        pump = needs[best]
        if not self._sets_pressure:  # What shut sections would have had must not be pumped.
            pump = np.interp(flows[best].sum(), self._totals_l_min, self._commands)
        return Share(float(pump), opens[best], flows[best])
