"""Flow to duty and back, for every nozzle of a sprayer at once."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError, suggest
from canopy_spray.spray.nozzles.catch_table import read_catch_table

ISO_PRESSURE_BAR = 3.0
ISO_SIZES = (  # code, colour, L/min at that pressure
    ("01", "orange", 0.4),
    ("015", "green", 0.6),
    ("02", "yellow", 0.8),
    ("025", "violet", 1.0),
    ("03", "blue", 1.2),
    ("04", "red", 1.6),
    ("05", "brown", 2.0),
    ("06", "grey", 2.4),
    ("08", "white", 3.2),
)
ISO_FLOWS_L_MIN = {name: flow for *names, flow in ISO_SIZES for name in names}


class NozzleCurve:
    """Straight lines between known points. Arrays hold one entry a nozzle, on their last axis."""

    def __init__(self, points: Sequence[tuple[Array, Array]]) -> None:
        """For each nozzle, rising duties and the flows at them, which rise from zero."""
        self.points = tuple(points)
        self.max_flow_l_min: Array = np.array([flows[-1] for _, flows in points])
        self._proportional = all(list(duties) == [0, 1] for duties, _ in points)

    @classmethod
    def from_max_flow(cls, max_flow_l_min: "Sequence[float] | Array") -> "NozzleCurve":
        """Flow in proportion to duty, as a pulsed solenoid gives at a steady pressure."""
        if not all(0 < flow < math.inf for flow in max_flow_l_min):
            raise InputError("a nozzle's maximum flow must be a number above zero")
        return cls([(np.array([0.0, 1.0]), np.array([0.0, flow])) for flow in max_flow_l_min])

    @classmethod
    def from_iso(cls, sizes: Sequence[str], pressure_bar: float) -> "NozzleCurve":
        """By ISO 10625 code ("02") or colour ("yellow"). Flow goes as the root of pressure."""
        if not pressure_bar > 0:
            raise InputError(f"the pressure is {pressure_bar} bar; write a number above zero")
        names = [size.strip().lower().replace("gray", "grey") for size in sizes]
        for name in names:
            if name not in ISO_FLOWS_L_MIN:
                raise InputError(
                    f"{name!r} is no ISO nozzle size (write a colour, or a code in quotes); "
                    f"{suggest(name, ISO_FLOWS_L_MIN)}"
                )
        scale = math.sqrt(pressure_bar / ISO_PRESSURE_BAR)
        return cls.from_max_flow([ISO_FLOWS_L_MIN[name] * scale for name in names])

    @classmethod
    def from_catch_test(cls, path: Path, nozzles: Sequence[str]) -> "NozzleCurve":
        """From measured flows. No nozzle is driven past the highest duty that was measured."""
        return cls(read_catch_table(path, nozzles))

    def duty(self, flow_l_min: Array) -> Array:
        """From 0 to 1. No flow, and NaN, give 0; more than the maximum gives the maximum's."""
        flow_l_min = np.fmax(flow_l_min, 0.0)
        if self._proportional:
            return np.asarray(np.minimum(flow_l_min / self.max_flow_l_min, 1.0))
        each = [
            np.interp(flow_l_min[..., nozzle], flows, duties)
            for nozzle, (duties, flows) in enumerate(self.points)
        ]
        return np.where(flow_l_min > 0, np.stack(each, axis=-1), 0.0)

    def flow(self, duty: Array) -> Array:
        """In L/min."""
        duty = np.minimum(np.fmax(duty, 0.0), 1.0)
        if self._proportional:
            return np.asarray(duty * self.max_flow_l_min)
        each = [np.interp(duty[..., nozzle], *points) for nozzle, points in enumerate(self.points)]
        return np.stack(each, axis=-1)
