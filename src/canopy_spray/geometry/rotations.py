"""Rotations as 3x3 matrices. SciPy's class costs more a call than a control tick can spare."""

import math

import cv2
import numpy as np
from numpy.typing import ArrayLike

from canopy_spray.base.arrays import Array


def from_quaternion(x: float, y: float, z: float, w: float) -> Array:
    s = 2 / (x * x + y * y + z * z + w * w)
    return np.array(
        [
            [1 - s * (y * y + z * z), s * (x * y - z * w), s * (x * z + y * w)],
            [s * (x * y + z * w), 1 - s * (x * x + z * z), s * (y * z - x * w)],
            [s * (x * z - y * w), s * (y * z + x * w), 1 - s * (x * x + y * y)],
        ]
    )


def to_quaternion(rotation: Array) -> tuple[float, float, float, float]:
    """x, y, z, w."""
    vector = to_vector(rotation)
    angle = math.hypot(*vector)
    x, y, z = (vector * np.sinc(angle / (2 * math.pi)) / 2).tolist()
    return x, y, z, math.cos(angle / 2)


def from_vector(axis_times_angle: ArrayLike) -> Array:
    x, y, z = np.asarray(axis_times_angle, float).tolist()
    angle = math.hypot(x, y, z)
    if not math.isfinite(angle):
        return np.full((3, 3), np.nan)
    scale = math.sin(angle / 2) / angle if angle else 0.5
    return from_quaternion(x * scale, y * scale, z * scale, math.cos(angle / 2))


def to_vector(rotation: Array) -> Array:
    return cv2.Rodrigues(rotation)[0].ravel()


def from_rpy(roll_rad: float, pitch_rad: float, yaw_rad: float) -> Array:
    """ROS roll, pitch and yaw: pitch 90 degrees looks down, yaw 90 degrees looks left."""
    yaw, pitch = from_vector([0, 0, yaw_rad]), from_vector([0, pitch_rad, 0])
    return np.asarray(yaw @ pitch @ from_vector([roll_rad, 0, 0]))


def from_rpy_deg(rpy_deg: ArrayLike) -> Array:
    return from_rpy(*np.radians(rpy_deg))


def to_rpy_deg(rotation: Array) -> tuple[float, ...]:
    """Looking straight down, roll and yaw are one turn, which is given as yaw."""
    level = math.hypot(rotation[0, 0], rotation[1, 0])
    roll, yaw = math.atan2(rotation[2, 1], rotation[2, 2]), heading_rad(rotation)
    if level < 1e-6:
        roll, yaw = 0.0, math.atan2(-rotation[0, 1], rotation[1, 1])
    return tuple(map(math.degrees, (roll, math.atan2(-rotation[2, 0], level), yaw)))


def angle_rad(rotation: Array) -> float:
    return math.acos(min(max((float(rotation.trace()) - 1) / 2, -1), 1))


def heading_rad(rotation: Array) -> float:
    """Where the body's x axis points, anticlockwise from the world's."""
    return math.atan2(rotation[1, 0], rotation[0, 0])


def wrap_rad(angle_rad: float) -> float:
    return math.remainder(angle_rad, math.tau)


def between(first: Array, second: Array, share: float) -> Array:
    """The rotation that is `share` of the way from the first to the second."""
    return np.asarray(first @ from_vector(share * to_vector(first.T @ second)))
