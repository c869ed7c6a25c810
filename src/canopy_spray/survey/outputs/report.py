"""A survey's page: the map with each tree, the sizes, and the liquid needed."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.formats.page import data_uri, round_step, write_page
from canopy_spray.survey.block import Block
from canopy_spray.survey.outputs.tables import FORMAT_VERSION, gap_rows, tree_rows
from canopy_spray.survey.prescription import Prescription
from canopy_spray.survey.survey_map import Grid

MAX_DRAWN_TREES = 10_000  # past this a browser crawls, so outlines are painted on the picture
MAX_LISTED_GAPS = 200
_MAP_WIDTH = 1000
_FEWEST_BARS = 6
_DOUBTED_BGR = (200, 40, 170)


def write_report(
    block: Block, source: Path, settings: dict[str, Any], folder: Path
) -> dict[str, Any]:
    """Writes summary.json and report.html, and gives the summary."""
    summary: dict[str, Any] = {"format_version": FORMAT_VERSION, "source": source.resolve().name}
    summary |= block.summary() | {"settings": settings, "notes": block.notes}
    widths_m = np.array([tree.width_m for tree in block.trees])
    write_page(
        folder,
        "survey/outputs/report.html",
        summary,
        map=_map(block),
        has_zones=not block.forbidden.is_empty,
        is_withheld=block.blind_spots.forbid_prescription,
        sizes=_histogram(widths_m),
        median_width_m=float(np.median(widths_m)),
        rates=_rates(block.prescription) if block.prescription else None,
        gaps=gap_rows(block)[:MAX_LISTED_GAPS],
    )
    return summary


def _map(block: Block) -> dict[str, Any]:
    grid, picture = block.canopy.picture_grid, block.canopy.picture.copy()
    is_doubted = block.blind_spots.is_doubted
    picture[is_doubted] = 0.6 * picture[is_doubted] + 0.4 * np.array(_DOUBTED_BGR)
    scale = _MAP_WIDTH / max(grid.width, grid.height)

    def on_page(points_m: Array) -> Array:
        return np.asarray((np.column_stack(grid.cells(points_m)) + 0.5) * scale)

    def points(points_m: Array) -> str:
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in on_page(points_m).tolist())

    trees = []
    if len(block.trees) <= MAX_DRAWN_TREES:
        rows = zip(tree_rows(block), block.trees, strict=True)
        trees = [row | {"points": points(tree.outline_m)} for row, tree in rows]
    else:
        _paint_outlines(picture, grid, block)
    parts = getattr(block.boundary, "geoms", [block.boundary])
    rings = [ring for part in parts for ring in (part.exterior, *part.interiors)]
    bar_m = round_step(grid.width * grid.cell_m / 4)
    return {
        "width": round(grid.width * scale),
        "height": round(grid.height * scale),
        "picture": data_uri(picture),
        "trees": trees,
        "gaps": on_page(block.gaps_m[:MAX_DRAWN_TREES]).round(1).tolist(),
        "gap_radius": round(max(2.0, 0.9 / grid.cell_m * scale), 1),
        "boundary": [points(np.array(ring.coords) @ [1, 1j]) for ring in rings],
        "bar_m": bar_m,
        "bar": round(bar_m / grid.cell_m * scale, 1),
    }


def _paint_outlines(picture: Array, grid: Grid, block: Block) -> None:
    for tree in block.trees:
        sixteenths = np.rint(16 * np.column_stack(grid.cells(tree.outline_m))).astype(np.int32)
        cv2.polylines(picture, [sixteenths], True, (61, 225, 255), 1, cv2.LINE_AA, shift=4)


def _histogram(widths_m: Array) -> list[dict[str, float]]:
    step_m = round_step(max(float(np.ptp(widths_m)) / _FEWEST_BARS, 0.1))
    bins = np.floor(widths_m / step_m).astype(int)
    counts = np.bincount(bins - bins.min())
    return [
        {"from_m": (bins.min() + index) * step_m, "count": count, "share": count / counts.max()}
        for index, count in enumerate(counts.tolist())
    ]


def _rates(prescription: Prescription) -> dict[str, Any]:
    top_l_ha = float(prescription.rate_l_ha.max())
    share = prescription.rate_l_ha / (top_l_ha or 1)
    pale, deep = np.array([[247, 230, 208], [160, 82, 16]], np.float32)
    picture = (pale + share[..., None] * (deep - pale)).astype(np.uint8)
    picture[share == 0], picture[~prescription.is_inside] = 225, 255
    return {"picture": data_uri(picture, "png"), "top_l_ha": top_l_ha}
