"""Each nozzle's track, cut into rectangles: what the map and the as-applied file are made of."""

from dataclasses import dataclass, fields
from typing import TYPE_CHECKING

import numpy as np

from canopy_spray.arrays import Array
from canopy_spray.reports.spray_job import Job
from canopy_spray.spray.settings import TICK_S

if TYPE_CHECKING:
    from canopy_spray.geodesy import LocalFrame

WALL_STRIP_M = 0.5  # the width that a wall is given on a plan
_MAX_TURN_DEG = 15.0


@dataclass(frozen=True)
class Patches:
    """One entry a patch in each array."""

    nozzle: Array
    first_tick: Array
    centre_m: Array  # (n, 2): east and north in the frame given, or else odom's x and y
    course_rad: Array
    length_m: Array
    width_m: Array  # on the plan
    cover: Array  # NaN where unseen
    held: Array  # the share of its ticks
    used_l: Array
    blanket_l: Array
    short_l: Array

    def __getitem__(self, chosen: Array) -> "Patches":
        return Patches(*(getattr(self, entry.name)[chosen] for entry in fields(self)))

    def corners_m(self, least_m: float = 0.0) -> Array:
        """(n, 4, 2), anticlockwise. Lengths and widths are at least `least_m`."""
        ahead = np.column_stack([np.sin(self.course_rad), np.cos(self.course_rad)])
        left = ahead[:, ::-1] * (-1, 1) * np.maximum(self.width_m, least_m)[:, None] / 2
        ahead *= np.maximum(self.length_m, least_m)[:, None] / 2
        offsets = np.stack([-ahead - left, ahead - left, ahead + left, left - ahead], axis=1)
        return np.asarray(self.centre_m[:, None] + offsets)


def local_frame(job: Job) -> "LocalFrame":
    """Metres around the job's last fix."""
    from canopy_spray.geodesy import LocalFrame

    latitude_deg, longitude_deg = job.columns["latitude_deg"], job.columns["longitude_deg"]
    last = np.flatnonzero(np.isfinite(latitude_deg))[-1]
    return LocalFrame(float(latitude_deg.flat[last]), float(longitude_deg.flat[last]))


def cut_patches(job: Job, length_m: float, frame: "LocalFrame | None", exact: bool) -> Patches:
    """Patches of about `length_m`. With `exact`, one also ends where flow starts or stops."""
    parts = [_cut(job, index, length_m, frame, exact) for index in range(len(job.log.nozzles))]
    return Patches(
        *(
            np.concatenate([getattr(part, entry.name) for part in parts])
            for entry in fields(Patches)
        )
    )


def _cut(
    job: Job, nozzle: int, length_m: float, frame: "LocalFrame | None", exact: bool
) -> Patches:
    names = ("latitude_deg", "longitude_deg") if frame else ("x_m", "y_m")
    first, second = (job.columns[name][:, nozzle] for name in names)
    ticks = np.flatnonzero(np.isfinite(first) & np.isfinite(second))
    course_deg = np.nan_to_num(job.columns["course_deg"][ticks, nozzle])
    moved_m, used_l = job.moved_m[ticks, nozzle].astype(float), job.used_l[ticks, nozzle]

    is_start = job.after_gap[ticks] | (np.diff(ticks, prepend=-2) > 1)
    along_m = np.cumsum(moved_m)
    steps = [along_m // length_m, np.rint(course_deg / _MAX_TURN_DEG) % 24]
    for step in [*steps, used_l > 0] if exact else steps:
        is_start[1:] |= step[1:] != step[:-1]
    starts = np.flatnonzero(is_start)
    counts = np.diff(starts, append=len(ticks))

    def total(values: Array) -> Array:
        return np.asarray(np.add.reduceat(values, starts, dtype=float))

    # The middle tick stands for the patch: a mean would straddle a jump or the date line.
    middle = starts + (counts - 1) // 2
    place = first[ticks[middle]], second[ticks[middle]]
    course_rad, lengths_m = np.radians(course_deg[middle]), total(moved_m)
    end_m = along_m[starts + counts - 1]
    # A command's spot is half a nominal tick past its start, however long it then stood.
    lead_m = np.nan_to_num(abs(job.columns["speed_m_s"][ticks[middle], nozzle])) * TICK_S / 2
    to_centre_m = (end_m - lengths_m / 2) - (along_m[middle] - moved_m[middle] + lead_m)
    centre_m = np.column_stack(frame.to_metres(*place) if frame else place)
    centre_m += to_centre_m[:, None] * np.column_stack([np.sin(course_rad), np.cos(course_rad)])
    cover = job.columns["cover"][ticks, nozzle]
    seen = total(np.isfinite(cover))
    width_m = job.width_m[nozzle] if job.aim[nozzle] == "down" else WALL_STRIP_M
    return Patches(
        nozzle=np.full(len(starts), nozzle),
        first_tick=ticks[starts],
        centre_m=centre_m,
        course_rad=course_rad,
        length_m=lengths_m,
        width_m=np.full(len(starts), float(width_m)),
        cover=total(np.nan_to_num(cover)) / np.where(seen > 0, seen, np.nan),
        held=total(job.held[ticks, nozzle]) / counts,
        used_l=total(used_l),
        blanket_l=total(job.blanket_l[ticks, nozzle]),
        short_l=total(job.short_l[ticks, nozzle]),
    )
