"""A canopy map to all that a survey finds: trees, rows, gaps and a prescription."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from shapely.geometry import MultiPoint, Point
from shapely.prepared import prep

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.geometry.zones import NOTHING_LEFT, Zones
from canopy_spray.spray.dose import M2_PER_HA, Dose
from canopy_spray.survey.blind_spots import BlindSpots
from canopy_spray.survey.prescription import Prescription, TreeZones, prescribe
from canopy_spray.survey.rows import Rows, find_gaps, find_rows
from canopy_spray.survey.settings import SurveySettings
from canopy_spray.survey.survey_map import SurveyMap
from canopy_spray.survey.trees import Tree, find_trees

_IMPLAUSIBLE_COVER = 0.85
_HULL_BATCH = 5000


@dataclass(frozen=True, eq=False)
class Block:
    canopy: SurveyMap
    trees: list[Tree]
    rows: Rows | None
    gaps_m: Array
    boundary: Any  # a shapely shape in local metres
    forbidden: Any  # likewise: the no-spray zones and buffers
    blind_spots: BlindSpots
    prescription: Prescription | None
    notes: list[str]

    def summary(self) -> dict[str, Any]:
        warnings = self.blind_spots.warnings()
        figures: dict[str, Any] = {
            "complete": not warnings,
            "warnings": warnings,
            "doubted_area_m2": round(self.blind_spots.doubted_m2, 1),
            "trees": len(self.trees),
            "gaps": len(self.gaps_m),
            "frames_used": self.canopy.frames_used,
            "block_area_ha": round(self.boundary.area / M2_PER_HA, 4),
            "crown_area_m2": round(sum(tree.area_m2 for tree in self.trees), 1),
        }
        if self.rows:
            figures["row_heading_deg"] = round(self.rows.heading_deg, 1)
            figures["tree_spacing_m"] = round(self.rows.tree_spacing_m, 2)
            figures["row_spacing_m"] = self.rows.row_spacing_m and round(self.rows.row_spacing_m, 2)
        if self.prescription:
            figures["crown_litres"] = round(float(self.prescription.tree_litres.sum()), 2)
            figures["prescription_litres"] = round(self.prescription.litres, 2)
            figures["blanket_litres"] = round(self.prescription.blanket_litres, 2)
        return figures


def survey_block(
    canopy: SurveyMap,
    settings: SurveySettings,
    dose: Dose | None,
    zones: Zones,
    span_alley: bool,
) -> Block:
    notes = list(canopy.notes)
    field, forbidden = zones.field_m(canopy.local), zones.forbidden_m(canopy.local)
    trees = _inside(find_trees(canopy, settings), field)
    trees_m = np.array([tree.position_m for tree in trees])
    rows = find_rows(trees_m, settings.row_heading_deg)
    gaps_m = find_gaps(trees_m, rows, canopy) if rows else np.zeros(0, complex)
    if rows is None:
        notes.append("No straight rows were found, so no gaps are listed.")
    if (cover := _cover(canopy)) > _IMPLAUSIBLE_COVER:
        notes.append(f"{cover:.0%} of the ground was taken for canopy; is some of it grass?")
    tree_zones = TreeZones.choose(settings, rows, span_alley)
    if field is None:
        notes.append(
            "The boundary was drawn round every tree found, hedges and neighbours' trees too. "
            "Pass --boundary to keep to your block."
        )
    boundary = (_round(trees, tree_zones) if field is None else field).difference(forbidden)
    if boundary.is_empty:
        raise InputError(NOTHING_LEFT)
    if cut := sum(tree.is_cut for tree in trees):
        notes.append(f"Trees at the edge of what was seen, and so measured small: {cut}.")
    blind_spots = BlindSpots.find(canopy, trees_m, field, forbidden)
    prescription = None
    if dose and not blind_spots.forbid_prescription:
        prescription = prescribe(
            trees, dose, tree_zones, boundary, forbidden, canopy.local, strict=zones.is_set
        )
    return Block(canopy, trees, rows, gaps_m, boundary, forbidden, blind_spots, prescription, notes)


def _inside(trees: list[Tree], boundary: Any) -> list[Tree]:
    if not trees:
        raise InputError(
            "no trees were found; teach a model on frames from this flight, with canopy-spray "
            "label and canopy-spray teach"
        )
    if boundary is not None:
        field = prep(boundary)
        trees = [t for t in trees if field.contains(Point(t.position_m.real, t.position_m.imag))]
    if not trees:
        raise InputError("no tree lies inside the boundary; check that it is this block's")
    return trees


def _round(trees: list[Tree], tree_zones: TreeZones) -> Any:
    """The convex hull of the zones."""
    corners: Array = np.zeros((0, 2), np.float32)
    for start in range(0, len(trees), _HULL_BATCH):
        batch = trees[start : start + _HULL_BATCH]
        outlines_m = [
            tree_zones.outline_m(tree) if tree_zones.alleys else tree.outline_m for tree in batch
        ]
        points = np.concatenate(outlines_m).astype(np.complex64).view(np.float32).reshape(-1, 2)
        corners = cv2.convexHull(np.vstack([corners, points]))[:, 0]
    margin_m = 0.0 if tree_zones.alleys else tree_zones.margin_m
    return MultiPoint(corners.tolist()).convex_hull.buffer(margin_m, 3)


def _cover(canopy: SurveyMap) -> float:
    sample = canopy.probability[::4, ::4]
    return int(np.count_nonzero(sample >= 128)) / max(int(np.count_nonzero(sample)), 1)
