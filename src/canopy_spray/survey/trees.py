"""A canopy map to single trees, a tile at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects
from shapely.geometry import Polygon

from canopy_spray.base.arrays import Array, Mask, as_xy
from canopy_spray.base.errors import InputError
from canopy_spray.canopy.crown_splitting import split_crowns
from canopy_spray.canopy.crowns import measure_crowns
from canopy_spray.survey.settings import SurveySettings
from canopy_spray.survey.survey_map import UNSEEN, Box, Grid, SurveyMap

MAX_TREES = 250_000
_TILE_CELLS = 1280
_HALO_M = 12.0
_CLEAR_M = 0.4
_LONE_TREE_M2 = 1.0


@dataclass(frozen=True, eq=False, slots=True)
class Tree:
    """Points are metres east + i north."""

    position_m: complex
    outline_m: Array
    area_m2: float
    width_m: float
    density: float
    volume_m3: float
    is_cut: bool  # it runs off the edge of what was seen, so it is larger than measured


def find_trees(canopy: SurveyMap, settings: SurveySettings) -> list[Tree]:
    """From north to south. A crown belongs to the first tile that it reaches into."""
    grid = canopy.grid
    halo = min(math.ceil(max(_HALO_M, 2 * (settings.crown_width_m or 0)) / grid.cell_m), 640)
    trees: list[Tree] = []
    # Cells already counted, for the row of tiles in hand only.
    claimed, claimed_top = np.zeros((0, grid.width), bool), 0
    for core in grid.tiles(_TILE_CELLS):
        rows, columns = box = _grown(core, halo, grid.shape)
        if core[1].start == 0:
            kept = claimed[rows.start - claimed_top :]
            claimed = np.pad(kept, ((0, rows.stop - rows.start - len(kept)), (0, 0)))
            claimed_top = rows.start
        if canopy.probability[core].max() < 128:
            continue
        inner = tuple(
            slice(part.start - whole.start, part.stop - whole.start)
            for part, whole in zip(core, box, strict=True)
        )
        probability = canopy.probability[box]
        labels = _new_crowns(probability, inner, claimed[:, columns], settings, grid.cell_m)
        trees += _measure(labels, probability, grid.part(box), settings)
        if len(trees) > MAX_TREES:
            raise InputError(f"the map holds over {MAX_TREES} trees; survey a block at a time")
    return sorted(trees, key=lambda tree: (-tree.position_m.imag, tree.position_m.real))


def polygon(outline_m: Array) -> Polygon:
    return Polygon(as_xy(outline_m))


def grown_outline(outline_m: Array, margin_m: float, *, mitred: bool = False) -> Array:
    """Anticlockwise, and not closed."""
    shape = polygon(outline_m)
    shape = shape if shape.is_valid else shape.convex_hull
    ring = shape.buffer(margin_m, 3, join_style=2 if mitred else 1).exterior
    return np.asarray(np.array(ring.coords)[:-1][:: 1 if ring.is_ccw else -1] @ [1, 1j])


def _grown(box: Box, cells: int, shape: tuple[int, ...]) -> Box:
    rows, columns = (
        slice(max(part.start - cells, 0), min(part.stop + cells, size))
        for part, size in zip(box, shape, strict=True)
    )
    return rows, columns


def _new_crowns(
    probability: Mask,
    core: tuple[slice, ...],
    claimed: Array,
    settings: SurveySettings,
    cell_m: float,
) -> Array:
    """Labels of the crowns that reach into the core and are not yet counted. Claims them."""
    width_px = settings.crown_width_m and settings.crown_width_m / cell_m
    canopy = (probability >= 128).view(np.uint8)
    labels = _free_lone_trees(split_crowns(canopy, width_px), canopy, cell_m)
    count = labels.max() + 1
    total, in_core, taken = (
        np.bincount(part.ravel(), minlength=count)
        for part in (labels, labels[core], labels[claimed])
    )
    labels *= ((in_core > 0) & (taken < 0.75 * total))[labels] & ~claimed
    claimed |= labels > 0
    return labels


def _free_lone_trees(labels: Array, canopy: Mask, cell_m: float) -> Array:
    """Beside large trees a replant is taken for a speck or a stray branch, and would go unsprayed.

    So a patch of some size that stands clear, and holds the bulk of no crown, becomes its own.
    """
    reach = 2 * round(_CLEAR_M / cell_m / 2) + 1
    count, patches = cv2.connectedComponents(cv2.dilate(canopy, np.ones((reach, reach), np.uint8)))
    at = np.flatnonzero(canopy)
    patch, label = np.asarray(patches, int).ravel()[at], labels.ravel()[at]
    pairs, sizes = np.unique(label.astype(np.int64) * count + patch, return_counts=True)
    by_size = pairs[np.argsort(-sizes)]
    crowns, largest = np.unique(by_size // count, return_index=True)
    is_lone = np.bincount(patch, minlength=count) * cell_m**2 >= _LONE_TREE_M2
    is_lone[by_size[largest[crowns > 0]] % count] = False
    labels.flat[at] = np.where(is_lone[patch], crowns.max() + 1 + patch, label)
    return labels


def _measure(
    labels: Array, probability: Mask, grid: Grid, settings: SurveySettings
) -> Iterator[Tree]:
    canopy, seen = (probability >= 128).view(np.uint8), (probability != UNSEEN).view(np.uint8)
    boxes = find_objects(labels)
    for crown in measure_crowns(
        labels, canopy, grid.cell_m, "aerial", settings.canopy_depth_m, seen
    ):
        box = boxes[crown["id"] - 1]
        if crown["area"] >= settings.min_crown_area_m2:
            yield Tree(
                position_m=grid.corner_m + complex(crown["x"], -crown["y"]),
                outline_m=_outline_m((labels[box] == crown["id"]).view(np.uint8), grid.part(box)),
                area_m2=float(crown["area"]),
                width_m=float(crown["width"]),
                density=float(crown["density"]),
                volume_m3=float(crown["volume"]),
                is_cut=not crown["whole"],
            )


def _outline_m(crown: Mask, grid: Grid) -> Array:
    contours = cv2.findContours(crown, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    contour = contours[0] if len(contours) == 1 else cv2.convexHull(np.vstack(contours))
    corners = cv2.approxPolyDP(contour, 0.9, True)[:, 0]
    outline_m = grid.points_m(*np.resize(corners, (max(len(corners), 3), 2)).T)
    # A contour runs through the middles of the outermost cells.
    return grown_outline(outline_m, grid.cell_m / 2, mitred=True).astype(np.complex64)
