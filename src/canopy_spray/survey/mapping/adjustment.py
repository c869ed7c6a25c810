"""Solve for every frame's shift, turn and scale at once, from their ties and their GNSS."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from canopy_spray.base.arrays import Array
from canopy_spray.survey.mapping.frame_ties import Tie
from canopy_spray.survey.mapping.sightings import Sighting

# Standard deviations. A stretch is a share of scale, or radians of turn.
GNSS_M = 1.2
SHARED_STRETCH = 0.15
_OWN_STRETCH = 0.04
_TIE_M = 0.25
_OUTLIER_M = 0.8


@dataclass(frozen=True)
class Link:
    first: int
    second: int
    tie: Tie  # in the frames' uncorrected points


def adjust(sightings: list[Sighting], links: list[Link]) -> list[Link]:
    """Reweighted least squares in complex numbers. Gives the links that the solution bears out.

    The unknowns are each frame's shift, each frame's stretch less one, and a stretch that all
    frames share.
    """
    count = len(sightings)
    below_m = np.array([sighting.below_m for sighting in sightings])
    first, second = np.array([(link.first, link.second) for link in links]).T
    first_m, second_m, ratio, spread_m = (
        np.array([getattr(link.tie, name) for link in links])
        for name in ("first_m", "second_m", "ratio", "spread_m")
    )
    frames, shared = np.arange(count), np.full(count, 2 * count)

    def equations(*terms: tuple[Array, "Array | float"]) -> sparse.csr_matrix:
        rows = np.arange(len(terms[0][0]))
        shape = (len(rows), 2 * count + 1)
        return sum(
            sparse.csr_matrix((factor + 0j * rows, (rows, unknown)), shape)
            for unknown, factor in terms
        )

    meet = equations(
        (first, 1),
        (count + first, first_m - below_m[first]),
        (second, -1),
        (count + second, below_m[second] - second_m),
    )
    fit = equations((count + first, spread_m), (count + second, -spread_m))
    ties = sparse.vstack([meet, fit]) / _TIE_M
    targets = np.r_[second_m - first_m, np.log(ratio) * spread_m] / _TIE_M
    priors = sparse.vstack(
        [
            equations((frames, 1 / GNSS_M)),
            equations((count + frames, 1 / _OWN_STRETCH), (shared, -1 / _OWN_STRETCH)),
            equations((shared[:1], 1 / SHARED_STRETCH)),
        ]
    )
    shifts_m, stretches = np.array([(one.shift_m, one.stretch) for one in sightings]).T
    solution, pull = np.r_[shifts_m, stretches - 1, 0], np.zeros(2 * count + 1)

    def misses_m(solution: Array) -> Array:
        return np.asarray(np.hypot(*abs(ties @ solution - targets).reshape(2, -1)) * _TIE_M)

    for tolerance_m in (0.8, 0.6, 0.4, 0.4):
        miss_m = misses_m(solution)
        trust = 1 / (1 + (miss_m / tolerance_m) ** 2) ** 2
        # Shrinking the whole map would shrink every miss with it. This cancels that reward.
        pull[count:-1] = (trust * (miss_m / _TIE_M) ** 2).sum() / count
        weighted = ties.getH() @ sparse.diags(np.tile(trust, 2))
        normal = (weighted @ ties + priors.getH() @ priors).tocsc()
        solution = spsolve(normal, weighted @ targets + pull)
    for index, sighting in enumerate(sightings):
        sighting.shift_m, sighting.stretch = solution[index], 1 + solution[count + index]
    return [link for link, miss in zip(links, misses_m(solution), strict=True) if miss < _OUTLIER_M]
