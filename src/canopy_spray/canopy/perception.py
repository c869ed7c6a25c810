"""Frame to cells."""

from collections import deque
from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image, Mask
from canopy_spray.canopy.blindness import Blindness
from canopy_spray.canopy.cells import Doubt, Doubted, DoubtError, mark_unknown, unknown_cells
from canopy_spray.canopy.gimbal import Gimbal
from canopy_spray.canopy.projection import (
    MAX_REACH_CELLS,
    Footprint,
    Plane,
    canopy_plane,
    metres_per_px,
    trim_by_depth,
)
from canopy_spray.canopy.settings import CameraSettings
from canopy_spray.geometry.camera import Camera, PlacedCamera
from canopy_spray.geometry.pose import PoseHistory
from canopy_spray.segmentation.base import CANOPY, Segmentation, Segmenter
from canopy_spray.segmentation.overlay import draw_overlay

_DEPTH_TIMEOUT_S = 0.25
_SAME_PICTURE_LEVELS = 0.1
_MOVED_M = 0.03
_BLACK_LEVEL = 20  # a video's black is 16


@dataclass(frozen=True, eq=False)
class Viewpoint:
    """All that a frame needs from the other topics, as it stood when the frame came."""

    camera: PlacedCamera
    plane: Plane
    range_m: Array | None


@dataclass(frozen=True, eq=False)
class Observation:
    cells: Array
    segmentation: Segmentation | None = None
    footprint: Footprint | None = None
    canopy: Mask | None = None  # on the footprint's samples
    doubt: Doubt = Doubt.none  # about the whole frame
    detail: str = ""
    fouled: Array | None = None  # a coarse grid over a frame of which only a part is

    def overlay(self, bgr: Image) -> Image:
        """The frame, at any size, with its canopy tinted and what is unknown hatched."""
        if self.segmentation is None:
            return bgr
        unknown = np.ones((1, 1), bool) if self.doubt else self.fouled
        return draw_overlay(bgr, self.segmentation.probability, unknown)

    @classmethod
    def doubted(cls, cause: Doubted, segmentation: Segmentation | None = None) -> "Observation":
        return cls(unknown_cells(cause.doubt), segmentation, doubt=cause.doubt, detail=cause.detail)


class Perception:
    """One camera. `viewpoint` reads the topics' state and `see` does not, so `see` can lag."""

    def __init__(self, settings: CameraSettings, segmenter: Segmenter) -> None:
        self.settings, self.segmenter = settings, segmenter
        self.calibration: Camera | None = settings.camera.calibration()
        self.poses = PoseHistory()
        self.gimbal = Gimbal(settings)
        self.depths: deque[tuple[float, Array]] = deque(maxlen=4)
        self._blindness = Blindness()
        self._last_change: tuple[Image, Array] | None = None

    def viewpoint(self, stamp_s: float) -> Viewpoint | Doubted:
        pose = self.poses.at(stamp_s - self.settings.camera.delay_s)
        try:
            if self.calibration is None:
                raise DoubtError(Doubt.uncalibrated)
            if pose is None or not pose.height_known:
                raise DoubtError(Doubt.no_pose)
            body = self.gimbal.camera_body(pose, self.poses)
            position_m = pose.locate_m(self.settings.camera.position_m)
            camera = PlacedCamera(self.calibration, position_m, body)
            return Viewpoint(camera, canopy_plane(self.settings, pose, body), self._depth(stamp_s))
        except DoubtError as error:
            return error.cause

    def segment(self, bgr: Image, viewpoint: Viewpoint | Doubted) -> Segmentation:
        """The mask, which even a frame that cannot be placed gets."""
        if isinstance(viewpoint, Doubted):
            return self.segmenter.segment(bgr)
        camera = viewpoint.camera
        pixel_m = metres_per_px(camera, viewpoint.plane) * camera.camera.width / bgr.shape[1]
        return self.segmenter.segment(bgr, pixel_m if pixel_m > 0 else None)

    def see(
        self, bgr: Image, viewpoint: Viewpoint | Doubted, segmentation: Segmentation | None = None
    ) -> Observation:
        """Cells, unknown where the frame cannot be trusted. Frames must come in order."""
        segmentation = segmentation or self.segment(bgr, viewpoint)
        if isinstance(viewpoint, Doubted):
            return Observation.doubted(viewpoint, segmentation)
        camera, plane, shape = viewpoint.camera, viewpoint.plane, self.settings.canopy
        try:
            self._check_alive(bgr, camera.position_m)
            check_shape(bgr, camera.camera)
            footprint = Footprint(camera, plane, shape.cell_m, MAX_REACH_CELLS[self.settings.view])
        except DoubtError as error:
            return Observation.doubted(error.cause, segmentation)
        canopy = cv2.threshold(
            footprint.sample(segmentation.probability), 127, CANOPY, cv2.THRESH_BINARY
        )[1]
        depth_m = np.broadcast_to(np.float32(shape.depth_m or np.nan), footprint.seen.shape)
        if viewpoint.range_m is not None and shape.depth_m:
            canopy, depth_m = trim_by_depth(footprint, canopy, viewpoint.range_m, shape.depth_m)
        cells = footprint.cells(canopy, depth_m)
        doubt, fouled = self._blindness.judge(segmentation, camera, plane)
        if doubt:
            return Observation(mark_unknown(cells, doubt), segmentation, doubt=doubt)
        if fouled is not None and footprint.hide(fouled):
            mark_unknown(cells, Doubt.fouled, footprint.hidden[footprint.seen])
            return Observation(cells, segmentation, footprint, canopy, fouled=fouled)
        return Observation(cells, segmentation, footprint, canopy)

    def _depth(self, stamp_s: float) -> Array | None:
        if not self.settings.topics.depth:
            return None
        nearest = min(self.depths, key=lambda depth: abs(depth[0] - stamp_s), default=None)
        if nearest is None or abs(nearest[0] - stamp_s) > _DEPTH_TIMEOUT_S:
            raise DoubtError(Doubt.stale_depth)
        return nearest[1]

    def _check_alive(self, bgr: Image, position_m: Array) -> None:
        """A stalled decoder repeats its last picture under fresh stamps."""
        glance = cv2.resize(bgr, (48, 32), interpolation=cv2.INTER_NEAREST)
        if self._last_change:
            before, then_m = self._last_change
            if cv2.norm(glance, before, cv2.NORM_L1) < _SAME_PICTURE_LEVELS * glance.size:
                if np.linalg.norm(position_m - then_m) > _MOVED_M:
                    raise DoubtError(Doubt.dark if glance.max() <= _BLACK_LEVEL else Doubt.frozen)
                return
        self._last_change = glance, position_m


def check_shape(bgr: Image, calibration: Camera) -> None:
    """A scaled stream keeps its calibration; a cropped one does not."""
    if abs(bgr.shape[1] / bgr.shape[0] * calibration.height / calibration.width - 1) > 0.02:
        raise DoubtError(
            Doubt.uncalibrated,
            f"the frames are not the shape of the {calibration.width}x{calibration.height} "
            "calibration; calibrate the camera in the mode that it streams",
        )
