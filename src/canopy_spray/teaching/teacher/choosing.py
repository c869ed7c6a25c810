"""Which patches to ask about: first each broad kind, then the kinds that the probe is unsure of."""

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.teaching.teacher.features import cluster_centres, unit
from canopy_spray.teaching.teacher.probe import Probe

_BROAD_KINDS, _FINE_KINDS = 12, 300


class _Kinds:
    """Clusters of patches."""

    def __init__(self, rows: Array, count: int) -> None:
        self.centres = unit(cluster_centres(rows, count))
        likeness = rows @ self.centres.T
        self.of_patch, self._typical = likeness.argmax(axis=1), likeness.max(axis=1)

    def totals(self, values: Array) -> Array:
        return np.bincount(self.of_patch, values, len(self.centres))

    def most_typical(self, kind: int, among: Array) -> int:
        return int(np.where(among & (self.of_patch == kind), self._typical, -np.inf).argmax())


class Chooser:
    def __init__(self, patches: Array) -> None:
        self._rows = unit(patches)
        self._broad, self._fine = (_Kinds(self._rows, n) for n in (_BROAD_KINDS, _FINE_KINDS))

    def choose(self, probe: Probe, askable: Array, asked: list[int], count: int) -> list[int]:
        """Fewer than `count` only if every `askable` patch is labelled or has been asked about."""
        taken = np.zeros(len(self._rows), bool)
        taken[asked] = True
        chosen: list[int] = []
        while len(chosen) < count and (free := askable & ~taken & (probe.cover < 0.5)).any():
            chosen.append(self._next(probe, taken, free))
            taken[chosen[-1]] = True
        return chosen

    def _next(self, probe: Probe, taken: Array, free: Array) -> int:
        sizes = self._broad.totals(free) * (self._broad.totals(taken) == 0)
        if sizes.any():
            return self._broad.most_typical(int(sizes.argmax()), free)
        kinds = self._fine
        worth = 1 - (kinds.centres @ self._rows[taken].T).max(axis=1)  # unlike what was asked
        if probe.has_both_classes:
            worth = worth * kinds.totals(np.minimum(probe.chances, 1 - probe.chances) * free)
        order = np.lexsort((-worth, kinds.totals(taken), kinds.totals(free) == 0))
        return kinds.most_typical(order[0], free)
