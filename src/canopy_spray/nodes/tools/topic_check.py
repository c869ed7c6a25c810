"""The live half of `canopy-spray doctor`: listen to each input for a moment."""

import math
import time
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from statistics import median
from typing import Any

import rclpy

from canopy_spray.base.checks import CheckResult
from canopy_spray.base.errors import InputError
from canopy_spray.canopy.cells import Doubt, DoubtError
from canopy_spray.canopy.ranging.rangefinder import CALIBRATE
from canopy_spray.canopy.viewpoint import Viewpoint
from canopy_spray.config import VEHICLE, Config
from canopy_spray.messages import reading
from canopy_spray.messages.camera import MIN_FRAME_WIDTH_PX, CameraListener
from canopy_spray.messages.camera_topics import IMAGE_TYPES, frame_inputs
from canopy_spray.messages.control import ControlListener
from canopy_spray.messages.reading import Input
from canopy_spray.nodes.base import describe_publishers, newest
from canopy_spray.nodes.controller_watch import ControllerWatch
from canopy_spray.nodes.ros import message_class, ros_session
from canopy_spray.nodes.static_transforms import DISCOVERY_S
from canopy_spray.recordings.image_messages import decode_image
from canopy_spray.spray.flow_meters import SILENT_S
from canopy_spray.spray.interlocks import SLOWEST_FIX_S
from canopy_spray.spray.reasons import Reason
from canopy_spray.valves.settings import Ros2ControlSettings
from canopy_spray.vehicles.base import Rate
from canopy_spray.vehicles.presets import ThroughPreset, needed_rates

_PASSING_PROBLEMS = 15  # messages; a fix can come before the first reading of the IMU
_DELIVERED = 0.6  # of a set rate; the next lower setting is half of it or less


@dataclass
class _Heard:
    receipts_s: list[float] = field(default_factory=list)
    ages_s: list[float] = field(default_factory=list)
    last: Any = None


def check_topics(
    config: Config, cameras: dict[str, CameraListener], control: ControlListener, listen_s: float
) -> list[CheckResult]:
    """It publishes nothing, and works whether or not the nodes are running."""
    vehicle, rates = _through_preset(config, cameras, control), needed_rates(config.vehicle)
    heard: dict[str, _Heard] = defaultdict(_Heard)
    checks, listening = [], {}
    with ros_session() as stopping:
        node = rclpy.create_node("canopy_spray_doctor")
        for one in vehicle.inputs:
            try:
                hear = partial(_hear, one, heard[one.topic])
                node.create_subscription(message_class(one.type), one.topic, hear, newest(10))
                listening[one.topic] = one, _timeout_s(one, config)
            except InputError as error:
                checks.append(CheckResult.failure(one.topic, error))
        outputs = config.of_type(Ros2ControlSettings).values()
        watches = [ControllerWatch(node, output) for output in outputs]
        deadline_s = time.monotonic() + DISCOVERY_S + listen_s
        while time.monotonic() < deadline_s and not stopping.is_set():
            rclpy.spin_once(node, timeout_sec=0.05)
            for watch in watches:
                watch.poll(time.monotonic())
        for topic, (one, timeout_s) in listening.items():
            if heard[topic].last or one.required:
                subject = describe_publishers(node, topic)
                checks.append(_judge(subject, one, heard[topic], timeout_s, rates.get(topic)))
        checks += [
            CheckResult.failure(VEHICLE, InputError(problem))
            for problem, count in vehicle.problems.items()
            if count > _PASSING_PROBLEMS
        ]
        checks += [CheckResult(True, "inactive guard", one) for one in vehicle.inactive_guards()]
        checks += [watch.check(time.monotonic()) for watch in watches]
        for name, camera in cameras.items():
            twins = frame_inputs(camera.settings.topics.image, partial(_watch, camera))
            frames = [heard[one.topic].last for one in twins if heard[one.topic].last]
            if frames:
                checks.append(_check_picture(name, camera, frames[-1]))
                checks.append(_check_motion(name, camera))
            else:
                subject = describe_publishers(node, twins[-1].topic)
                checks.append(_judge(subject, twins[-1], _Heard(), None))
        node.destroy_node()
    return checks


def _through_preset(
    config: Config, cameras: dict[str, CameraListener], control: ControlListener
) -> ThroughPreset:
    inputs = control.inputs()
    for camera in cameras.values():
        inputs += camera.inputs()
        inputs += frame_inputs(camera.settings.topics.image, partial(_watch, camera))
    return ThroughPreset(inputs, config.vehicle)


def _timeout_s(one: Input, config: Config) -> float | None:
    """The silence after which an input is stale."""
    settings, limits = config.control, config.control.limits
    by_topic = {
        settings.switch.topic: settings.switch.timeout_s,
        settings.autopilot.topic: settings.autopilot.timeout_s,
        settings.meter.topic: SILENT_S / 3,
        **dict.fromkeys(settings.inhibit.topics, settings.inhibit.timeout_s),
        **{camera.topics.gimbal: camera.gimbal.timeout_s for camera in config.cameras.values()},
    }
    fix_is_odometry = config.vehicle and config.vehicle.preset == "gnss"
    by_type = {
        **dict.fromkeys(IMAGE_TYPES, limits.camera_timeout_s),
        reading.FIX: limits.odom_timeout_s if fix_is_odometry else SLOWEST_FIX_S,
        reading.CAMERA_INFO: None,
        "std_msgs/msg/UInt8": None,  # DJI's signal level, which stands until the next
    }
    return by_topic.get(one.topic, by_type.get(one.type, limits.odom_timeout_s))


def _watch(camera: CameraListener, frame: Any, _now_s: float) -> None:
    """Only while moving, so that a sprayer in the yard spends nothing on it."""
    viewpoint = camera.viewpoint(frame)
    if isinstance(viewpoint, Viewpoint) and camera.perception.rangefinder.is_due(viewpoint):
        camera.perception.rangefinder.add(decode_image(frame, MIN_FRAME_WIDTH_PX), None, viewpoint)


def _check_motion(name: str, camera: CameraListener) -> CheckResult:
    ranging, subject = camera.perception.rangefinder, f"{name} mount"
    if ranging.problem:
        return CheckResult(False, subject, ranging.problem, CALIBRATE)
    if ranging.alignment.is_known:
        return CheckResult(True, subject, "the picture moves as the config says")
    return CheckResult(True, subject, "not checked; that needs --recording, or driving meanwhile")


def _hear(one: Input, heard: _Heard, message: Any) -> None:
    now_s = time.time()
    with suppress(InputError):  # a refused frame or IMU is named by a check of its own
        one.hear(message, now_s)
    if heard.last is None or not hasattr(message, "header") or message.header != heard.last.header:
        heard.receipts_s.append(now_s)
        if hasattr(message, "header"):
            heard.ages_s.append(now_s - reading.stamp_s(message))
    heard.last = message


def _judge(
    subject: str, one: Input, heard: _Heard, timeout_s: float | None, rate: Rate | None = None
) -> CheckResult:
    if not heard.receipts_s:
        fix = f"start its driver with a {one.type} on this computer, or set {one.parameter}"
        return CheckResult(False, subject, "nothing arrives", fix)
    if timeout_s is None:
        return CheckResult(True, subject, "arrives")
    span_s = heard.receipts_s[-1] - heard.receipts_s[0]
    rate_hz = (len(heard.receipts_s) - 1) / span_s if span_s else 0.0
    age_s = median(heard.ages_s or [0.0])
    detail = f"{rate_hz:.1f} Hz, {1000 * age_s:.0f} ms old"
    if not -0.1 < age_s < timeout_s:
        return CheckResult(
            False, subject, detail, "stamp it with this computer's clock, or sync both"
        )
    least_hz = 1.2 / (timeout_s - max(age_s, 0))
    fix = f"raise its rate to {least_hz:.1f} Hz or more"
    if rate:
        fix = f"raise {rate.setting} to {math.ceil(max(rate.hz, least_hz))} Hz or more"
        least_hz = max(least_hz, _DELIVERED * rate.hz)
    if one.type == reading.IMAGE:
        fix += "; a driver of raw frames needs the large-image profile (docs/setup.md)"
    return CheckResult(rate_hz >= least_hz, subject, detail, fix)


def _check_picture(name: str, camera: CameraListener, frame: Any) -> CheckResult:
    """Not the viewpoint: a drone on the ground is below the canopy plane."""
    try:
        bgr = decode_image(frame, MIN_FRAME_WIDTH_PX)
        camera.check_calibration(bgr)
    except InputError as error:
        return CheckResult.failure(f"{name} picture", error)
    except DoubtError as error:
        fix = str(error) or Reason.camera_uncalibrated.value
        return CheckResult(False, f"{name} calibration", "not usable", fix)
    doubt = camera.perception.segmenter.segment(bgr).doubt
    # In the yard, a scene unlike the orchard is no fault.
    is_fine = doubt in ("", "unfamiliar")
    detail = "usable, and it fits the calibration" if is_fine else doubt
    fix = "" if is_fine else Reason.of_doubt(Doubt[doubt]).value
    if doubt == "fouled":  # one frame cannot tell that from a plain wall or floor
        fix += " If it is clean, point the camera at leaves or grass and check again."
    return CheckResult(is_fine, f"{name} picture", detail, fix)
