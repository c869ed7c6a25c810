"""The ground on which a survey may have missed trees. It is unknown, and not bare."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from shapely.geometry import MultiPoint

from canopy_spray.base.arrays import Array, as_xy
from canopy_spray.survey.survey_map import UNSEEN, Grid, SurveyMap

MAX_DOUBTED_SHARE = 0.1  # with more, the model does not know this orchard or this day
_LEAST_DOUBTED_M2 = 1.0
_LEAST_UNSEEN_SHARE = 0.01  # a boundary's margin may reach just past the pictures


@dataclass(frozen=True, eq=False)
class BlindSpots:
    is_doubted: Array  # on the picture's grid
    doubted_m2: float
    doubted_share: float  # of the ground that was seen
    unseen_share: float  # of the block
    causes: list[str]

    @classmethod
    def find(cls, canopy: SurveyMap, trees_m: Array, field: Any, forbidden: Any) -> "BlindSpots":
        """With no `field` from the grower, doubt counts anywhere, since it may have hidden trees.
        Unseen ground then counts only among the trees.
        """
        grid = canopy.picture_grid
        among_trees = MultiPoint(as_xy(trees_m).tolist()).convex_hull.buffer(grid.cell_m)
        block = (among_trees if field is None else field).difference(forbidden)
        rows, columns = np.ogrid[: grid.height, : grid.width]
        counts = ~grid.inside(forbidden) if field is None else grid.inside(block)
        is_doubted = counts & canopy.is_doubted
        is_seen = counts & (canopy.probability_at(grid.points_m(columns, rows)) != UNSEEN)
        doubted, seen = int(is_doubted.sum()), int((is_seen | is_doubted).sum())
        area_m2, share = doubted * grid.cell_m**2, doubted / max(seen, 1)
        return cls(is_doubted, area_m2, share, _unseen_share(canopy, block), canopy.doubts)

    @property
    def forbid_prescription(self) -> bool:
        return self.doubted_share > MAX_DOUBTED_SHARE

    def warnings(self) -> list[str]:
        """Empty for a complete survey."""
        found = []
        doubted = (
            f"The pictures of {self.doubted_m2:.0f} m², {self.doubted_share:.1%} of the ground, "
            f"were doubted ({', '.join(self.causes)})."
        )
        if self.forbid_prescription:
            found.append(
                f"{doubted} The trees may be wrong, so no prescription was written. Teach on "
                "frames of this flight, fly again, or pass a --boundary that leaves that part out."
            )
        elif self.doubted_m2 >= _LEAST_DOUBTED_M2:
            found.append(
                f"{doubted} A rate of 0 there does not mean bare ground. It is purple on the "
                "report's map; check it on foot, or fly it again."
            )
        if self.unseen_share >= _LEAST_UNSEEN_SHARE:
            found.append(
                f"{self.unseen_share:.0%} of the block was not seen, so any trees there are "
                "missing, and get no spray of their own."
            )
        return found


def _unseen_share(canopy: SurveyMap, block: Any) -> float:
    if block.is_empty:
        return 0.0
    west, south, east, north = block.bounds
    grid = Grid.covering(block.bounds, max(east - west, north - south) / 300)
    rows, columns = np.nonzero(grid.inside(block))
    return float((canopy.probability_at(grid.points_m(columns, rows)) == UNSEEN).mean())
