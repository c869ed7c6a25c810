"""The node behind `aerial_canopy` and `side_canopy`."""

import math
import time
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
from cv_bridge import CvBridge
from sensor_msgs.msg import Image as ImageMessage
from sensor_msgs.msg import PointCloud2
from visualization_msgs.msg import MarkerArray

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import InputError
from canopy_spray.canopy.cells import Doubt
from canopy_spray.canopy.perception import Observation
from canopy_spray.canopy.ranging.rangefinder import CALIBRATE
from canopy_spray.canopy.settings import CameraSettings
from canopy_spray.canopy.tracking import CrownTracker
from canopy_spray.joblog.live_log import job_folder, last_job
from canopy_spray.joblog.sample_overlays import SampleOverlays
from canopy_spray.messages import reading
from canopy_spray.messages.camera import MIN_FRAME_WIDTH_PX, CameraListener, unreadable
from canopy_spray.messages.camera_topics import frame_inputs
from canopy_spray.messages.mounts import mounted
from canopy_spray.nodes.base import ERROR, OK, WARN, SettingsNode
from canopy_spray.nodes.markers import crown_markers
from canopy_spray.nodes.pinned_buffers import PinnedBuffers
from canopy_spray.nodes.ros import MESSAGES
from canopy_spray.nodes.static_transforms import listen_to_transforms
from canopy_spray.recordings.image_messages import decode_image, frame_size
from canopy_spray.segmentation.fouling import describe_part
from canopy_spray.spray.preflight import check_look_ahead
from canopy_spray.spray.reasons import Reason
from canopy_spray.spray.settings import ControlSettings

_LOOK_AGAIN_M = 0.2
_OUTPUTS = {
    "cells": PointCloud2,
    "mask": ImageMessage,
    "overlay": ImageMessage,
    "crowns": PointCloud2,
    "markers": MarkerArray,
}


class _Pixels(np.ndarray):
    tostring = np.ndarray.tobytes  # PyPI's cv_bridge calls it, and NumPy 2.3 removed it


class CameraNode(SettingsNode[CameraSettings]):
    def start(self) -> None:
        if self.settings.camera.is_known:
            self._begin()
        else:
            self._transforms = listen_to_transforms(self)
            self._waiting = self.every(0.25, self._look_up_mount)

    def _look_up_mount(self) -> None:
        try:
            self.settings = mounted(self.settings, self._transforms)
        except InputError as error:
            self.report(ERROR, str(error), {})
        else:
            self._waiting.cancel()
            self._begin()

    def _begin(self) -> None:
        self._listener = CameraListener(self.settings)
        self._ranging = self._listener.perception.rangefinder
        self._tracker, self._overlays = (
            CrownTracker(self.settings, self._ranging.gauge),
            SampleOverlays(self.get_name()),
        )
        self._bridge = CvBridge()
        topics = self.settings.topics
        self._outputs = {
            name: self.create_publisher(kind, f"{topics.output}/{name}", 1)
            for name, kind in _OUTPUTS.items()
        }
        self.listen(self._listener.inputs())
        self._compressed = self.listen(frame_inputs(topics.image, self._on_frame), depth=1)[0]
        self._last: Observation | None = None
        self._last_stamp_s = self._last_frame_s = self._last_repeat_s = 0.0
        self._counts: Counter[str] = Counter(frames=0)
        self._look_ahead: CheckResult | None = None
        self._look_ahead_at_m = math.inf
        self._pinned = PinnedBuffers()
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
            bgr = decode_image(frame, MIN_FRAME_WIDTH_PX)
            seen = self._listener.perception.see(bgr, self._listener.viewpoint(frame))
        except InputError as error:
            seen = unreadable(error)
        header = MESSAGES.header(frame.header.stamp, self._listener.odom_frame)
        self._outputs["cells"].publish(MESSAGES.cloud(header, seen.cells))
        self._last = seen
        self._counts.update(["frames", *([seen.doubt.name] if seen.doubt else [])])
        if seen.fouled is not None:
            self._counts["partly_fouled"] += 1
        if bgr is not None:
            self._publish_pictures(frame, bgr, seen)
            self._publish_crowns(header, seen)

    def _is_wanted(self, output: str) -> bool:
        return bool(self._outputs[output].get_subscription_count())

    def _publish_pictures(self, frame: Any, bgr: Image, seen: Observation) -> None:
        if seen.segmentation and self._is_wanted("mask"):
            mask = seen.segmentation.mask(*frame_size(frame))
            self._publish_picture("mask", frame.header, mask, "mono8")
        if seen.segmentation and self._is_wanted("overlay"):
            self._publish_picture("overlay", frame.header, seen.overlay(bgr), "bgr8")
        if (root := self.settings.log_folder) and self._overlays.is_due():
            with suppress(OSError):  # the controller reports a full disk
                self._overlays.save(job_folder(root, last_job(root)), self._last_stamp_s, bgr, seen)

    def _publish_picture(self, output: str, header: Any, picture: Array, encoding: str) -> None:
        message = self._bridge.cv2_to_imgmsg(picture.view(_Pixels), encoding)
        message.header = header
        self._outputs[output].publish(message)

    def _publish_crowns(self, header: Any, seen: Observation) -> None:
        wanted = self._is_wanted("crowns") or self._is_wanted("markers")
        if wanted and seen.footprint and seen.canopy is not None:
            crowns = self._tracker.update(seen.footprint, seen.canopy)
            self._outputs["crowns"].publish(MESSAGES.cloud(header, crowns))
            if self._is_wanted("markers"):
                self._outputs["markers"].publish(crown_markers(header, crowns))

    def _check_look_ahead(self) -> None:
        """Again whenever the range has changed enough to matter."""
        calibration, level_m = self._listener.perception.calibration, self._ranging.range.level_m
        if not (calibration and self.config.of_type(ControlSettings)):
            return
        if abs(level_m - self._look_ahead_at_m) > _LOOK_AGAIN_M:
            check = check_look_ahead(self.settings, calibration, self.config.control, level_m)
            if not check.ok and (self._look_ahead is None or self._look_ahead.ok):
                self.get_logger().warning(str(check))
            self._look_ahead, self._look_ahead_at_m = check, level_m

    def _unblock_drivers(self) -> None:
        topics = self.settings.topics
        names = [one.topic for one in frame_inputs(topics.image, self._on_frame)] + [topics.depth]
        senders = {
            bytes(publisher.endpoint_gid[:12])
            for name in filter(None, names)
            for publisher in self.get_publishers_info_by_topic(self.resolve_topic_name(name))
        }
        if count := self._pinned.release(senders):
            self.get_logger().info(
                f"freed {count} buffers that the camera's driver kept for a dead node"
            )

    def _report_health(self) -> None:
        self._check_look_ahead()
        values = {
            **self._counts,
            "look_ahead": str(self._look_ahead or ""),
            **self._ranging.values(),
        }
        no_frames = time.monotonic() - self._last_frame_s > 1
        if no_frames or (self._last and self._last.doubt == Doubt.stale_depth):
            self._unblock_drivers()
        level, message = OK, "waiting for frames" if no_frames else "seeing"
        if no_frames and time.monotonic() - self._last_repeat_s < 1:
            level, message = ERROR, "frames have a zero or repeated stamp; have the driver set it"
        elif silent := self.silent_topics([self.settings.topics.image] if no_frames else []):
            level, message = ERROR, f"nothing arrives on {'; '.join(silent)}"
        elif self._last and self._last.doubt:
            reason = Reason.of_doubt(self._last.doubt)
            level, message = WARN, f"{reason}: {self._last.detail or reason.value}"
        elif self._last and self._last.fouled is not None:
            level, message = (
                WARN,
                f"{Reason.camera_fouled}: a part of the lens is fouled. Clean it.",
            )
            # Not in the message, which is logged whenever it changes.
            values["fouled_part"] = describe_part(self._last.fouled)
        elif self._ranging.problem:
            level, message = WARN, f"{self._ranging.problem}; {CALIBRATE}"
        self.report(level, message, values)
