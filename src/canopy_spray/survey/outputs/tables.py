"""A survey's trees and gaps as CSV and GeoJSON, in WGS84."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.tables import write_table
from canopy_spray.formats.geojson import polygon_geometry, write_geojson
from canopy_spray.survey.block import Block

FORMAT_VERSION = 1
_PLACE_COLUMNS = ("id", "latitude_deg", "longitude_deg")


def write_tables(block: Block, folder: Path) -> None:
    outlines = (polygon_geometry(block.canopy.local, tree.outline_m) for tree in block.trees)
    trees = zip(tree_rows(block), outlines, strict=True)
    write_geojson(folder / "trees.geojson", trees, format_version=FORMAT_VERSION)
    write_table(folder / "trees.csv", next(tree_rows(block)), map(dict.values, tree_rows(block)))
    gaps = gap_rows(block)
    places = ([gap["longitude_deg"], gap["latitude_deg"]] for gap in gaps)
    points = zip(gaps, ({"type": "Point", "coordinates": place} for place in places), strict=True)
    write_geojson(folder / "gaps.geojson", points, format_version=FORMAT_VERSION)
    write_table(folder / "gaps.csv", _PLACE_COLUMNS, map(dict.values, gaps))


def tree_rows(block: Block) -> Iterator[dict[str, Any]]:
    places = _places(block, np.array([tree.position_m for tree in block.trees]))
    for index, (tree, place) in enumerate(zip(block.trees, places, strict=True)):
        yield place | {
            "area_m2": round(tree.area_m2, 2),
            "crown_width_m": round(tree.width_m, 2),
            "density": round(tree.density, 2),
            "volume_m3": round(tree.volume_m3, 2),
            "litres": block.prescription and round(float(block.prescription.tree_litres[index]), 4),
            "partly_seen": int(tree.is_cut),
        }


def gap_rows(block: Block) -> list[dict[str, Any]]:
    return list(_places(block, block.gaps_m))


def _places(block: Block, points_m: Array) -> Iterator[dict[str, Any]]:
    for number, place in enumerate(block.canopy.local.coordinates(points_m).tolist(), start=1):
        yield dict(zip(_PLACE_COLUMNS, [number, *place[::-1]], strict=True))
