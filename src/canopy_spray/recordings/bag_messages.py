"""The sensor messages that a recording holds, built without ROS."""

from typing import Any

import numpy as np

from canopy_spray.arrays import Array
from canopy_spray.canopy.camera import Camera
from canopy_spray.canopy.rotations import to_quaternion
from canopy_spray.recordings.bag_writer import header, message_type


def geometry(name: str, *fields: Any) -> Any:
    return message_type(f"geometry_msgs/msg/{name}")(*fields)


def odometry(
    stamp_ns: int, position_m: Array, rotation: Array, linear_m_s: Array, angular_rad_s: Array
) -> Any:
    """Both velocities are in the body frame."""
    position = geometry("Point", *position_m.tolist())
    pose = geometry("Pose", position, geometry("Quaternion", *to_quaternion(rotation)))
    rates = (geometry("Vector3", *rate.tolist()) for rate in (linear_m_s, angular_rad_s))
    return message_type("nav_msgs/msg/Odometry")(
        header(stamp_ns, "odom"),
        "base_link",
        geometry("PoseWithCovariance", pose, np.zeros(36)),
        geometry("TwistWithCovariance", geometry("Twist", *rates), np.zeros(36)),
    )


def fix(
    stamp_ns: int, latitude_deg: float, longitude_deg: float, sigma_m: float | None = None
) -> Any:
    """With no altitude. Without `sigma_m`, the accuracy is marked as unknown."""
    status, kind = (message_type(f"sensor_msgs/msg/NavSat{part}") for part in ("Status", "Fix"))
    return kind(
        header(stamp_ns, "base_link"),
        status(status.STATUS_FIX, status.SERVICE_GPS),
        float(latitude_deg),
        float(longitude_deg),
        np.nan,
        np.eye(3).ravel() * (sigma_m or 0.0) ** 2,
        kind.COVARIANCE_TYPE_UNKNOWN if sigma_m is None else kind.COVARIANCE_TYPE_DIAGONAL_KNOWN,
    )


def camera_info(stamp_ns: int, camera: Camera, frame_id: str = "camera") -> Any:
    """For a camera with up to five distortion terms."""
    return message_type("sensor_msgs/msg/CameraInfo")(
        header=header(stamp_ns, frame_id),
        height=camera.height,
        width=camera.width,
        distortion_model="plumb_bob",
        d=np.r_[camera.distortion, np.zeros(5)][:5],
        k=camera.matrix.ravel(),
        r=np.eye(3).ravel(),
        p=np.c_[camera.matrix, np.zeros(3)].ravel(),
        binning_x=0,
        binning_y=0,
        roi=message_type("sensor_msgs/msg/RegionOfInterest")(0, 0, 0, 0, False),
    )
