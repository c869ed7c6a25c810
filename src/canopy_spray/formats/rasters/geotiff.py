"""Open a GeoTIFF, and read it on a north-up grid in local metres."""

import warnings
from pathlib import Path
from typing import Any

import rasterio
from rasterio.errors import NotGeoreferencedWarning, RasterioIOError

from canopy_spray.base.errors import InputError

GEOTIFF_SUFFIXES = (".tif", ".tiff", ".geotiff")


def open_geotiff(path: Path) -> Any:
    """A rasterio dataset that knows where on Earth it lies."""
    if not path.is_file():
        raise InputError(f"{path} is not a file; check the path")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NotGeoreferencedWarning)
            dataset = rasterio.open(path.resolve(), driver="GTiff")
    except RasterioIOError as error:
        raise damaged(path) from error
    crs = dataset.crs
    if not crs or not (crs.is_projected or crs.is_geographic) or dataset.transform.is_identity:
        dataset.close()
        raise InputError(f"{path} has no coordinates; export it as a GeoTIFF, for example in UTM")
    return dataset


def damaged(path: Path) -> InputError:
    return InputError(f"{path} is damaged or is not a GeoTIFF; copy or export it again")
