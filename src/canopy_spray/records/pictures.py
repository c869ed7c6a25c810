"""The report's map, wall views and flow chart. Their size does not grow with the log."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, as_xy
from canopy_spray.formats.page import data_uri, round_step
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.joblog.missed import Missed
from canopy_spray.joblog.pieces import Strips, joined
from canopy_spray.records.plan import strips

COLOURS = {
    "unseen": "#c9ccd1",
    "bare": "#f1ead8",
    "canopy": "#2e7d32",
    "low": "#b5dcf7",
    "full": "#1259b0",
    "short": "#c2185b",
    "held": "#f2b134",
    "missed": "#d00000",
}
SIDE_PX = 960
CHART_SIZE = (900, 200)
_MAX_HEIGHT_PX = 640
_MISSED_RANK = 2.0
_MOST_STEP_M = 0.8
_BLOCK = np.ones((5, 5), np.uint8)
_PAINT = ("seen_s", "cover_s", "used_l", "blanket_l", "short_l")
_BGR = {
    name: np.array(list(bytes.fromhex(code[1:])[::-1]), float) for name, code in COLOURS.items()
}


@dataclass(frozen=True)
class Panels:
    """The same place twice: the canopy seen, and the spray commanded."""

    title: str
    caption: str
    canopy: str
    spray: str
    side_by_side: bool = False
    bar_m: float = 0.0
    bar_percent: float = 0.0


def _blend(start: str, end: str, share: Array) -> Array:
    return np.asarray(_BGR[start] + (_BGR[end] - _BGR[start]) * share.clip(0, 1)[..., None])


def _colours(amounts: Mapping[str, Array], is_held: Array, is_missed: Array) -> Array:
    """(2, n, 3): the canopy seen, and the spray commanded."""
    seen_s, cover_s, used_l, blanket_l, short_l = (amounts[name] for name in _PAINT)
    canopy = _blend("bare", "canopy", cover_s / np.maximum(seen_s, 1e-9))
    canopy[seen_s < 1e-9] = _BGR["unseen"]
    spray, sprayed = canopy.copy(), used_l > 1e-9
    spray[sprayed] = _blend("low", "full", (used_l / np.maximum(blanket_l, 1e-12))[sprayed])
    spray[is_missed & (short_l > 1e-9)] = _BGR["short"]
    spray[is_held] = _BGR["held"]
    return np.array([canopy, spray], np.uint8)


def _finished(pictures: Array, is_missed: Array) -> list[str]:
    """With a line round what was missed, so that the least of it shows."""
    around = cv2.dilate(is_missed.astype(np.uint8), _BLOCK).astype(bool)
    around[2:-2, 2:-2] &= ~is_missed[2:-2, 2:-2]  # at the picture's edge the line lies inside
    pictures[1][around] = _BGR["missed"]
    return [data_uri(picture, "png") for picture in pictures]


def draw_map(job: LoggedJob, missed: Missed) -> Panels | None:
    # odom restarts with the vehicle, so only the fix can join up a log that was resumed.
    first = job.tracks[0]
    located_m = first["length_m"] @ (first["located"] | (first["reason"] != 0))
    frame = job.frame if located_m >= 0.5 * first["length_m"].sum() else None
    shown = [
        np.isfinite(one["start_m"]) & (one["length_m"] > 0) & (one["located"] == bool(frame))
        for one in job.tracks
    ]
    if not any(one.any() for one in shown):
        return None
    low_m, high_m = _bounds_m(job, missed, shown)
    width_m, height_m = high_m - low_m
    side_by_side = bool(height_m > 0.7 * width_m or (job.aim != "down").all())
    px_m = max(width_m / (SIDE_PX // (1 + side_by_side)), height_m / _MAX_HEIGHT_PX)
    shape = math.ceil(height_m / px_m), math.ceil(width_m / px_m)
    pictures, top = np.full((2, *shape, 3), 255, np.uint8), np.full(shape, -np.inf)
    for nozzle, (track, cause) in enumerate(zip(job.tracks, missed.causes, strict=True)):
        pieces, is_missed = _coarser(track[shown[nozzle]], cause[shown[nozzle]] != 0, px_m)
        # A miss lies on top, then the fullest rate, and a hold that lost nothing lies lowest.
        rank = (pieces["used_l"] / np.maximum(pieces["blanket_l"], 1e-12)).clip(0, 1)
        rank += 1e-3 * pieces["cover_s"] / np.maximum(pieces["seen_s"], 1e-9)
        rank = np.where(is_missed, _MISSED_RANK, rank - (pieces["reason"] != 0))
        index = _rasterise(strips(job, nozzle, pieces), rank, (low_m[0], high_m[1]), px_m, shape)
        is_on_top = np.append(rank, -np.inf)[index] > top
        colours = _colours(
            {name: pieces[name] for name in _PAINT}, pieces["reason"] != 0, is_missed
        )
        pictures[:, is_on_top], top[is_on_top] = (
            colours[:, index[is_on_top]],
            rank[index[is_on_top]],
        )
    canopy, spray = _finished(pictures, top == _MISSED_RANK)
    caption = "North is up." if frame else "The odometry's x points right and its y up."
    if (job.aim != "down").any():
        caption += (
            " Each face of a row is a strip, with any nozzle that missed it or else the fullest."
        )
    if px_m > job.width_m.min() / 2:
        caption += " At this scale each dot shows any miss in it, or else its fullest rate."
    if job.parameters.get("dose.model") == "constant":
        caption += " At a constant rate the camera is ignored, and everything counts as canopy."
    bar_m = round_step(width_m / 4)
    return Panels("Map", caption, canopy, spray, side_by_side, bar_m, 100 * bar_m / width_m)


def _bounds_m(job: LoggedJob, missed: Missed, shown: list[Array]) -> tuple[Array, Array]:
    """What was worked or missed. The way to the field and back would shrink the field to a dot."""
    worked = [
        own & ((track["reason"] == 0) | (cause != 0))
        for track, cause, own in zip(job.tracks, missed.causes, shown, strict=True)
    ]
    extremes_m = []
    for nozzle, own in enumerate(worked if any(one.any() for one in worked) else shown):
        if own.any():
            corners_m = as_xy(strips(job, nozzle, job.tracks[nozzle][own]).corners_m())
            extremes_m += [corners_m.min(axis=(0, 1)), corners_m.max(axis=(0, 1))]
    margin_m = 0.5 + 0.03 * np.ptp(extremes_m, axis=0).max()
    return np.min(extremes_m, axis=0) - margin_m, np.max(extremes_m, axis=0) + margin_m


def _coarser(pieces: Array, is_missed: Array, px_m: float) -> tuple[Array, Array]:
    """Joined up to a pixel's length, as there is no use in drawing more."""
    is_start = np.ones(len(pieces), bool)
    is_start[1:] = (np.diff(pieces["along_m"] // px_m) != 0) | np.diff(is_missed)
    is_start[1:] |= (np.diff(pieces["reason"]) != 0) | (abs(np.diff(pieces["start_m"])) > 2 * px_m)
    pieces = joined(pieces, is_start)
    # Where the spot steps ahead to that of the other lag, it would leave a white line.
    to_next_m, run_m = np.diff(pieces["start_m"]), pieces["run_m"][:-1]
    is_step = (abs(to_next_m) > abs(run_m)) & (abs(to_next_m - run_m) < _MOST_STEP_M)
    run_m[is_step] *= (abs(to_next_m) / np.maximum(abs(run_m), 1e-6))[is_step]
    return pieces, is_missed[is_start]


def _rasterise(
    plan: Strips, rank: Array, top_left_m: tuple[float, float], px_m: float, shape: tuple[int, int]
) -> Array:
    """Which strip shows in each pixel, or -1. Where they overlap, the highest rank is on top."""
    corners_px = (as_xy(plan.corners_m(px_m)) - top_left_m) * (1 / px_m, -1 / px_m) - 0.5
    sixteenths = np.rint(corners_px.clip(-SIDE_PX, 2 * SIDE_PX) * 16).astype(np.int32)
    index = np.full(shape, -1, np.int32)
    for strip in np.argsort(rank, kind="stable").tolist():
        cv2.fillConvexPoly(index, sixteenths[strip], (strip,), cv2.LINE_8, 4)
    return index


def _binned(amounts: Array, steps: Array, count: int) -> Array:
    """Share out each piece's amount over `count` equal parts of the sum of the pieces' steps."""
    along, total = (np.append(0.0, np.cumsum(values, dtype=float)) for values in (steps, amounts))
    return np.asarray(np.diff(np.interp(np.linspace(0, along[-1], count + 1), along, total)))


def draw_walls(job: LoggedJob, missed: Missed) -> list[Panels]:
    """Each side's wall unrolled along the way driven, with a band for each nozzle."""
    sides = [side for side in ("left", "right") if side in job.aim and job.total("span_m")]
    return [_draw_wall(job, missed, side) for side in sides]


def _draw_wall(job: LoggedJob, missed: Missed, side: str) -> Panels:
    nozzles = np.flatnonzero(job.aim == side)
    length_m = job.total("span_m") / len(job.nozzles)
    middle_m, half_m = job.per_nozzle("nozzles.z_m"), job.width_m / 2
    low_m, high_m = (middle_m - half_m)[nozzles].min(), (middle_m + half_m)[nozzles].max()
    height_px = int(np.clip(SIDE_PX * (high_m - low_m) / length_m, 80, 240))
    row_m = np.linspace(high_m, low_m, height_px)
    walls = np.full((2, height_px, SIDE_PX, 3), 255, np.uint8)
    is_missed = np.zeros((height_px, SIDE_PX), bool)
    for nozzle in nozzles:
        track, lost = job.tracks[nozzle], missed.causes[nozzle] != 0
        span_m, held = track["span_m"], track["reason"] != 0
        amounts = {name: _binned(track[name], span_m, SIDE_PX) for name in _PAINT}
        held_share, lost_share, both_share = (
            _binned(chosen * span_m, span_m, SIDE_PX) * SIDE_PX / length_m
            for chosen in (held, lost, held & lost)
        )
        rows = np.abs(row_m - middle_m[nozzle]) <= half_m[nozzle] + 1e-9
        is_held = (held_share >= 0.5) | (both_share > 1e-6)
        walls[:, rows] = _colours(amounts, is_held, lost_share > 1e-6)[:, None]
        is_missed[rows] |= lost_share > 1e-6
    canopy, spray = _finished(walls, is_missed)
    caption = (
        f"{length_m:.0f} m of travel from left to right, and {high_m - low_m:.1f} m of height, "
        "which is not to the same scale. Each band is one nozzle."
    )
    bar_m = round_step(length_m / 4)
    title = f"The wall on the {side}"
    return Panels(title, caption, canopy, spray, False, bar_m, 100 * bar_m / length_m)


@dataclass(frozen=True)
class Chart:
    """SVG points in a box of CHART_SIZE, and labelled positions on its axes."""

    used: str
    wanted: str
    blanket: str
    held: str
    time_ticks: list[tuple[float, str]]
    flow_ticks: list[tuple[float, str]]


def draw_chart(job: LoggedJob) -> Chart | None:
    duration_s = job.log.duration_s
    if not duration_s:
        return None
    width, height = CHART_SIZE
    count = width // 2
    used, short, blanket, held = np.sum([_over_time(one, count) for one in job.tracks], axis=0)
    used, short, blanket = (litres * 60 * count / duration_s for litres in (used, short, blanket))
    held *= count / duration_s / len(job.tracks)
    top_l_min = 1.05 * float(max((used + short).max(), blanket.max())) or 1.0
    xs = np.repeat(np.linspace(0, width, count + 1), 2)

    def steps(shares: Array) -> str:
        ys = height * (1 - np.pad(np.repeat(shares, 2), 1))
        return " ".join(f"{x:.1f},{y:.1f}" for x, y in zip(xs.tolist(), ys.tolist(), strict=True))

    unit, unit_s = (
        ("s", 1) if duration_s < 300 else ("min", 60) if duration_s < 18e3 else ("h", 3600)
    )
    return Chart(
        used=steps(used / top_l_min),
        wanted=steps((used + short) / top_l_min),
        blanket=steps(blanket / top_l_min),
        held=steps(held),
        time_ticks=[(width * at, f"{text} {unit}") for at, text in _ticks(duration_s / unit_s, 5)],
        flow_ticks=[(height * (1 - at), text) for at, text in _ticks(top_l_min, 3)],
    )


def _over_time(track: Array, count: int) -> list[Array]:
    held_s = track["seconds"] * (track["reason"] != 0)
    amounts = track["used_l"], track["short_l"], track["blanket_l"], held_s
    return [_binned(one, track["seconds"], count) for one in amounts]


def _ticks(top: float, least: int) -> list[tuple[float, str]]:
    return [(value / top, f"{value:g}") for value in np.arange(0, top, round_step(top / least))]
