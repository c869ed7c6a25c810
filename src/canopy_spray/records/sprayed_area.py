"""The ground that a job's spray stands for, with what was sprayed twice counted once."""

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.joblog.overlap import Swaths, covered_points
from canopy_spray.joblog.pieces import first_shares, in_lengths
from canopy_spray.records.plan import PATCH_LENGTH_M

_ANOTHER_PASS_M = 1.0  # further on the odometer than a spot steps between the valve's two lags


def sprayed_m2(job: LoggedJob, chosen: list[Array]) -> float:
    """`chosen` is a mask for each track. A sprayed wall stands for half of the row spacing."""
    treated = [
        own & (track["treated_m"] > 0) for track, own in zip(job.tracks, chosen, strict=True)
    ]
    if any(own.any() for own, side in zip(treated, job.side, strict=True) if side):
        if not (spacing_m := job.parameters.get("dose.row_spacing_m")):
            raise InputError("the log has no dose.row_spacing_m to give an area; pass --area-ha")
        # Nozzles that point down beside these spray the same rows, so they add no ground.
        area_m2 = _wall_m(job, treated) * spacing_m / 2
    else:
        area_m2 = _ground_m2(job, treated) if job.frame else 0.0
    if not area_m2:
        raise InputError("the log lacks positions for its area to be measured; pass --area-ha")
    return float(area_m2)


def _ground_m2(job: LoggedJob, treated: list[Array]) -> float:
    swaths = []
    for nozzle in np.flatnonzero(job.side == 0).tolist():
        patches = _patches(job, nozzle, treated[nozzle])
        patches["along_m"] += nozzle * 1e8  # bands that overlap count as passes that do
        swaths.append(Swaths.of(patches, 0, job.width_m[nozzle]))
    whole = Swaths.chained(swaths)
    return float(abs(whole.strips.run_m) @ whole.strips.width_m) * _fresh_share(whole)


def _wall_m(job: LoggedJob, treated: list[Array]) -> float:
    """The length along which any nozzle of a side sprayed."""
    swaths, length_m = [], 0.0
    for side in set(job.side.tolist()) - {0}:
        nozzles = np.flatnonzero(job.side == side).tolist()
        patches = np.concatenate([_patches(job, one, treated[one]) for one in nozzles])
        share = first_shares(patches["along_m"], patches["span_m"])
        length_m += float(patches["wall_m"].sum(dtype=float))
        patches, share = patches[share > 0], share[share > 0]
        patches["start_m"] += patches["run_m"] * (1 - share)
        patches["along_m"] += patches["span_m"] * (1 - share)
        patches["run_m"] *= share
        swaths.append(Swaths.of(patches, side, 0.0))
    return length_m * _fresh_share(Swaths.chained(swaths))


def _patches(job: LoggedJob, nozzle: int, treated: Array) -> Array:
    """As long as their liquid, which the valve's lags shorten or draw out."""
    pieces = job.tracks[nozzle][treated]
    for name in ("run_m", "span_m"):
        pieces[name] *= pieces["treated_m"] / np.maximum(pieces["length_m"], 1e-9)
    return in_lengths(pieces, PATCH_LENGTH_M)


def _fresh_share(swaths: Swaths) -> float:
    points, taken = covered_points(swaths, swaths, _ANOTHER_PASS_M).sum(axis=1)
    return float(1 - taken / points) if points else 1.0
