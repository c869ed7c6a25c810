"""The rows that trees stand in, and the places in them where a tree is missing."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from canopy_spray.base.arrays import Array, as_xy
from canopy_spray.survey.survey_map import UNSEEN, SurveyMap

MAX_GAP_TREES = 8
_NEIGHBOURS = 24
_SAMPLE_TREES = 5000
_ROW_WIDTH = 0.3  # how far off its row a tree may stand, in tree spacings
_MIN_REGULAR = 0.6  # the share of trees that must have a neighbour one spacing along the row


@dataclass(frozen=True)
class Rows:
    along: complex  # a unit vector, east + i north
    tree_spacing_m: float
    row_spacing_m: float | None  # None for a single row

    @property
    def heading_deg(self) -> float:
        return (90 - math.degrees(np.angle(self.along))) % 180


def find_rows(trees_m: Array, heading_deg: float | None = None) -> Rows | None:
    """Rows run from each tree towards its nearest neighbour. None if there is no such order."""
    if len(trees_m) < 5:
        return None
    points = as_xy(trees_m)
    sample = slice(None, None, 1 + len(points) // _SAMPLE_TREES)
    nearest = cKDTree(points).query(points[sample], min(_NEIGHBOURS + 1, len(points)))[1][:, 1:]
    offsets_m = trees_m[nearest] - trees_m[sample, None]
    if heading_deg is None:
        along = _commonest_direction(offsets_m[:, 0])
    else:
        along = np.exp(1j * math.radians(90 - heading_deg))
    turned_m = offsets_m / along
    is_in_line = abs(turned_m.imag) < _ROW_WIDTH * abs(turned_m.real)
    next_m = np.where(is_in_line & (turned_m.real > 0), turned_m.real, np.inf).min(axis=1)
    if not np.isfinite(next_m).any():
        return None
    spacing_m = float(np.median(next_m[np.isfinite(next_m)]))
    is_adjacent = is_in_line & (abs(abs(turned_m.real) / spacing_m - 1) < 0.25)
    if is_adjacent.any(axis=1).mean() < _MIN_REGULAR:
        return None
    along *= np.exp(0.5j * np.angle((turned_m[is_adjacent] ** 2).sum()))
    across_m = abs((offsets_m / along).imag)
    across_m = np.where(across_m > max(1.0, 0.5 * spacing_m), across_m, np.inf)
    # The nearest tree of another row, not the one nearest in line, which would read short.
    across_m = across_m[np.arange(len(across_m)), np.isfinite(across_m).argmax(axis=1)]
    has_alleys = np.isfinite(across_m).mean() > 0.5
    return Rows(complex(along), spacing_m, float(np.median(across_m)) if has_alleys else None)


def find_gaps(trees_m: Array, rows: Rows, canopy: SurveyMap) -> Array:
    """Planting places between two trees of a row that were seen, and seen to be bare."""
    turned = trees_m / rows.along / rows.tree_spacing_m
    # Squeezed along the rows, the nearest trees are those of the same row.
    points = np.column_stack([turned.real / 20, turned.imag])
    nearest = cKDTree(points).query(points, min(MAX_GAP_TREES + 4, len(points)))[1]
    offsets = turned[nearest] - turned[:, None]
    half_width = max(_ROW_WIDTH, 0.6 / rows.tree_spacing_m)
    ahead = np.where((offsets.real > 0) & (abs(offsets.imag) < half_width), offsets.real, np.inf)
    steps, following = np.rint(ahead.min(axis=1)), ahead.argmin(axis=1)
    places_m = [np.zeros(0, complex)]
    for tree in np.flatnonzero((steps >= 2) & (steps <= MAX_GAP_TREES + 1)):
        ends_m = trees_m[tree], trees_m[nearest[tree, following[tree]]]
        places_m.append(np.linspace(*ends_m, int(steps[tree]) + 1)[1:-1])
    gaps_m = np.concatenate(places_m)
    around_m = gaps_m[:, None] + _ROW_WIDTH * rows.tree_spacing_m * np.array([0, 1, 1j, -1, -1j])
    probability = canopy.probability_at(around_m)
    return np.asarray(gaps_m[(probability != UNSEEN).all(axis=1) & (probability[:, 0] < 128)])


def _commonest_direction(offsets_m: Array) -> complex:
    """Doubling the angles makes the two ends of a row one direction."""
    doubled = np.exp(2j * np.angle(offsets_m))
    candidates = np.exp(1j * np.radians(np.arange(0, 360, 4)))
    agree = [(doubled / candidate).real > math.cos(math.radians(24)) for candidate in candidates]
    return complex(np.exp(0.5j * np.angle(doubled[max(agree, key=np.sum)].sum())))
