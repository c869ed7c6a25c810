"""The parameters of the camera nodes."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import REQUIRED, group, parameter
from canopy_spray.geometry import rotations
from canopy_spray.geometry.camera import Camera, focal_px_from_fov
from canopy_spray.segmentation.base import View


@dataclass(frozen=True, kw_only=True)
class CameraTopics:
    image: str = parameter(
        "camera/image_raw", "Frames. Its `/compressed` twin is used where there are no raw ones."
    )
    camera_info: str = parameter("camera/camera_info", "The calibration.")
    odom: str = parameter("odom", "The vehicle's pose and twist.")
    gimbal: str = parameter(
        "gimbal",
        "Roll, pitch and yaw in radians (Vector3Stamped). Once heard, it overrides "
        "`camera.rpy_deg`. Under any other name it is required.",
    )
    depth: str = parameter("", "Depth images aligned with the frames; side view only.")
    output: str = parameter("canopy", "The prefix of `mask`, `cells`, `crowns` and the rest.")

    @property
    def cells(self) -> str:
        return f"{self.output}/cells"


@dataclass(frozen=True, kw_only=True)
class CameraMount:
    position_m: tuple[float, ...] = parameter(
        (), "Forward, left and up from `base_link`.", "m", length=3, within=(-30, 30)
    )
    rpy_deg: tuple[float, ...] = parameter(
        (),
        "Roll, pitch and yaw of the camera body: pitch 90 looks down, yaw 90 looks left.",
        "°",
        length=3,
        within=(-360, 360),
    )
    frame: str = parameter(
        "",
        "The camera's frame on `/tf_static`, for whichever of those two is left out. One with "
        "`optical` in its name looks along z, and any other along x.",
    )
    delay_s: float = parameter(0.0, "From exposure to the frame's stamp.", "s", within=(0, 1))
    size_px: tuple[int, ...] = parameter(
        (),
        "Width and height. With the next keys, it replaces CameraInfo.",
        "px",
        length=2,
        within=(16, 20_000),
    )
    fov_deg: float | None = parameter(
        None, "The horizontal field of view, for want of `focal_px`.", "°", within=(5, 150)
    )
    focal_px: tuple[float, ...] = parameter((), "fx and fy.", "px", length=2, within=(10, 1e5))
    centre_px: tuple[float, ...] = parameter(
        (), "cx and cy; the middle if left out.", "px", length=2, within=(0, 20_000)
    )
    distortion: tuple[float, ...] = parameter((), "k1, k2, p1, p2, then k3 to k6 if there are any.")

    def __post_init__(self) -> None:
        if not (self.is_known or self.frame):
            missing = "rpy_deg" if self.position_m else "position_m"
            raise InputError(f"camera.{missing} is missing; set it, or camera.frame to use TF")
        lens = bool(self.focal_px) + (self.fov_deg is not None)
        wanted = self.size_px or lens or self.centre_px or self.distortion
        if wanted and not (self.size_px and lens == 1):
            raise InputError(
                "a calibration needs camera.size_px, and one of camera.focal_px and camera.fov_deg"
            )
        if len(self.distortion) not in (0, 4, 5, 8):
            raise InputError("camera.distortion needs 4, 5 or 8 values")

    @property
    def is_known(self) -> bool:
        """Otherwise it is still to be looked up."""
        return bool(self.position_m and self.rpy_deg)

    @cached_property
    def rotation(self) -> Array:
        return rotations.from_rpy_deg(self.rpy_deg)

    def calibration(self) -> Camera | None:
        """The camera, if the parameters describe it."""
        if not self.size_px:
            return None
        width, height = self.size_px
        if self.fov_deg:
            fx = fy = focal_px_from_fov(width, self.fov_deg)
        else:
            fx, fy = self.focal_px
        cx, cy = self.centre_px or ((width - 1) / 2, (height - 1) / 2)
        return Camera(width, height, (fx, fy), (cx, cy), np.array(self.distortion))


@dataclass(frozen=True, kw_only=True)
class GimbalSettings:
    frame: str = parameter(
        "odom", "What the gimbal's angles are measured in.", choices=("odom", "base_link")
    )
    camera_rpy_deg: tuple[float, ...] = parameter(
        (0.0, 0.0, 0.0),
        "How the camera sits in the gimbal, from its reported angles; `calibrate` finds it.",
        "°",
        length=3,
        within=(-45, 45),
    )
    yaw_offset_deg: float = parameter(0.0, "Added to the reported yaw.", "°", within=(-180, 180))
    max_yaw_error_deg: float = parameter(
        180.0,
        "For a gimbal that follows the heading: frames are doubted when its yaw is further than "
        "this from `camera.rpy_deg`.",
        "°",
        within=(1, 180),
    )
    timeout_s: float = parameter(0.3, "Angles this old are stale.", "s", within=(0.05, 5))


@dataclass(frozen=True, kw_only=True)
class CanopyShape:
    crown_width_m: float | None = parameter(
        None, "A typical crown, for splitting those that touch.", "m", within=(0.2, 30)
    )
    depth_m: float | None = parameter(
        None,
        "The canopy's depth behind the plane: from above its top to its skirt, from the side "
        "its face to the trunk line. `canopy_volume` needs it. From the side, a measured depth "
        "takes its place, from a quarter of it to three times it.",
        "m",
        within=(0.05, 20),
    )
    hedgerow_length_m: float = parameter(
        2.0, "A continuous hedgerow is reported in pieces this long.", "m", within=(0.5, 20)
    )


@dataclass(frozen=True, kw_only=True)
class CanopyFromAbove(CanopyShape):
    height_m: float = parameter(
        REQUIRED,
        "A first guess of the height at which crowns are widest, such as half that of the trees. "
        "The camera then measures it.",
        "m",
        within=(0, 30),
    )
    cell_m: float = parameter(0.2, "The side of a cell.", "m", within=(0.05, 1))

    @property
    def guess_m(self) -> float:
        return self.height_m


@dataclass(frozen=True, kw_only=True)
class CanopyFromSide(CanopyShape):
    row_distance_m: float = parameter(
        REQUIRED,
        "A first guess of the distance from the vehicle's centre line to the row: to its face, its "
        "trunks or anywhere between. The camera then measures it.",
        "m",
        within=(0.2, 6),
    )
    reach_m: float | None = parameter(
        None,
        "Canopy further than this from the centre line is not sprayed. By default twice "
        "`row_distance_m`, which is short of the next row.",
        "m",
        within=(0.3, 12),
    )
    cell_m: float = parameter(0.1, "The side of a cell.", "m", within=(0.05, 0.5))

    def __post_init__(self) -> None:
        if self.farthest_m <= self.row_distance_m:
            raise InputError(
                "canopy.reach_m is short of canopy.row_distance_m; correct one of them"
            )

    @property
    def guess_m(self) -> float:
        return self.row_distance_m

    @property
    def farthest_m(self) -> float:
        return self.reach_m or 2 * self.row_distance_m


@dataclass(frozen=True, kw_only=True)
class _CameraNodeSettings:
    model: Path | None = parameter(None, "A file from `canopy-spray teach`.")
    method: str | None = parameter(None, "`occ-k`, which needs no model.")
    channels: Path | None = parameter(None, "For `occ-k`: a file from `canopy-spray channels`.")
    topics: CameraTopics = group(CameraTopics)
    camera: CameraMount = group(CameraMount)
    gimbal: GimbalSettings = group(GimbalSettings)
    log_folder: Path | None = parameter(
        None, "Where sample overlays go; by default the controller's `log.folder`."
    )


@dataclass(frozen=True, kw_only=True)
class AerialSettings(_CameraNodeSettings):
    view: ClassVar[View] = "aerial"
    canopy: CanopyFromAbove = group(CanopyFromAbove)

    def __post_init__(self) -> None:
        if self.topics.depth:
            raise InputError("topics.depth is for side_canopy; remove it")
        if self.camera.is_known and self.camera.rotation[2, 0] > -0.25:
            raise InputError("camera.rpy_deg does not look down; pitch 90 is straight down")


@dataclass(frozen=True, kw_only=True)
class SideSettings(_CameraNodeSettings):
    view: ClassVar[View] = "side"
    canopy: CanopyFromSide = group(CanopyFromSide)

    def __post_init__(self) -> None:
        if not self.camera.is_known:
            return
        leftward = self.camera.rotation[1, 0]
        if abs(leftward) < 0.25:
            raise InputError("camera.rpy_deg does not look at a row; yaw 90 is left, -90 right")
        if (
            math.copysign(1, leftward) * self.camera.position_m[1]
            > self.canopy.row_distance_m - 0.1
        ):
            raise InputError(
                "the camera is in the row; measure canopy.row_distance_m from the centre line"
            )


CameraSettings = AerialSettings | SideSettings
