"""What a catch test opens, and when."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.valves.levels import output_levels
from canopy_spray.valves.settings import PUMP, OutputSettings


@dataclass(frozen=True)
class Step:
    nozzles: tuple[str, ...] = ()
    duty: float = 0.0

    def levels(self, settings: OutputSettings, steady_s: float) -> Array:
        is_open = np.array([name in self.nozzles for name in settings.nozzles])
        each = is_open if PUMP in settings.outputs else is_open * self.duty
        return output_levels(settings, each, self.duty, steady_s)


def plan(settings: OutputSettings, nozzles: Sequence[str], duties: Sequence[float]) -> list[Step]:
    """One nozzle at a time. Where a pump sets the total flow, its sections open together, as
    all of that flow through one of them could burst a hose."""
    turns: list[tuple[str, ...]] = [(name,) for name in nozzles]
    if settings.pump.controls == "flow":
        turns = [settings.nozzles]
    return [Step(turn, duty) for turn in turns for duty in duties]
