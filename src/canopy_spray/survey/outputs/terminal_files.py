"""A prescription as a shapefile for tractor terminals, and in the card layout of a DJI Agras."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
import shapefile
from pyproj import CRS
from rasterio import features
from rasterio.transform import Affine
from shapely.geometry import mapping

from canopy_spray.geometry.zones import in_degrees
from canopy_spray.survey.block import Block
from canopy_spray.survey.prescription import Prescription

_ZONE_CELLS = 128  # zones are cut into squares, so that none has thousands of holes


def write_prescription(block: Block, prescription: Prescription, folder: Path) -> None:
    _write_shapefile(folder / "prescription/prescription.shp", "RATE_L_HA", _zones(prescription))
    boundary = mapping(in_degrees(block.boundary, block.canopy.local))
    area_ha = block.summary()["block_area_ha"]
    _write_shapefile(folder / "DJI/Shapefile/boundary.shp", "AREA_HA", [(boundary, area_ha)])
    _write_geotiff(folder / "DJI/Rx/prescription.tiff", prescription)


def _zones(prescription: Prescription) -> Iterator[tuple[dict[str, Any], float]]:
    """Zero is a zone too: where a map has none, a terminal falls back on its default rate."""
    height, width = prescription.rate_l_ha.shape
    across, _, west, _, down, north = prescription.transform[:6]
    for top in range(0, height, _ZONE_CELLS):
        for left in range(0, width, _ZONE_CELLS):
            box = np.s_[top : top + _ZONE_CELLS, left : left + _ZONE_CELLS]
            place = Affine(across, 0, west + left * across, 0, down, north + top * down)
            rates, is_inside = (
                prescription.rate_l_ha[box].copy(),
                prescription.is_inside[box].copy(),
            )
            yield from features.shapes(rates, is_inside, transform=place)


def _write_shapefile(path: Path, column: str, shapes: Iterable[tuple[Any, float]]) -> None:
    path.parent.mkdir(parents=True)
    with shapefile.Writer(str(path), shapeType=shapefile.POLYGON) as writer:
        writer.field(column, "N", size=12, decimal=3)
        for shape, value in shapes:
            writer.shape(shape)
            writer.record(value)
    path.with_suffix(".prj").write_text(CRS.from_epsg(4326).to_wkt("WKT1_ESRI"))


def _write_geotiff(path: Path, prescription: Prescription) -> None:
    path.parent.mkdir(parents=True)
    height, width = prescription.rate_l_ha.shape
    with rasterio.open(
        path.resolve(),
        "w",
        driver="GTiff",
        width=width,
        height=height,
        count=1,
        dtype="float32",
        crs="EPSG:4326",
        transform=prescription.transform,
    ) as dataset:
        dataset.write(prescription.rate_l_ha, 1)
    # GDAL's own world file has ten decimals, which loses metres across a map in degrees.
    across, _, west, _, down, north = prescription.transform[:6]
    terms = (across, 0, 0, down, west + across / 2, north + down / 2)
    path.with_suffix(".tfw").write_text("".join(f"{term:.15f}\n" for term in terms))
