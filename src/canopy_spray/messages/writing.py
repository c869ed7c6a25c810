"""The core's results as stock messages, for rclpy or for a bag."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.geometry.georeference import Fix
from canopy_spray.geometry.pose import Pose
from canopy_spray.geometry.rotations import to_quaternion
from canopy_spray.messages.reading import (
    CLOUD,
    FIX,
    IMAGE,
    ODOMETRY,
    POINT_FIELD_TYPES,
    UNKNOWN_FACING_RAD2,
    UNKNOWN_HEIGHT_M2,
)

FLOW = "sensor_msgs/msg/JointState"
SIMULATED_FRAME = "simulated"
_FIELD_CODES = {np.dtype(name): code for code, name in POINT_FIELD_TYPES.items()}


class Messages:
    """`make(type_name, **fields)` builds one message; it is given arrays as NumPy arrays."""

    def __init__(self, make: Callable[..., Any]) -> None:
        self._make = make
        self._fields: dict[Any, list[Any]] = {}

    def time(self, stamp_ns: int) -> Any:
        sec, nanosec = divmod(stamp_ns, 10**9)
        return self._make("builtin_interfaces/msg/Time", sec=sec, nanosec=nanosec)

    def header(self, stamp: Any, frame: str) -> Any:
        return self._make("std_msgs/msg/Header", stamp=stamp, frame_id=frame)

    def geometry(self, name: str, values: "Array | Sequence[float]") -> Any:
        """A Point, Vector3 or Quaternion."""
        fields = dict(zip("xyzw", map(float, values), strict=False))
        return self._make(f"geometry_msgs/msg/{name}", **fields)

    def image(self, header: Any, picture: Array) -> Any:
        height, width = picture.shape[:2]
        return self._make(
            IMAGE,
            header=header,
            height=height,
            width=width,
            encoding="mono8" if picture.ndim == 2 else "bgr8",
            is_bigendian=0,
            step=picture.size // height,
            data=picture.ravel(),
        )

    def cloud(self, header: Any, points: Array) -> Any:
        """Records as a PointCloud2."""
        if points.dtype not in self._fields:
            self._fields[points.dtype] = [
                self._make(
                    "sensor_msgs/msg/PointField",
                    name=name,
                    offset=offset,
                    datatype=_FIELD_CODES[kind],
                    count=1,
                )
                for name, (kind, offset) in points.dtype.fields.items()
            ]
        return self._make(
            CLOUD,
            header=header,
            height=1,
            width=len(points),
            fields=self._fields[points.dtype],
            is_bigendian=False,
            point_step=points.itemsize,
            row_step=points.nbytes,
            data=points.view(np.uint8),
            is_dense=False,
        )

    def flow(self, header: Any, nozzles: Sequence[str], flow_l_min: Array, duty: Array) -> Any:
        fields = {"position": np.zeros(0), "velocity": flow_l_min, "effort": duty}
        return self._make(FLOW, header=header, name=list(nozzles), **fields)

    def odometry(self, header: Any, pose: Pose) -> Any:
        covariance = np.zeros(36)
        covariance[14] = 0 if pose.height_known else UNKNOWN_HEIGHT_M2
        covariance[35] = 0 if pose.facing_known else UNKNOWN_FACING_RAD2
        place = self._make(
            "geometry_msgs/msg/Pose",
            position=self.geometry("Point", pose.position_m),
            orientation=self.geometry("Quaternion", to_quaternion(pose.rotation)),
        )
        twist = self._make(
            "geometry_msgs/msg/Twist",
            linear=self.geometry("Vector3", pose.velocity_m_s @ pose.rotation),
            angular=self.geometry("Vector3", pose.spin_rad_s @ pose.rotation),
        )
        return self._make(
            ODOMETRY,
            header=header,
            child_frame_id="base_link",
            pose=self._make(
                "geometry_msgs/msg/PoseWithCovariance", pose=place, covariance=covariance
            ),
            twist=self._make(
                "geometry_msgs/msg/TwistWithCovariance", twist=twist, covariance=np.zeros(36)
            ),
        )

    def fix(self, header: Any, fix: Fix) -> Any:
        """With no altitude."""
        status = 0 if fix.has_fix else -1
        return self._make(
            FIX,
            header=header,
            status=self._make("sensor_msgs/msg/NavSatStatus", status=status, service=1),
            latitude=float(fix.latitude_deg),
            longitude=float(fix.longitude_deg),
            altitude=np.nan,
            position_covariance=np.eye(3).ravel() * fix.error_m**2,
            position_covariance_type=2 if fix.error_m else 0,
        )
