"""Ground heights from a terrain model, relative to the take-off point."""

import math
from pathlib import Path

import numpy as np
from rasterio.enums import Resampling
from rasterio.errors import RasterioError, RasterioIOError
from rasterio.transform import Affine
from rasterio.vrt import WarpedVRT
from scipy import ndimage

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.formats.rasters.geotiff import damaged, open_geotiff
from canopy_spray.geometry.geodesy import LocalFrame

_MARGIN_M = 150.0  # as far as a frame reaches from below the drone
_MAX_SIDE = 1500
_METRES_PER_UNIT = {"ft": 0.3048, "foot": 0.3048, "feet": 0.3048, "us survey foot": 0.3048006}


class Terrain:
    """Call it on points, as metres east + i north, for the ground's height above take-off."""

    def __init__(self, path: Path, local: LocalFrame, flown_m: Array, takeoff_m: complex) -> None:
        needed_m = np.append(flown_m, takeoff_m)
        self._west, self._north = needed_m.real.min() - _MARGIN_M, needed_m.imag.max() + _MARGIN_M
        size_m = np.array([np.ptp(needed_m.imag), np.ptp(needed_m.real)]) + 2 * _MARGIN_M
        self._cell_m = max(1.0, float(size_m.max()) / _MAX_SIDE)
        self._level_m = self._read(path, local, *np.ceil(size_m / self._cell_m).astype(int))
        is_hole = ~((self._level_m > -500) & (self._level_m < 9000))
        in_hole = ndimage.map_coordinates(is_hole.astype(np.uint8), self._cells(needed_m), order=0)
        if in_hole[-1] or in_hole.mean() > 0.05:
            what = "take-off point" if in_hole[-1] and in_hole.mean() < 0.5 else "flight"
            raise InputError(f"{path} has no heights under the {what}; use a model that covers it")
        nearest = ndimage.distance_transform_edt(
            is_hole, return_distances=False, return_indices=True
        )
        self._level_m = self._level_m[tuple(nearest)]
        self._level_m -= self(np.array([takeoff_m]))[0]

    def __call__(self, points_m: Array) -> Array:
        cells = self._cells(points_m)
        return np.asarray(ndimage.map_coordinates(self._level_m, cells, order=1, mode="nearest"))

    def _cells(self, points_m: Array) -> Array:
        offsets_m = np.array([self._north - points_m.imag, points_m.real - self._west])
        return np.asarray(offsets_m / self._cell_m - 0.5)

    def _read(self, path: Path, local: LocalFrame, height: int, width: int) -> Array:
        with open_geotiff(path) as dataset:
            if dataset.count > 2:
                raise InputError(
                    f"{path} is a picture, not heights; export the terrain model (DTM)"
                )
            unit = (dataset.units[0] or "").lower()
            if not unit and dataset.crs.is_projected and dataset.crs.linear_units_factor[1] != 1:
                raise InputError(
                    f"{path} is laid out in feet and gives no unit for its heights; "
                    "export it in metres"
                )
            try:
                with WarpedVRT(
                    dataset,
                    crs=local.projection.crs.to_wkt(),
                    transform=Affine(self._cell_m, 0, self._west, 0, -self._cell_m, self._north),
                    width=width,
                    height=height,
                    resampling=Resampling.bilinear,
                    dtype="float32",
                    nodata=math.nan,
                ) as warped:
                    levels = warped.read(1) * dataset.scales[0] + dataset.offsets[0]
            except (RasterioError, RasterioIOError) as error:  # unrelated before rasterio 1.4
                raise damaged(path) from error
        return np.asarray(levels * _METRES_PER_UNIT.get(unit, 1.0))
