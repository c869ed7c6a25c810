"""One camera of a replay. Its frames are worked on in order, on a thread of its own."""

from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.arrays import Array, Image
from canopy_spray.canopy.cells import DoubtError
from canopy_spray.canopy.perception import Observation, Viewpoint
from canopy_spray.canopy.settings import CameraSettings
from canopy_spray.canopy.tracking import CrownTracker
from canopy_spray.errors import InputError
from canopy_spray.recordings.image_messages import decode_image
from canopy_spray.reports.sample_overlays import SampleOverlays
from canopy_spray.wiring import reading
from canopy_spray.wiring.camera import MIN_FRAME_WIDTH_PX, CameraWiring, unreadable

_CROWNS_EVERY = 0.3  # of the distance to the canopy; each crown is still seen whole


class ReplayedCamera:
    def __init__(self, name: str, settings: CameraSettings, out: Path) -> None:
        self.name, self.wiring, self._out = name, CameraWiring(settings), out
        self.crowns: dict[int, Array] = {}
        self.trusted_frames = 0
        self.problem = ""
        self._tracker, self._overlays = CrownTracker(settings), SampleOverlays(name)
        self._tracked_at_m = np.full(3, np.inf)
        self._worker = ThreadPoolExecutor(1)

    def submit(self, frame: Any) -> "Future[Observation]":
        try:
            bgr = decode_image(frame, MIN_FRAME_WIDTH_PX)
        except InputError as error:
            return self._worker.submit(unreadable, error)
        viewpoint = self.wiring.viewpoint(frame)
        return self._worker.submit(self._see, reading.stamp_s(frame), bgr, viewpoint)

    def close(self) -> None:
        self._worker.shutdown(cancel_futures=True)

    def _see(self, stamp_s: float, bgr: Image, viewpoint: Viewpoint | DoubtError) -> Observation:
        seen = self.wiring.perception.see(bgr, viewpoint)
        if self._overlays.is_due():
            self._overlays.save(self._out, stamp_s, bgr, seen)
        if (footprint := seen.footprint) and seen.canopy is not None:
            self.trusted_frames += 1
            moved_m = np.linalg.norm(footprint.camera.position_m - self._tracked_at_m)
            if moved_m > _CROWNS_EVERY * footprint.standoff_m:
                self._tracked_at_m = footprint.camera.position_m
                for crown in self._tracker.update(footprint, seen.canopy):
                    self.crowns[int(crown["id"])] = crown
        return seen
