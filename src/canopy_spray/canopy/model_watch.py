"""Whether a model finds nothing, or everything, over a long stretch of travel."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.canopy.cells import Doubt
from canopy_spray.canopy.picture_motion import PictureMotion
from canopy_spray.segmentation.base import Findings
from canopy_spray.segmentation.tiles import patches, widened

_STRETCH_M = {Doubt.finds_nothing: 10.0, Doubt.finds_everything: 20.0}
_FORGETTING = 0.25  # metres of suspicion lost for each metre that says nothing either way
_REFUTING = 3.0  # and for each metre in which the model does well
_LEAST_THINGS = 0.04  # of the picture; a young tree is less
_TOO_LITTLE = 0.3  # of the taught share of canopy, and of the things in view
_EVERYTHING, _CLOSED_CANOPY = 0.9, 0.75
_LEAF_DETAIL = 1.5
_LOWEST_LEAVES_M = 0.6
_WINDOW = (7, 7)


class ModelWatch:
    def __init__(self) -> None:
        self.doubt = Doubt.none
        self._suspect_m = dict.fromkeys(_STRETCH_M, 0.0)

    def travel(self, metres: float, now: Findings, things: Array, known: Array) -> None:
        """`things` are the tiles that may be trees, and `known` those that the lens shows."""
        scene = known & ~now.tiles.sky
        found, shown, hit = (
            np.count_nonzero(one & known) / known.size
            for one in (now.canopy, things, now.canopy & widened(things))
        )
        # Once a model is called out, only finding trees clears it: its "bare" says nothing.
        is_called = self.doubt == Doubt.finds_nothing
        enough = now.taught_share * (1 if is_called else _TOO_LITTLE)
        if found > enough or hit > _TOO_LITTLE * max(shown, _LEAST_THINGS):
            self._add(Doubt.finds_nothing, -_REFUTING * metres)
        elif shown > _LEAST_THINGS:
            self._add(Doubt.finds_nothing, metres)
        elif not is_called:
            self._add(Doubt.finds_nothing, -_FORGETTING * metres)
        share = np.count_nonzero(now.canopy & scene) / (np.count_nonzero(scene) or 1)
        is_all = share > _EVERYTHING and found > _CLOSED_CANOPY > now.taught_share
        self._add(Doubt.finds_everything, metres * (1 if is_all else -_REFUTING))

    def _add(self, doubt: Doubt, metres: float) -> None:
        """A doubt is raised after a whole stretch, and stands until none of it is left."""
        stretch_m = _STRETCH_M[doubt]
        suspect_m = self._suspect_m[doubt] = min(max(self._suspect_m[doubt] + metres, 0), stretch_m)
        if suspect_m == stretch_m:
            self.doubt = doubt
        elif suspect_m == 0 and self.doubt == doubt:
            self.doubt = Doubt.none


def standing_in_row(before: Findings, now: Findings, motion: PictureMotion) -> Array:
    """From the side, the tiles with something rough at the row's distance, clear of the ground.

    The rows behind and a hedge beyond the headland look the same, but pass more slowly.
    """
    light, was = (np.ascontiguousarray(one.tiles.shade[..., 0]) for one in (now, before))
    if_near, if_far = (
        cv2.blur(cv2.absdiff(light, due), _WINDOW) for due in (motion.carried(was), was)
    )
    is_leafy = (now.tiles.detail > _LEAF_DETAIL) & (motion.heights_m() > _LOWEST_LEAVES_M)
    return patches((if_near < 0.6 * if_far) & is_leafy)
