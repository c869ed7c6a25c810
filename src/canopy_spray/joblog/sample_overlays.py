"""The few overlays that a report shows."""

from pathlib import Path

import cv2

from canopy_spray.base.arrays import Image
from canopy_spray.base.resizing import with_width
from canopy_spray.canopy.perception import Observation

_WIDTH_PX = 640


class SampleOverlays:
    """Each wait is twice the last, so a minute and a day both give a handful."""

    def __init__(self, camera: str) -> None:
        self._camera = camera
        self._frames, self._next = 0, 15

    def is_due(self) -> bool:
        """Ask once a frame."""
        self._frames += 1
        return self._frames >= self._next

    def save(self, log_folder: Path, stamp_s: float, bgr: Image, seen: Observation) -> None:
        if seen.segmentation is None:
            return
        self._next *= 2
        overlay = seen.overlay(with_width(bgr, _WIDTH_PX))
        folder = log_folder / "overlays"
        folder.mkdir(parents=True, exist_ok=True)
        jpeg = cv2.imencode(".jpg", overlay)[1]
        (folder / f"{stamp_s:.2f}-{self._camera}.jpg").write_bytes(jpeg.tobytes())
