"""A survey's trees and gaps as CSV and GeoJSON, in WGS84."""

import csv
import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.arrays import Array
from canopy_spray.survey.block import Block

FORMAT_VERSION = 1
_DEGREE_DECIMALS = 8  # about a millimetre
_PLACE_COLUMNS = ("id", "latitude_deg", "longitude_deg")


def write_tables(block: Block, folder: Path) -> None:
    outlines = ({"type": "Polygon", "coordinates": [ring]} for ring in _rings_deg(block))
    _write_geojson(folder / "trees.geojson", zip(tree_rows(block), outlines, strict=True))
    _write_csv(folder / "trees.csv", list(next(tree_rows(block))), tree_rows(block))
    gaps = gap_rows(block)
    places = ([gap["longitude_deg"], gap["latitude_deg"]] for gap in gaps)
    points = ({"type": "Point", "coordinates": place} for place in places)
    _write_geojson(folder / "gaps.geojson", zip(gaps, points, strict=True))
    _write_csv(folder / "gaps.csv", _PLACE_COLUMNS, gaps)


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
    degrees = np.round(
        block.canopy.local.to_degrees(points_m.real, points_m.imag), _DEGREE_DECIMALS
    )
    for number, place in enumerate(degrees.T, start=1):
        yield dict(zip(_PLACE_COLUMNS, [number, *place.tolist()], strict=True))


def _rings_deg(block: Block) -> Iterator[list[list[float]]]:
    for tree in block.trees:
        latitude, longitude = block.canopy.local.to_degrees(
            tree.outline_m.real, tree.outline_m.imag
        )
        ring = np.column_stack([longitude, latitude]).round(_DEGREE_DECIMALS).tolist()
        yield [*ring, ring[0]]


def _write_csv(path: Path, columns: Iterable[str], rows: Iterable[dict[str, Any]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.DictWriter(file, list(columns))
        table.writeheader()
        table.writerows(rows)


def _write_geojson(path: Path, features: Iterable[tuple[dict[str, Any], dict[str, Any]]]) -> None:
    """A feature at a time, as a large block's outlines would not fit in memory as lists."""
    with path.open("w", encoding="utf-8") as file:
        file.write(f'{{"type": "FeatureCollection", "format_version": {FORMAT_VERSION}, ')
        file.write('"features": [')
        for index, (properties, geometry) in enumerate(features):
            feature = {"type": "Feature", "properties": properties, "geometry": geometry}
            file.write(("," if index else "") + "\n" + json.dumps(feature))
        file.write("\n]}\n")
