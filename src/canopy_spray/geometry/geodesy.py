"""WGS84 to metres and back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from canopy_spray.base.arrays import Array


class LocalFrame:
    """Metres east + i north of an origin; true to a millimetre a kilometre within 9 km of it."""

    def __init__(self, latitude_deg: float, longitude_deg: float) -> None:
        from pyproj import Proj  # here, so that a node with no fix never loads it

        self.origin_deg = latitude_deg, longitude_deg
        self.projection = Proj(proj="tmerc", lat_0=latitude_deg, lon_0=longitude_deg, ellps="WGS84")

    def to_metres(self, latitude_deg: ArrayLike, longitude_deg: ArrayLike) -> Any:
        """One complex number, or an array of them."""
        east_m, north_m = self.projection(longitude_deg, latitude_deg)
        return np.asarray(east_m) + 1j * np.asarray(north_m)

    def to_degrees(self, points_m: "Array | complex") -> tuple[Any, Any]:
        """Latitude and longitude."""
        longitude_deg, latitude_deg = self.projection(points_m.real, points_m.imag, inverse=True)
        return latitude_deg, longitude_deg

    def coordinates(self, points_m: Array) -> Array:
        """As GeoJSON has them: longitude and latitude on a last axis, to about a millimetre."""
        return np.stack(self.to_degrees(points_m)[::-1], axis=-1).round(8)
