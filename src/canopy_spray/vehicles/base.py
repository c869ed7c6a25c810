"""What every preset offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from canopy_spray.canopy.pose import Pose
from canopy_spray.spray.georeference import Fix, Georeference
from canopy_spray.vehicles.settings import VehicleSettings
from canopy_spray.wiring.reading import Input


class Vehicle(ABC):
    """It calls `on_pose` and `on_fix` with each result and the time of the message behind it."""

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

    def _place_m(self, fix: Fix) -> complex | None:
        """East + i north of the first good fix."""
        if not (fix.has_fix and fix.is_valid):
            return None
        place = fix.latitude_deg, fix.longitude_deg
        east_m, north_m = self._origin.anchor(*place).to_metres(*place)
        return complex(east_m, north_m) if abs(east_m) + abs(north_m) < 1e6 else None
