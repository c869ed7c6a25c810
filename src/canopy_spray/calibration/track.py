"""Every pose of a recording, as well as it can be known afterwards."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter1d

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.geometry import rotations
from canopy_spray.geometry.grade import Grade, ground_rise_m
from canopy_spray.geometry.pose import Pose
from canopy_spray.messages import reading
from canopy_spray.messages.reading import Input
from canopy_spray.recordings.base import Recording
from canopy_spray.recordings.topics import Feed
from canopy_spray.vehicles.presets import ThroughPreset
from canopy_spray.vehicles.settings import VehicleSettings

_MOST_POSES = 200_000  # an hour, and far more than the frames that are used
_COURSE_S = 0.15
_MOVING_M_S = 0.3
_ALOFT_M = 1e-6  # so that no pose is taken as pinned again


class Track(NamedTuple):
    poses: list[Pose]  # with the ground's rise in their z, so that a hill is as the camera sees it
    rises_m: Array
    period_s: float
    trusts_only_tilt: bool  # for timing: the heading is a GNSS course, and the tilt an IMU's


def read_track(recording: Recording, topic: str, vehicle: VehicleSettings | None) -> Track:
    poses: list[Pose] = []
    odometry = Input(
        topic,
        reading.ODOMETRY,
        lambda pose, _: poses.append(pose),
        "topics.odom",
        read=reading.read_pose,
    )
    preset = ThroughPreset([odometry], vehicle)
    for _ in Feed(recording, preset.inputs):
        if len(poses) >= _MOST_POSES:
            break
    poses = [pose for pose in poses if pose.is_finite]
    if len(poses) < 2:
        raise InputError(
            min(preset.problems, default="the recording gives no pose; check it with replay")
        )
    is_by_course = vehicle and vehicle.preset == "gnss" and not vehicle.topics.heading
    period_s = float(np.median(np.diff([pose.stamp_s for pose in poses])))
    poses = _along_their_course(poses, period_s) if is_by_course else poses
    rises_m = _rises_m(poses)
    poses = [
        replace(pose, position_m=np.add(pose.position_m, (0, 0, rise_m)))
        for pose, rise_m in zip(poses, rises_m, strict=True)
    ]
    return Track(poses, rises_m, period_s, bool(is_by_course and vehicle and vehicle.topics.imu))


def _rises_m(poses: list[Pose]) -> Array:
    """Laying a tractor's hill flat, as the nodes do, would twist each turn that is made on it."""
    grade, steps_m = Grade(), [_ALOFT_M]
    is_pinned = not any(pose.position_m[2] for pose in poses)
    for before, pose in pairwise(poses):
        if is_pinned:
            grade = grade.after(pose)
            steps_m.append(((pose.xy_m - before.xy_m) * grade.rise.conjugate()).real)
        else:
            steps_m.append(0.0 if pose.jumps_from(before) else ground_rise_m(before, pose))
    return np.cumsum(steps_m)


def _along_their_course(poses: list[Pose], period_s: float) -> list[Pose]:
    """Live, a heading from one antenna lags the turn, which would pass for a camera's delay."""
    stamps_s = np.array([pose.stamp_s - poses[0].stamp_s for pose in poses])
    track = np.column_stack([stamps_s, [pose.position_m[:2] for pose in poses]])
    sigma = _COURSE_S / max(period_s, 1e-3)
    seconds, east_m, north_m = gaussian_filter1d(track, sigma, 0, order=1, mode="nearest").T
    steadied = []
    for pose, velocity_m_s in zip(
        poses, (east_m + 1j * north_m) / np.maximum(seconds, 1e-6), strict=True
    ):
        off_rad = np.angle((velocity_m_s * np.exp(-1j * pose.heading_rad)) ** 2) / 2  # either way
        turn = rotations.from_vector([0, 0, off_rad * (abs(velocity_m_s) > _MOVING_M_S)])
        steadied.append(replace(pose, rotation=turn @ pose.rotation))
    return steadied
