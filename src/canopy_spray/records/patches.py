"""Each nozzle's track, cut into rectangles: what the map and the as-applied file are made of."""

from dataclasses import dataclass

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.spray.settings import TICK_S

WALL_STRIP_M = 0.5  # the width that a wall is given on a plan
_MAX_TURN_DEG = 15.0


@dataclass(frozen=True)
class Patches:
    """One entry a patch in each array."""

    nozzle: Array
    first_tick: Array
    centre_m: Array  # east + i north in the frame given, or else odom's x + iy
    forward: Array
    length_m: Array
    width_m: Array  # on the plan
    cover: Array  # NaN where unseen
    held: Array  # the share of its ticks
    treated: Array  # at its first tick
    used_l: Array
    blanket_l: Array
    short_l: Array

    def __getitem__(self, chosen: Array) -> "Patches":
        return Patches(*(column[chosen] for column in vars(self).values()))

    def corners_m(self, least_m: float = 0.0) -> Array:
        """(n, 4), anticlockwise. Lengths and widths are at least `least_m`."""
        half_m = (np.maximum(self.length_m, least_m) + 1j * np.maximum(self.width_m, least_m)) / 2
        offsets_m = np.column_stack([-half_m, half_m.conj(), half_m, -half_m.conj()])
        return np.asarray(self.centre_m[:, None] + self.forward[:, None] * offsets_m)


def local_frame(job: LoggedJob) -> LocalFrame:
    """Metres around the job's last fix."""
    latitude_deg, longitude_deg = job.columns["latitude_deg"], job.columns["longitude_deg"]
    last = np.flatnonzero(np.isfinite(latitude_deg))[-1]
    return LocalFrame(float(latitude_deg.flat[last]), float(longitude_deg.flat[last]))


def cut_patches(job: LoggedJob, length_m: float, frame: LocalFrame | None, exact: bool) -> Patches:
    """Patches of about `length_m`. With `exact`, one also ends where treatment starts or stops."""
    parts = [_cut(job, index, length_m, frame, exact) for index in range(len(job.log.nozzles))]
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Patches(*map(np.concatenate, columns))


def _cut(
    job: LoggedJob, nozzle: int, length_m: float, frame: LocalFrame | None, exact: bool
) -> Patches:
    names = ("latitude_deg", "longitude_deg") if frame else ("x_m", "y_m")
    first, second = (job.columns[name][:, nozzle] for name in names)
    ticks = np.flatnonzero(np.isfinite(first) & np.isfinite(second))
    course_deg = np.nan_to_num(job.columns["course_deg"][ticks, nozzle])
    moved_m, used_l = job.moved_m[ticks, nozzle].astype(float), job.used_l[ticks, nozzle]

    is_start = job.after_gap[ticks] | (np.diff(ticks, prepend=-2) > 1)
    along_m = np.cumsum(moved_m)
    steps = [along_m // length_m, np.rint(course_deg / _MAX_TURN_DEG) % 24]
    for step in [*steps, job.treated[ticks, nozzle]] if exact else steps:
        is_start[1:] |= step[1:] != step[:-1]
    starts = np.flatnonzero(is_start)
    counts = np.diff(starts, append=len(ticks))

    def total(values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, starts, dtype=float))

    # The middle tick stands for the patch: a mean would straddle a jump or the date line.
    middle = starts + (counts - 1) // 2
    place = first[ticks[middle]], second[ticks[middle]]
    forward, lengths_m = np.exp(1j * np.radians(90 - course_deg[middle])), total(moved_m)
    end_m = along_m[starts + counts - 1]
    # A command's spot is half a nominal tick past its start, however long it then stood.
    lead_m = np.nan_to_num(abs(job.columns["speed_m_s"][ticks[middle], nozzle])) * TICK_S / 2
    to_centre_m = (end_m - lengths_m / 2) - (along_m[middle] - moved_m[middle] + lead_m)
    middle_m = frame.to_metres(*place) if frame else place[0] + 1j * place[1]
    cover = job.columns["cover"][ticks, nozzle]
    seen = total(np.isfinite(cover))
    width_m = job.width_m[nozzle] if job.aim[nozzle] == "down" else WALL_STRIP_M
    return Patches(
        nozzle=np.full(len(starts), nozzle),
        first_tick=ticks[starts],
        centre_m=middle_m + to_centre_m * forward,
        forward=forward,
        length_m=lengths_m,
        width_m=np.full(len(starts), float(width_m)),
        cover=total(np.nan_to_num(cover)) / np.where(seen > 0, seen, np.nan),
        held=total(job.held[ticks, nozzle]) / counts,
        treated=job.treated[ticks[starts], nozzle],
        used_l=total(used_l),
        blanket_l=total(job.blanket_l[ticks, nozzle]),
        short_l=total(job.short_l[ticks, nozzle]),
    )
