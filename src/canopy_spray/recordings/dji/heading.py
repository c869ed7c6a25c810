"""A heading for a video whose subtitles have none, from how the ground moves in the picture.

The course alone will not do: a drone flies sideways or backwards as readily as forwards.
"""

import math
from dataclasses import replace

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.resizing import with_width
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.recordings.dji.flight import FlightOptions, Track
from canopy_spray.recordings.video import Video

_MIN_SPEED_M_S = 0.5
_SAMPLES = 16
_AGREEMENT_DEG = 15


def velocity_m_s(track: Track) -> Array:
    """Over two seconds, as east + i north."""
    local = LocalFrame(track.latitude_deg[0], track.longitude_deg[0])
    flown_m = local.to_metres(track.latitude_deg, track.longitude_deg)
    before, after = (np.clip(track.time_s + step, *track.time_s[[0, -1]]) for step in (-1, 1))
    start, end = (np.interp(at, track.time_s, flown_m) for at in (before, after))
    return np.asarray((end - start) / np.maximum(after - before, 1e-3))


def course_deg(track: Track) -> Array:
    """Clockwise from north; NaN where the drone is too slow to tell."""
    velocity = velocity_m_s(track)
    return np.where(abs(velocity) >= _MIN_SPEED_M_S, 90 - np.angle(velocity, deg=True), np.nan)


def is_straight(track: Track) -> Array:
    """Where the course is steady, so that a heading tied to it can be believed."""
    course = replace(track, heading_deg=course_deg(track))
    before, after = (course.at(track.time_s + step).heading_deg for step in (-0.5, 0.5))
    is_steady = _apart_deg(before, after) < _AGREEMENT_DEG
    return np.asarray(is_steady & np.isfinite(course.heading_deg))


def find_heading(
    video: Video, frame_numbers: Array, track: Track, focal_px: float, options: FlightOptions
) -> FlightOptions | None:
    """The options with a fixed heading or one tied to the course; None if neither fits."""
    speed_px_s = abs(velocity_m_s(track)) * focal_px / np.maximum(track.height_m, 1)
    usable = np.flatnonzero(is_straight(track) & (abs(track.pitch_deg + 90) < 20))
    courses, bearings = [], []
    all_courses = course_deg(track)
    for sample in usable[len(usable) // (2 * _SAMPLES) :: max(1, len(usable) // _SAMPLES)]:
        # A small step, so that one tree is not taken for the next.
        step = math.ceil(0.03 * video.width / speed_px_s[sample] * video.rate_hz)
        first = int(frame_numbers[sample])
        pair = [image for _, image in video.frames([first, first + step])]
        if len(pair) == 2 and (bearing := _bearing_in_picture_deg(*pair)) is not None:
            courses.append(all_courses[sample])
            bearings.append(bearing)
    if len(bearings) < 3:
        return None
    from_course, course_share = _consensus(-np.array(bearings))
    fixed, fixed_share = _consensus(np.array(courses) - bearings)
    if max(course_share, fixed_share) < 0.75:
        return None
    if fixed_share >= course_share:
        return replace(options, heading_deg=round(fixed % 360, 1))
    return replace(options, heading_from_course_deg=round(from_course, 1))


def _bearing_in_picture_deg(first: Image, second: Image) -> float | None:
    """Which way the camera moved, clockwise from the top of its picture."""
    before, after = (
        cv2.cvtColor(with_width(image, 480), cv2.COLOR_BGR2GRAY).astype(np.float32)
        for image in (first, second)
    )
    window = cv2.createHanningWindow(before.shape[::-1], cv2.CV_32F)
    (right, down), strength = cv2.phaseCorrelate(before, after, window)
    if strength < 0.05 or math.hypot(right, down) < 3:
        return None
    return math.degrees(math.atan2(-right, down))


def _apart_deg(first: Array, second: Array) -> Array:
    return np.asarray(abs((first - second + 180) % 360 - 180))


def _consensus(angles_deg: Array) -> tuple[float, float]:
    """The angle that most agree on, and the share that do."""
    agree = _apart_deg(angles_deg[:, None], angles_deg) < _AGREEMENT_DEG
    best = agree[agree.sum(axis=1).argmax()]
    mean = np.exp(1j * np.radians(angles_deg[best])).sum()
    return float(np.angle(mean, deg=True)), float(best.mean())
