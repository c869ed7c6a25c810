"""The presets by name."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from canopy_spray.geometry.georeference import Fix
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages.reading import Input
from canopy_spray.vehicles.base import Rate, Vehicle
from canopy_spray.vehicles.dji import Dji
from canopy_spray.vehicles.gnss import Gnss
from canopy_spray.vehicles.mavros import Mavros
from canopy_spray.vehicles.settings import VehicleSettings

PRESETS: dict[str, type[Vehicle]] = {"dji": Dji, "mavros": Mavros, "gnss": Gnss}


class ThroughPreset:
    """What a chain needs from outside: a vehicle's own topics feed whatever hears odom and fix."""

    def __init__(self, inputs: Sequence[Input], settings: VehicleSettings | None) -> None:
        self._wanted, self.inputs = inputs, list(inputs)
        self.problems: Counter[str] = Counter()  # of each message that gave no pose or fix
        self._vehicle = None
        if settings:
            made = settings.topics.odom, settings.topics.fix
            publishers = (partial(self._publish, topic) for topic in made)
            self._vehicle = vehicle = PRESETS[settings.preset](settings, *publishers)
            own = [replace(one, handle=partial(self._hear, one)) for one in vehicle.inputs()]
            self.inputs = [*own, *(one for one in inputs if one.topic not in made)]

    def inactive_guards(self) -> list[str]:
        return self._vehicle.inactive_guards() if self._vehicle else []

    def _publish(self, topic: str, value: Pose | Fix, now_s: float) -> None:
        for one in self._wanted:
            if one.topic == topic:
                one.handle(value, now_s)

    def _hear(self, one: Input, value: object, now_s: float) -> None:
        one.handle(value, now_s)
        if self._vehicle and self._vehicle.problem:
            self.problems[self._vehicle.problem] += 1


def needed_rates(settings: VehicleSettings | None) -> dict[str, Rate]:
    """By topic."""
    if not settings:
        return {}
    return {settings.topic(name): rate for name, rate in PRESETS[settings.preset].rates.items()}
