"""The frames of a flight that are worth decoding, each with its camera in local metres."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.formats.rasters.terrain import Terrain
from canopy_spray.geometry import rotations
from canopy_spray.geometry.camera import Camera, PlacedCamera
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.recordings.dji.flight import Flight, LoadFrame
from canopy_spray.survey.survey_map import bounds_of, check_span

MAX_TILT_DEG = 35.0
MIN_CLEARANCE_M = 2.5
MAX_SHOTS = 10_000
_USUAL_CANOPY_HEIGHT_M = 2.0
# The share of a frame's short side to fly before the next. A photo mission has its own overlap.
_VIDEO_STEP, _PHOTO_STEP = 0.25, 0.125

Level = Callable[[Array], Array]  # metres east + i north, to a height above the take-off point


@dataclass(frozen=True)
class Shot:
    placed: PlacedCamera
    load: LoadFrame


@dataclass(frozen=True)
class Shots:
    local: LocalFrame
    ground_level: Level
    crown_level: Level
    count: int
    each: Iterator[Shot]
    notes: list[str]  # complete once every shot has been read


@dataclass(frozen=True)
class Elevation:
    """What is known of the land under a flight, whose heights count from its take-off point."""

    canopy_height_m: float | None = None
    terrain: Path | None = None
    takeoff_deg: tuple[float, float] | None = None

    def levels(
        self,
        local: LocalFrame,
        flown_m: Array,
        recorded_takeoff_deg: tuple[float, float] | None,
        notes: list[str],
    ) -> tuple[Level, Level]:
        """The ground's, and the crowns'."""
        check_span(bounds_of(flown_m))
        height_m = _USUAL_CANOPY_HEIGHT_M if self.canopy_height_m is None else self.canopy_height_m
        if self.terrain is None:
            notes.append(
                "Flat ground was assumed, level with the take-off point. On a slope pass --terrain."
            )
            return lambda at_m: np.zeros(at_m.shape), lambda at_m: np.full(at_m.shape, height_m)
        takeoff_deg = self.takeoff_deg or recorded_takeoff_deg
        if takeoff_deg is None:
            raise InputError(
                "heights count from the take-off point, which this input does not record; "
                "with --terrain, pass --takeoff LATITUDE LONGITUDE"
            )
        takeoff_m = local.to_metres(*takeoff_deg)
        if not abs(takeoff_m) < 5000:
            raise InputError("the take-off point is far from the flight; give latitude first")
        terrain = Terrain(self.terrain, local, flown_m, takeoff_m)
        notes.append(
            f"Ground heights come from {self.terrain.name}, with take-off at "
            f"{takeoff_deg[0]:.6f}, {takeoff_deg[1]:.6f}."
        )
        return terrain, lambda at_m: terrain(at_m) + height_m


def shots_of_flight(flight: Flight, ground: Elevation) -> Shots:
    track, notes = flight.track, flight.notes
    local = LocalFrame(track.latitude_deg[0], track.longitude_deg[0])
    flown_m = local.to_metres(track.latitude_deg, track.longitude_deg)
    ground_level, crown_level = ground.levels(local, flown_m, flight.takeoff_deg, notes)
    clearance_m, tilt_deg = track.height_m - crown_level(flown_m), abs(track.pitch_deg + 90)
    picks = pick_frames(flight.camera, flown_m, clearance_m, tilt_deg, flight.is_video, notes)
    position_m = np.column_stack([flown_m.real, flown_m.imag, track.height_m])
    rpy_rad = track.rpy_rad
    each = (
        Shot(PlacedCamera(flight.camera, position_m[n], rotations.from_rpy(*rpy_rad[n])), load)
        for n, load in flight.frames(picks)
    )
    return Shots(local, ground_level, crown_level, len(picks), each, notes)


def pick_frames(
    camera: Camera,
    flown_m: Array,
    clearance_m: Array,
    tilt_deg: Array,
    is_video: bool,
    notes: list[str],
) -> list[int]:
    """Those that look down on the crowns from above, spaced by the distance flown."""
    looks_down, is_high = tilt_deg <= MAX_TILT_DEG, clearance_m >= MIN_CLEARANCE_M
    if not looks_down.any():
        raise InputError(
            f"the camera is never within {MAX_TILT_DEG:g}° of straight down; fly again with the "
            "gimbal at -90, or correct the angle if it was recorded wrongly"
        )
    usable = np.flatnonzero(looks_down & is_high)
    if not len(usable):
        raise InputError(
            f"the camera is never {MIN_CLEARANCE_M:g} m above the crowns while looking down; if "
            "take-off was above the orchard pass --terrain, or --flight-height-m for the height "
            "above the orchard's ground"
        )
    if left_out := len(flown_m) - len(usable):
        notes.append(
            f"{left_out / len(flown_m):.0%} of the flight was left out, being too low or tilted "
            f"over {MAX_TILT_DEG:g}° from straight down."
        )
    short_side = min(camera.width / camera.focal_px[0], camera.height / camera.focal_px[1])
    step_m = clearance_m[usable] * short_side * (_VIDEO_STEP if is_video else _PHOTO_STEP)
    picks, last_m, last_step_m = [], complex(math.inf), 0.0
    for index, here_m, step in zip(usable.tolist(), flown_m[usable], step_m, strict=True):
        # A climb on the spot also brings new ground into view.
        if abs(here_m - last_m) >= step or step > 2 * last_step_m:
            picks.append(index)
            last_m, last_step_m = here_m, step
    if abs(flown_m[usable[-1]] - last_m) > last_step_m / 2:
        picks.append(int(usable[-1]))
    if len(picks) > MAX_SHOTS:
        raise InputError(f"the flight needs over {MAX_SHOTS} frames; survey a block at a time")
    return picks
