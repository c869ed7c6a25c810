"""One fit of OCC-K, held as a table from colour to cluster."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.segmentation.occk.channels import ChannelChoice
from canopy_spray.segmentation.occk.colour_spaces import features
from canopy_spray.segmentation.occk.ensemble import Ensemble
from canopy_spray.segmentation.occk.rule import leafiness
from canopy_spray.segmentation.shadows import relight, shadow_curve

_UNMET, _NEW = 255, 254
_FEW_LEAVES = 0.0005, 0.05  # of a frame, such as one young tree on bare ground


class ClusterTable:
    """Once fitted, both the shadow compensation and the vote depend on a pixel's colour alone.

    So each of 64 x 64 x 64 colours is worked out once, when it is first met.
    """

    def __init__(self, sample: Array, choice: ChannelChoice, last: "ClusterTable | None" = None):
        """Fit on (n, 3) BGR pixels, starting from the `last` table's centres if there is one."""
        self._sets = choice.sets
        self._curve = shadow_curve(sample[None])
        points, start = self._features(sample), last._ensemble if last else None
        is_leafy = leafiness(sample) > 0.5
        if not start and _FEW_LEAVES[0] < is_leafy.mean() < _FEW_LEAVES[1]:
            start = Ensemble.around(points, choice.clusters, is_leafy)
        self._ensemble: Ensemble = Ensemble.fit(points, choice.clusters, start)
        self._clusters = np.full(1 << 18, _UNMET, np.uint8)

    def vote(self, pixels: Array) -> Array:
        """The cluster of each of (n, 3) BGR pixels, without the table."""
        return self._ensemble.vote(self._features(pixels))

    def label(self, bgr: Image) -> Array:
        """Each pixel's cluster."""
        packed = cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA).view("<u4")[..., 0]
        codes = (packed >> 2 & 0x3F) | (packed >> 4 & 0xFC0) | (packed >> 6 & 0x3F000)
        labels: Array = self._clusters.take(codes)
        unmet = np.flatnonzero(labels == _UNMET)
        if unmet.size:
            unmet_codes = codes.take(unmet)
            self._clusters[unmet_codes] = _NEW
            new = np.flatnonzero(self._clusters == _NEW)
            colours = (new[:, None] >> np.array([0, 6, 12]) & 0x3F) * 4 + 2
            self._clusters[new] = self.vote(colours.astype(np.uint8))
            labels.put(unmet, self._clusters.take(unmet_codes))
        return labels

    def _features(self, pixels: Array) -> list[Array]:
        return features(relight(pixels[None], self._curve)[0], self._sets)
