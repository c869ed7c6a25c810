"""What every preset offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, NamedTuple

from canopy_spray.geometry.georeference import Fix, Georeference
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages.reading import Input
from canopy_spray.vehicles.settings import VehicleSettings


class DriverService(NamedTuple):
    name: str  # under the vehicle's prefix
    type: str
    period_s: float  # between calls


class Rate(NamedTuple):
    hz: float  # the least that works well
    setting: str  # what sets it, outside this package


class Vehicle(ABC):
    """It calls `on_pose` and `on_fix` with each result and the time of the message behind it."""

    service: ClassVar[DriverService | None] = None  # that starts its streams
    rates: ClassVar[Mapping[str, Rate]] = {}  # by topic, under the prefix

    def __init__(
        self,
        settings: VehicleSettings,
        on_pose: Callable[[Pose, float], object],
        on_fix: Callable[[Fix, float], object],
    ) -> None:
        self.settings, self._on_pose, self._on_fix = settings, on_pose, on_fix
        self._origin = Georeference()

    @abstractmethod
    def inputs(self) -> list[Input]: ...

    @property
    def problem(self) -> str:
        """Why there is no pose or fix although messages arrive."""
        return ""

    def inactive_guards(self) -> list[str]:
        return []

    def request(self, now_s: float, has_succeeded: bool) -> dict[str, Any] | None:
        """The fields of the next call to `service`, if one is needed."""
        return None

    def _place_m(self, fix: Fix) -> complex | None:
        """East + i north of the first good fix."""
        if not (fix.has_fix and fix.is_valid):
            return None
        place_m = complex(self._origin.locate(fix.latitude_deg, fix.longitude_deg))
        return place_m if abs(place_m) < 1e6 else None
