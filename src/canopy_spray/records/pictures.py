"""The report's map, wall views and flow chart. Their size does not grow with the log."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, as_xy
from canopy_spray.formats.page import data_uri, round_step
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.records.patches import Patches, cut_patches, local_frame

COLOURS = {
    "unseen": "#c9ccd1",
    "bare": "#f1ead8",
    "canopy": "#2e7d32",
    "low": "#b5dcf7",
    "full": "#1259b0",
    "short": "#c2185b",
    "held": "#f2b134",
}
SIDE_PX = 960
CHART_SIZE = (900, 200)
_MAX_HEIGHT_PX = 640
_MAX_PATCHES = 200_000
_SHORT_FROM = 0.1  # of the full rate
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


def _colours(
    cover: Array, held: Array, used_l: Array, blanket_l: Array, short_l: Array
) -> tuple[Array, Array]:
    canopy = _blend("bare", "canopy", np.nan_to_num(cover))
    canopy[np.isnan(cover)] = _BGR["unseen"]
    spray = canopy.copy()
    share = used_l / np.maximum(blanket_l, 1e-12)
    spray[used_l > 0] = _blend("low", "full", share[used_l > 0])
    spray[short_l > _SHORT_FROM * blanket_l] = _BGR["short"]
    spray[held >= 0.5] = _BGR["held"]
    return canopy.astype(np.uint8), spray.astype(np.uint8)


def draw_map(job: LoggedJob) -> Panels | None:
    if not job.moved_m.any():
        return None
    # odom restarts with the vehicle, so only the fix can join up a log that was resumed.
    located = np.isfinite(job.columns["latitude_deg"])
    mostly_located = job.has_fix and (located | job.held).mean() >= 0.9
    frame = local_frame(job) if mostly_located else None
    length_m = max(0.2, float(job.moved_m.sum()) / _MAX_PATCHES, _span_m(job) / SIDE_PX)
    patches = cut_patches(job, length_m, frame, exact=False)
    patches = patches[patches.length_m > 0]
    if not len(patches.nozzle):
        return None
    # The way to the field and back would shrink the field to a dot.
    worked = patches[patches.held < 1] if (patches.held < 1).any() else patches
    corners_m = as_xy(worked.corners_m()).reshape(-1, 2)
    margin_m = 0.5 + 0.03 * np.ptp(corners_m, axis=0).max()
    low_m, high_m = corners_m.min(axis=0) - margin_m, corners_m.max(axis=0) + margin_m
    width_m, height_m = high_m - low_m
    side_by_side = bool(height_m > 0.7 * width_m or (job.aim != "down").all())
    px_m = max(width_m / (SIDE_PX // (1 + side_by_side)), height_m / _MAX_HEIGHT_PX)
    shape = math.ceil(height_m / px_m), math.ceil(width_m / px_m)
    index = _rasterise(patches, (low_m[0], high_m[1]), px_m, shape)
    tables = _colours(
        patches.cover, patches.held, patches.used_l, patches.blanket_l, patches.short_l
    )
    blank = np.full((1, 3), 255, np.uint8)
    canopy, spray = (data_uri(np.vstack([table, blank])[index], "png") for table in tables)
    caption = "North is up." if frame else "The odometry's x points right and its y up."
    if (job.aim != "down").any():
        caption += " A wall shows as a strip, with the nozzle that sprayed it most."
    if px_m > job.width_m.min() / 2:
        caption += " At this scale each dot shows the fullest rate in it, so small gaps are hidden."
    if job.parameters.get("dose.model") == "constant":
        caption += " At a constant rate the camera is ignored, and everything counts as canopy."
    bar_m = round_step(width_m / 4)
    return Panels("Map", caption, canopy, spray, side_by_side, bar_m, 100 * bar_m / width_m)


def _span_m(job: LoggedJob) -> float:
    places_m = (job.columns[name][~job.held] for name in ("x_m", "y_m"))
    known_m = (along_m[np.isfinite(along_m)] for along_m in places_m)
    return max(float(np.ptp(along_m)) if along_m.size else 0.0 for along_m in known_m)


def _rasterise(
    patches: Patches, top_left_m: tuple[float, float], px_m: float, shape: tuple[int, int]
) -> Array:
    """Which patch shows in each pixel, or -1. Where patches overlap, the fullest rate is on top."""
    corners_px = (as_xy(patches.corners_m(px_m)) - top_left_m) * (1 / px_m, -1 / px_m) - 0.5
    sixteenths = np.rint(corners_px.clip(-SIDE_PX, 2 * SIDE_PX) * 16).astype(np.int32)
    share = patches.used_l / np.maximum(patches.blanket_l, 1e-12)
    order = np.lexsort((np.nan_to_num(patches.cover, nan=-1), patches.held < 0.5, share))
    index = np.full(shape, -1, np.int32)
    for patch in order.tolist():
        cv2.fillConvexPoly(index, sixteenths[patch], (patch,), cv2.LINE_8, 4)
    return index


def _binned(amounts: Array, steps: Array, count: int) -> Array:
    """Share out each tick's amount over `count` equal parts of the sum of the ticks' steps."""
    along, total = (np.append(0.0, np.cumsum(values, dtype=float)) for values in (steps, amounts))
    return np.asarray(np.diff(np.interp(np.linspace(0, along[-1], count + 1), along, total)))


def draw_walls(job: LoggedJob) -> list[Panels]:
    """Each side's wall unrolled along the way driven, with a band for each nozzle."""
    sides = (side for side in ("left", "right") if job.moved_m[:, job.aim == side].any())
    return [_draw_wall(job, side) for side in sides]


def _draw_wall(job: LoggedJob, side: str) -> Panels:
    nozzles = np.flatnonzero(job.aim == side)
    moved_m = job.moved_m[:, nozzles].mean(axis=1)
    length_m = float(moved_m.sum())
    middle_m, half_m = job.per_nozzle("nozzles.z_m"), job.width_m / 2
    low_m, high_m = (middle_m - half_m)[nozzles].min(), (middle_m + half_m)[nozzles].max()
    height_px = int(np.clip(SIDE_PX * (high_m - low_m) / length_m, 80, 240))
    row_m = np.linspace(high_m, low_m, height_px)
    walls = np.full((2, height_px, SIDE_PX, 3), 255, np.uint8)
    for nozzle in nozzles:
        cover = job.columns["cover"][:, nozzle]
        seen_m, covered_m, held_m = (
            _binned(share * moved_m, moved_m, SIDE_PX)
            for share in (np.isfinite(cover), np.nan_to_num(cover), job.held[:, nozzle])
        )
        litres = (
            _binned(amounts[:, nozzle], moved_m, SIDE_PX)
            for amounts in (job.used_l, job.blanket_l, job.short_l)
        )
        mean_cover = covered_m / np.where(seen_m > 0, seen_m, np.nan)
        bands = _colours(mean_cover, held_m * SIDE_PX / length_m, *litres)
        rows = np.abs(row_m - middle_m[nozzle]) <= half_m[nozzle] + 1e-9
        walls[:, rows] = np.array(bands)[:, None]
    canopy, spray = (data_uri(wall, "png") for wall in walls)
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
    duration_s = float(job.tick_s.sum())
    if not duration_s:
        return None
    width, height = CHART_SIZE
    count = min(len(job.tick_s), width // 2)
    used, short, blanket = (
        _binned(litres.sum(axis=1), job.tick_s, count) * 60 * count / duration_s
        for litres in (job.used_l, job.short_l, job.blanket_l)
    )
    held = _binned(job.held.mean(axis=1) * job.tick_s, job.tick_s, count) * count / duration_s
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


def _ticks(top: float, least: int) -> list[tuple[float, str]]:
    return [(value / top, f"{value:g}") for value in np.arange(0, top, round_step(top / least))]
