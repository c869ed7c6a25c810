"""WGS84 to metres and back."""

from numpy.typing import ArrayLike
from pyproj import Proj

from canopy_spray.arrays import Array


class LocalFrame:
    """Metres east and north of an origin; true to a millimetre a kilometre within 9 km of it."""

    def __init__(self, latitude_deg: float, longitude_deg: float) -> None:
        self.latitude_deg, self.longitude_deg = latitude_deg, longitude_deg
        self.projection = Proj(proj="tmerc", lat_0=latitude_deg, lon_0=longitude_deg, ellps="WGS84")

    def to_metres(self, latitude_deg: ArrayLike, longitude_deg: ArrayLike) -> tuple[Array, Array]:
        """East and north."""
        east_m, north_m = self.projection(longitude_deg, latitude_deg)
        return east_m, north_m

    def to_degrees(self, east_m: ArrayLike, north_m: ArrayLike) -> tuple[Array, Array]:
        """Latitude and longitude."""
        longitude_deg, latitude_deg = self.projection(east_m, north_m, inverse=True)
        return latitude_deg, longitude_deg
