"""The presets by name."""

from canopy_spray.vehicles.base import Vehicle
from canopy_spray.vehicles.dji import Dji
from canopy_spray.vehicles.gnss import Gnss
from canopy_spray.vehicles.mavros import Mavros

PRESETS: dict[str, type[Vehicle]] = {"dji": Dji, "mavros": Mavros, "gnss": Gnss}
