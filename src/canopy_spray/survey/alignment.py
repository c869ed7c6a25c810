"""Shift, turn and scale every frame so that neighbours agree, while the GNSS holds the whole.

Frames are tied at the crowns' outlines, so the distance flown between them also sets the scale
there. That makes up for much of an error in the height, the lens or the trees' height. Where crowns
will not match, as in a smooth hedgerow or among trees of every height, the ground's texture serves.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve
from scipy.spatial import cKDTree

from canopy_spray.arrays import Array
from canopy_spray.survey.frame_ties import Patch, Tie, find_tie
from canopy_spray.survey.shots import Shots
from canopy_spray.survey.sightings import Sighting
from canopy_spray.survey.workers import in_parallel

# Standard deviations. A stretch is a share of scale, or radians of turn.
_GNSS_M = 1.2
_TIE_M = 0.25
_OWN_STRETCH = 0.04
_SHARED_STRETCH = 0.15
_CELLS_PER_CLEARANCE = 100
_OUTLIER_M = 0.8
_MAX_ROUNDS = 3
_ENOUGH_PAIRS = 0.7

_PatchMaker = Callable[[Sighting, float], Patch]


@dataclass(frozen=True)
class _Link:
    first: int
    second: int
    tie: Tie  # in the frames' uncorrected points


def align(sightings: list[Sighting], shots: Shots) -> None:
    """Set each sighting's `shift_m` and `stretch`, and say how it went in the shots' notes."""
    pairs = _neighbours(sightings)
    links = _tie_together(sightings, pairs, Patch.of_crowns)
    matched_on = "crowns"
    if len(links) < _ENOUGH_PAIRS * len(pairs):
        grounds = [
            replace(one, crown_level=shots.ground_level, shift_m=0, stretch=1) for one in sightings
        ]
        ground_links = _tie_together(grounds, pairs, Patch.of_ground)
        if len(ground_links) >= len(links):
            links, matched_on = ground_links, "ground"
            for sighting, ground in zip(sightings, grounds, strict=True):
                sighting.shift_m, sighting.stretch = ground.shift_m, ground.stretch
    shots.notes.extend(_describe(sightings, links, matched_on))


def _tie_together(
    sightings: list[Sighting], pairs: list[tuple[int, int]], patch_of: _PatchMaker
) -> list[_Link]:
    links: list[_Link] = []
    for _ in range(_MAX_ROUNDS):
        # Once most frames are in place, a pair that matched the wrong trees can find its own.
        linked = {(link.first, link.second) for link in links}
        found = _find_links(sightings, [pair for pair in pairs if pair not in linked], patch_of)
        if not found:
            break
        links = _adjust(sightings, links + found)
        if len(links) >= 0.9 * len(pairs):
            break
    return links


def _neighbours(sightings: list[Sighting]) -> list[tuple[int, int]]:
    """The next frame, and the nearest two that are not just before or after."""
    below_m = np.array([sighting.placed.position_m[:2] for sighting in sightings])
    camera = sightings[0].placed.camera
    reach_m = np.median([sighting.clearance_m for sighting in sightings])
    reach_m *= 0.7 * min(camera.width / camera.focal_px[0], camera.height / camera.focal_px[1])
    distances_m, nearest = cKDTree(below_m).query(below_m, 12, distance_upper_bound=reach_m)
    steps_m = np.hypot(*np.diff(below_m, axis=0).T)
    pairs = {(index, index + 1) for index in np.flatnonzero(steps_m < reach_m).tolist()}
    for index, (others, is_near) in enumerate(zip(nearest, np.isfinite(distances_m), strict=True)):
        others = others[is_near & (abs(others - index) > 1)]
        # Another flight line holds this one in place better than its own frames do.
        others = sorted(others.tolist(), key=lambda other: abs(other - index) <= 3)[:2]
        pairs |= {(min(index, other), max(index, other)) for other in others}
    return sorted(pairs)


def _find_links(
    sightings: list[Sighting], pairs: list[tuple[int, int]], patch_of: _PatchMaker
) -> list[_Link]:
    cell_m = float(np.median([one.clearance_m for one in sightings])) / _CELLS_PER_CLEARANCE
    needed = sorted({index for pair in pairs for index in pair})
    drawn = in_parallel(lambda index: patch_of(sightings[index], cell_m), needed)
    patches = dict(zip(needed, drawn, strict=True))
    ties = in_parallel(lambda pair: find_tie(patches[pair[0]], patches[pair[1]]), pairs)
    links = []
    for (first, second), tie in zip(pairs, ties, strict=True):
        if tie:
            one, other = sightings[first], sightings[second]
            first_m, second_m = one.uncorrected(tie.first_m), other.uncorrected(tie.second_m)
            ratio = tie.ratio * one.stretch / other.stretch
            tie = Tie(first_m, second_m, ratio, tie.spread_m)
            links.append(_Link(first, second, tie))
    return links


def _adjust(sightings: list[Sighting], links: list[_Link]) -> list[_Link]:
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
            equations((frames, 1 / _GNSS_M)),
            equations((count + frames, 1 / _OWN_STRETCH), (shared, -1 / _OWN_STRETCH)),
            equations((shared[:1], 1 / _SHARED_STRETCH)),
        ]
    )
    trust = np.ones(len(links))
    for tolerance_m in (2.0, 1.0, 0.7, 0.5, 0.4, 0.3, 0.3, 0.3):
        weighted = ties.getH() @ sparse.diags(np.tile(trust, 2))
        solution = spsolve((weighted @ ties + priors.getH() @ priors).tocsc(), weighted @ targets)
        miss_m = np.hypot(*abs(ties @ solution - targets).reshape(2, -1)) * _TIE_M
        trust = 1 / (1 + (miss_m / tolerance_m) ** 2) ** 2
    for index, sighting in enumerate(sightings):
        sighting.shift_m, sighting.stretch = solution[index], 1 + solution[count + index]
    return [link for link, miss in zip(links, miss_m, strict=True) if miss < _OUTLIER_M]


def _describe(sightings: list[Sighting], links: list[_Link], matched_on: str) -> list[str]:
    tied = {index for link in links for index in (link.first, link.second)}
    if not tied:
        return [
            "No two frames could be matched, so each lies where its own metadata puts it. "
            "A tree may be blurred or counted twice; fly with 75% overlap."
        ]
    shift_m = np.median([abs(sightings[index].shift_m) for index in tied])
    notes = [
        f"{len(tied)} of {len(sightings)} frames were matched by their {matched_on}, and moved "
        f"by a median of {shift_m:.1f} m."
    ]
    stretch = np.mean([sightings[index].stretch for index in tied])
    if abs(abs(stretch) - 1) > 0.05 or abs(np.angle(stretch, deg=True)) > 5:
        notes.append(
            f"To fit the distances flown, frames were scaled by {abs(stretch):.2f} and turned "
            f"{-np.angle(stretch, deg=True):+.0f}°."
        )
    return notes
