"""Flow commands to a level, 0 to 1, for each output."""

import math

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.spray.nozzles.shared_pump import SharedPump
from canopy_spray.valves.flow_gate import FlowGate
from canopy_spray.valves.settings import KEEP_ALIVE, PUMP, OutputSettings

KEEP_ALIVE_HZ = 5.0
SHORT_SHARE = 0.9
WARNING_S = 3.0


def output_levels(settings: OutputSettings, nozzles: Array, pump: float, steady_s: float) -> Array:
    """In the order of `outputs`."""
    levels = dict(zip(settings.nozzles, nozzles, strict=True))
    levels |= {PUMP: pump, KEEP_ALIVE: steady_s * KEEP_ALIVE_HZ % 1 < 0.5}
    return np.array([levels[name] for name in settings.outputs], dtype=float)


def scaled(levels: Array, spans: tuple[tuple[float, float], ...]) -> list[float]:
    """In an output's own unit, given its values when off and when full."""
    pairs = zip(levels.tolist(), spans, strict=True)
    return [off + level * (full - off) for level, (off, full) in pairs]


class Levels:
    """Offer commands to `gate`, and call `at` on every command and tick."""

    def __init__(self, settings: OutputSettings) -> None:
        self._settings = settings
        self.gate = FlowGate(settings.nozzles, settings.timeout_s)
        self._pump = (
            SharedPump(settings.pump, settings.nozzles) if PUMP in settings.outputs else None
        )
        self.missed_l = np.zeros(len(settings.nozzles))
        self._missing_l_min = np.zeros(len(settings.nozzles))
        self._short_s = np.full(len(settings.nozzles), -math.inf)
        self._last_s = 0.0

    def at(self, steady_s: float) -> Array:
        wanted_l_min, duty = self.gate.flow_and_duty(steady_s)
        if self._pump is None:
            return output_levels(self._settings, duty, 0.0, steady_s)
        share = self._pump.share(wanted_l_min)
        lasted_s = min(steady_s - self._last_s, self._settings.timeout_s)
        self.missed_l += self._missing_l_min * lasted_s / 60
        self._last_s, self._missing_l_min = steady_s, np.fmax(wanted_l_min - share.flow_l_min, 0)
        self._short_s[share.flow_l_min < SHORT_SHARE * wanted_l_min] = steady_s
        return output_levels(self._settings, share.is_open, share.pump, steady_s)

    def under_dosed(self, steady_s: float) -> list[str]:
        """The sections that the pump has lately left short."""
        lately = steady_s - self._short_s < WARNING_S
        return [name for name, short in zip(self._settings.nozzles, lately, strict=True) if short]
