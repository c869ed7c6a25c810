"""What a simulated sprayer's sensors publish."""

from collections.abc import Iterator
from typing import Any

import cv2

from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.geometry.rotations import to_vector
from canopy_spray.recordings.bags.messages import camera_info, fix, header, message_type, odometry
from canopy_spray.recordings.base import Received
from canopy_spray.simulation.renderer import Renderer
from canopy_spray.simulation.route import STEP_S, Route
from canopy_spray.simulation.scenario import START_S, Scenario

SITE = LocalFrame(37.8, -3.8)  # odom's origin; x is east
_ODOM_STEPS, _FIX_STEPS, _FRAME_STEPS, _INFO_STEPS = 2, 10, 10, 100
_FRAME_DELAY_STEPS = 5  # from exposure to receipt
_LINK_DELAY_NS = 2_000_000
_FIX_SIGMA_M = 0.02
_JPEG_QUALITY = 85


def sense(scenario: Scenario, renderer: Renderer, step: int) -> Iterator[Received]:
    """The messages that arrive during one step of the route."""
    stamp_ns = _stamp_ns(step)
    received_ns = stamp_ns + _LINK_DELAY_NS
    if step % _ODOM_STEPS == 0:
        yield Received("/odom", received_ns, _odometry(scenario.route, step))
    if step % _FIX_STEPS == 0:
        place_deg = SITE.to_degrees(complex(*scenario.route.position_m[step, :2]))
        yield Received("/fix", received_ns, fix(stamp_ns, *place_deg, _FIX_SIGMA_M))
    for index, mounted in enumerate(scenario.cameras):
        if step % _INFO_STEPS == 0:
            info = camera_info(stamp_ns, mounted.camera, mounted.namespace)
            yield Received(f"/{mounted.namespace}/camera_info", received_ns, info)
        # The cameras run free of each other and of the odometry.
        exposed = step - _FRAME_DELAY_STEPS
        if exposed >= 0 and exposed % _FRAME_STEPS == 1 + 4 * index:
            image = renderer.render(scenario.place(mounted, exposed)).image
            frame = message_type("sensor_msgs/msg/CompressedImage")(
                header(_stamp_ns(exposed), mounted.namespace),
                "bgr8; jpeg compressed bgr8",
                cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, _JPEG_QUALITY])[1].ravel(),
            )
            yield Received(f"/{mounted.namespace}/image_raw/compressed", received_ns, frame)


def _stamp_ns(step: int) -> int:
    return START_S * 10**9 + step * round(STEP_S * 1e9)


def _odometry(route: Route, step: int) -> Any:
    before, after = max(step - 1, 0), min(step + 1, len(route) - 1)
    span_s = (after - before) * STEP_S
    rotation = route.rotation[step]
    linear_m_s = (route.position_m[after] - route.position_m[before]) @ rotation / span_s
    angular_rad_s = to_vector(route.rotation[before].T @ route.rotation[after]) / span_s
    return odometry(_stamp_ns(step), route.position_m[step], rotation, linear_m_s, angular_rad_s)
