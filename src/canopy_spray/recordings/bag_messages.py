"""The sensor messages that a recording holds, built without ROS."""

from typing import Any

import numpy as np

from canopy_spray.arrays import Array
from canopy_spray.canopy.camera import Camera
from canopy_spray.canopy.pose import Pose
from canopy_spray.recordings.bag_writer import header, message_type
from canopy_spray.spray.georeference import Fix
from canopy_spray.wiring.writing import Messages

MESSAGES = Messages(lambda name, /, **fields: message_type(name)(**fields))


def geometry(name: str, *fields: Any) -> Any:
    return message_type(f"geometry_msgs/msg/{name}")(*fields)


def odometry(
    stamp_ns: int, position_m: Array, rotation: Array, linear_m_s: Array, angular_rad_s: Array
) -> Any:
    """Both velocities are in the body frame."""
    pose = Pose(
        stamp_ns / 1e9, position_m, rotation, rotation @ linear_m_s, rotation @ angular_rad_s
    )
    return MESSAGES.odometry(header(stamp_ns, "odom"), pose)


def fix(stamp_ns: int, latitude_deg: float, longitude_deg: float, sigma_m: float = 0.0) -> Any:
    """Without `sigma_m`, the accuracy is marked as unknown."""
    place = Fix(stamp_ns / 1e9, latitude_deg, longitude_deg, error_m=sigma_m)
    return MESSAGES.fix(header(stamp_ns, "base_link"), place)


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
