"""A prescription, read as the rate for each place."""

from pathlib import Path

import numpy as np
import rasterio
from pyproj import Transformer
from rasterio.errors import RasterioError, RasterioIOError

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError

IN_SURVEY = "DJI/Rx/prescription.tiff"
_MAX_CELLS = 25_000_000
_FIX = "give the folder that canopy-spray survey wrote, or a GeoTIFF with one band of L/ha"


class RateMap:
    def __init__(self, path: Path, most_l_ha: float) -> None:
        path = path / IN_SURVEY if path.is_dir() else path
        try:
            with rasterio.open(path, driver="GTiff") as dataset:
                if dataset.count != 1 or not dataset.crs:
                    raise InputError(f"{path} is no map of rates; {_FIX}")
                if dataset.width * dataset.height > _MAX_CELLS:
                    raise InputError(f"{path} has over {_MAX_CELLS:,} cells; make them coarser")
                stored = dataset.read(1, masked=True, out_dtype="float32")
                rate_l_ha = (stored * dataset.scales[0] + dataset.offsets[0]).filled(0)
                self._to_cell = np.reshape((~dataset.transform)[:6], (2, 3))
                self._to_map = Transformer.from_crs(4326, dataset.crs.to_wkt(), always_xy=True)
        except (RasterioError, RasterioIOError) as error:  # unrelated before rasterio 1.4
            raise InputError(f"cannot read the prescription {path}; {_FIX}") from error
        rate_l_ha = np.fmax(rate_l_ha, 0)
        if not 0 < (top_l_ha := float(rate_l_ha.max())) <= 1.001 * most_l_ha:
            raise InputError(
                f"the highest rate in {path} is {top_l_ha:g} L/ha, and dose.litres_per_ha allows "
                f"{most_l_ha:g}; check the map's unit, or raise that"
            )
        self._shares = np.pad(np.minimum(rate_l_ha / most_l_ha, 1), 1)  # nothing beyond its edge

    def shares(self, latitude_deg: Array, longitude_deg: Array) -> Array:
        """Of the highest rate allowed."""
        x, y = self._to_map.transform(longitude_deg, latitude_deg)
        columns, rows = (
            np.fmin(np.fmax(across * x + along * y + offset + 1, 0), size - 1).astype(int)
            for (across, along, offset), size in zip(
                self._to_cell, self._shares.shape[::-1], strict=True
            )
        )
        return np.asarray(self._shares[rows, columns])
