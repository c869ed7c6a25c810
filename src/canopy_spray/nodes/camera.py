"""The node behind `aerial_canopy` and `side_canopy`."""

import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from cv_bridge import CvBridge
from sensor_msgs.msg import Image as ImageMessage
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from canopy_spray.arrays import Image
from canopy_spray.canopy.perception import Observation
from canopy_spray.canopy.tracking import CrownTracker
from canopy_spray.errors import InputError
from canopy_spray.nodes.base import ERROR, OK, WARN, SettingsNode
from canopy_spray.nodes.markers import crown_markers
from canopy_spray.nodes.ros import MESSAGES
from canopy_spray.recordings import image_messages
from canopy_spray.recordings.live_log import job_folder, last_job
from canopy_spray.reports.overlay import draw_overlay
from canopy_spray.reports.sample_overlays import SampleOverlays
from canopy_spray.spray.look_ahead import check_look_ahead
from canopy_spray.spray.reasons import REASONS
from canopy_spray.spray.settings import ControlSettings
from canopy_spray.wiring import reading
from canopy_spray.wiring.camera import MIN_FRAME_WIDTH_PX, CameraWiring, unreadable

_OUTPUTS = {
    "cells": PointCloud2,
    "mask": ImageMessage,
    "overlay": ImageMessage,
    "crowns": PointCloud2,
    "markers": MarkerArray,
}


class CameraNode(SettingsNode):
    def start(self) -> None:
        self._wiring = CameraWiring(self.settings)
        self._tracker, self._overlays = CrownTracker(self.settings), SampleOverlays(self.get_name())
        self._bridge = CvBridge()
        topics = self.settings.topics
        self._outputs = {
            name: self.create_publisher(kind, f"{topics.output}/{name}", 1)
            for name, kind in _OUTPUTS.items()
        }
        self.listen(self._wiring.inputs())
        frames = [replace(one, required=False) for one in self._wiring.frame_inputs(self._on_frame)]
        self._compressed = self.listen(frames, depth=1)[0]
        self._last: Observation | None = None
        self._last_stamp_s = self._last_frame_s = self._last_repeat_s = 0.0
        self._counts: Counter[str] = Counter(frames=0)
        self._look_ahead = ""
        self._check_look_ahead()
        self.every(0.5, self._report_health)

    def _on_frame(self, frame: Any, _: float) -> None:
        if self._compressed and isinstance(frame, ImageMessage):
            # image_transport compresses only while someone listens.
            self.destroy_subscription(self._compressed)
            self._compressed = None
        stamp_s = reading.stamp_s(frame)
        if stamp_s == self._last_stamp_s:
            self._last_repeat_s = time.monotonic()
            return
        self._last_stamp_s, self._last_frame_s = stamp_s, time.monotonic()
        bgr = None
        try:
            bgr = self._decode(frame)
            seen = self._wiring.perception.see(bgr, self._wiring.viewpoint(frame))
        except InputError as error:
            seen = unreadable(error)
        header = MESSAGES.header(frame.header.stamp, self._wiring.odom_frame)
        self._outputs["cells"].publish(MESSAGES.cloud(header, seen.cells))
        self._last = seen
        self._counts.update(["frames", *([seen.doubt.name] if seen.doubt else [])])
        if bgr is not None:
            self._publish_pictures(frame, bgr, seen)
            self._publish_crowns(header, seen)

    def _decode(self, frame: Any) -> Image:
        if not isinstance(frame, ImageMessage):
            return image_messages.decode_image(frame, MIN_FRAME_WIDTH_PX)
        # cv_bridge is asked for plain bytes, as some builds ignore `step` and know few encodings.
        height, step = image_messages.raw_rows(frame).shape
        as_bytes = SimpleNamespace(
            encoding="8UC1", height=height, width=step, step=step, is_bigendian=0, data=frame.data
        )
        rows = self._bridge.imgmsg_to_cv2(as_bytes)
        return image_messages.raw_to_bgr(rows, frame, MIN_FRAME_WIDTH_PX)

    def _is_wanted(self, output: str) -> bool:
        return bool(self._outputs[output].get_subscription_count())

    def _publish_pictures(self, frame: Any, bgr: Image, seen: Observation) -> None:
        if seen.sight and self._is_wanted("mask"):
            mask = seen.sight.mask(*image_messages.frame_size(frame))
            self._outputs["mask"].publish(MESSAGES.image(frame.header, mask))
        if seen.sight and self._is_wanted("overlay"):
            overlay = draw_overlay(bgr, seen.sight.belief)
            self._outputs["overlay"].publish(MESSAGES.image(frame.header, overlay))
        if (root := self.settings.log_folder) and self._overlays.is_due():
            with suppress(OSError):  # the controller reports a full disk
                self._overlays.save(job_folder(root, last_job(root)), self._last_stamp_s, bgr, seen)

    def _publish_crowns(self, header: Any, seen: Observation) -> None:
        wanted = self._is_wanted("crowns") or self._is_wanted("markers")
        if wanted and seen.footprint and seen.canopy is not None:
            crowns = self._tracker.update(seen.footprint, seen.canopy)
            self._outputs["crowns"].publish(MESSAGES.cloud(header, crowns))
            if self._is_wanted("markers"):
                self._outputs["markers"].publish(crown_markers(header, crowns))

    def _check_look_ahead(self) -> None:
        calibration = self._wiring.perception.calibration
        if calibration and not self._look_ahead and self.config.of_type(ControlSettings):
            finding = check_look_ahead(self.settings, calibration, self.config.control)
            self._look_ahead = str(finding)
            if not finding.ok:
                self.get_logger().warning(self._look_ahead)

    def _report_health(self) -> None:
        self._check_look_ahead()
        no_frames = time.monotonic() - self._last_frame_s > 1
        level, message = OK, "waiting for frames" if no_frames else "seeing"
        if no_frames and time.monotonic() - self._last_repeat_s < 1:
            level, message = (
                ERROR,
                "frames have a zero or repeated stamp; have the driver stamp them",
            )
        elif silent := self.silent_topics([self.settings.topics.image] if no_frames else []):
            level, message = ERROR, f"nothing arrives on {'; '.join(silent)}"
        elif self._last and self._last.doubt:
            reason = f"camera_{self._last.doubt.name}"
            level, message = WARN, f"{reason}: {self._last.detail or REASONS[reason]}"
        self.report(level, message, {**self._counts, "look_ahead": self._look_ahead})
