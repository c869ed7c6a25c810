"""A DJI video or photo folder as the topics that a drone's ROS driver would have published."""

import heapq
import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import shrink
from canopy_spray.geometry import rotations
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.messages import reading
from canopy_spray.recordings.bags.messages import (
    MESSAGES,
    camera_info,
    fix,
    header,
    message_type,
    odometry,
)
from canopy_spray.recordings.base import Received, Recording, Topic
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.dji.reader import read_flight

ODOM_RATE_HZ = 20
MAX_FRAME_RATE_HZ = 10
MAX_FRAME_WIDTH_PX = 1920
MAX_SPAN_S = 4 * 3600
# Between frames further apart than this the path is unknown, so odometry stops.
_MAX_PHOTO_GAP_S, _MAX_VIDEO_GAP_S = 15.0, 0.5
_POSE_TOPICS = {"/odom": reading.ODOMETRY, "/fix": reading.FIX, "/gimbal": reading.VECTOR}
_FRAME_TOPICS = {"/camera/camera_info": reading.CAMERA_INFO, "/camera/image_raw": reading.IMAGE}


class DjiRecording(Recording):
    """`odom` is east, north and up from below the first frame, at the take-off point's level.

    The vehicle is level and faces the way of the camera. `/gimbal` has the camera body's ROS
    roll, pitch and yaw in `odom`.
    """

    def __init__(self, path: Path, options: FlightOptions | None = None) -> None:
        self._flight = flight = read_flight(path, options or FlightOptions())
        time_s = flight.track.time_s
        if time_s[-1] - time_s[0] > MAX_SPAN_S:
            raise InputError(f"{path} spans over {MAX_SPAN_S // 3600} hours; give a single flight")
        self.notes = flight.notes
        self.notes += [flight.clock_note, "The ground was taken as level with the take-off point."]
        self._origin_ns = round(float(time_s[0]) * 1e6) * 1000
        self._lay_out_poses()
        every_nth = np.floor((time_s - time_s[0] + 1e-4) * MAX_FRAME_RATE_HZ)
        self._samples: list[int] = np.unique(every_nth, return_index=True)[1].tolist()
        camera = flight.camera
        divisor = math.ceil(camera.width / MAX_FRAME_WIDTH_PX)
        divisor = 2 ** math.ceil(math.log2(divisor))
        self._camera = camera.resized(camera.width // divisor, camera.height // divisor)
        self.topics = {
            name: Topic(name, kind, count)
            for kinds, count in (
                (_POSE_TOPICS, len(self._poses.time_s)),
                (_FRAME_TOPICS, len(self._samples)),
            )
            for name, kind in kinds.items()
        }
        self.start_ns = self._origin_ns
        self.end_ns = self._stamp_ns(max(time_s[-1], self._poses.time_s[-1]))

    def messages(self, topic_names: Iterable[str]) -> Iterator[Received]:
        wanted = set(topic_names)
        streams: dict[str, Callable[[], Iterator[Received]]] = {
            "/odom": partial(self._pose_messages, "/odom", self._odometry),
            "/fix": partial(self._pose_messages, "/fix", self._fix),
            "/gimbal": partial(self._pose_messages, "/gimbal", self._gimbal),
            "/camera/camera_info": self._camera_infos,
            "/camera/image_raw": self._images,
        }
        chosen = [stream() for name, stream in streams.items() if name in wanted]
        return heapq.merge(*chosen, key=lambda received: received.received_ns)

    def _lay_out_poses(self) -> None:
        track = self._flight.track
        max_gap_s = _MAX_VIDEO_GAP_S if self._flight.is_video else _MAX_PHOTO_GAP_S
        runs = np.split(track.time_s, np.flatnonzero(np.diff(track.time_s) > max_gap_s) + 1)
        counts = [int((run[-1] - run[0] + 1e-4) * ODOM_RATE_HZ) + 1 for run in runs]
        ticks_s = [
            run[0] + np.arange(n) / ODOM_RATE_HZ for run, n in zip(runs, counts, strict=True)
        ]
        self._poses = poses = track.at(np.concatenate(ticks_s))
        local = LocalFrame(track.latitude_deg[0], track.longitude_deg[0])
        self._rpy_rad = poses.rpy_rad
        # Looking straight down, some drones write a half turn of roll and reverse the heading.
        yaw_rad = np.unwrap(self._rpy_rad[:, 2] + np.pi * (abs(poses.roll_deg) > 90))
        flown_m = local.to_metres(poses.latitude_deg, poses.longitude_deg)
        self._states = np.column_stack([flown_m.real, flown_m.imag, poses.height_m, yaw_rad])
        self._rates = np.concatenate(
            [
                np.gradient(run, axis=0) * ODOM_RATE_HZ if len(run) > 1 else 0 * run
                for run in np.split(self._states, np.cumsum(counts)[:-1])
            ]
        )

    def _stamp_ns(self, time_s: float) -> int:
        elapsed_s = float(time_s - self._flight.track.time_s[0])
        return self._origin_ns + round(elapsed_s * 1e5) * 10_000

    def _pose_messages(self, topic: str, build: Callable[[int, int], Any]) -> Iterator[Received]:
        for tick, time_s in enumerate(self._poses.time_s):
            stamp_ns = self._stamp_ns(time_s)
            yield Received(topic, stamp_ns, build(stamp_ns, tick))

    def _odometry(self, stamp_ns: int, tick: int) -> Any:
        state, rate = self._states[tick], self._rates[tick]
        body, turn_rad_s = rotations.from_vector([0, 0, state[3]]), np.array([0, 0, rate[3]])
        return odometry(stamp_ns, state[:3], body, rate[:3] @ body, turn_rad_s)

    def _fix(self, stamp_ns: int, tick: int) -> Any:
        poses = self._poses
        return fix(stamp_ns, poses.latitude_deg[tick], poses.longitude_deg[tick])

    def _gimbal(self, stamp_ns: int, tick: int) -> Any:
        roll, pitch, yaw = self._rpy_rad[tick].tolist()
        angles = MESSAGES.geometry("Vector3", (roll, pitch, rotations.wrap_rad(yaw)))
        return message_type(reading.VECTOR)(header(stamp_ns, "odom"), angles)

    def _camera_infos(self) -> Iterator[Received]:
        for sample in self._samples:
            stamp_ns = self._stamp_ns(self._flight.track.time_s[sample])
            info = camera_info(stamp_ns, self._camera)
            yield Received("/camera/camera_info", stamp_ns, info)

    def _images(self) -> Iterator[Received]:
        width, height = self._camera.width, self._camera.height
        for sample, load in self._flight.frames(self._samples):
            try:
                pixels = shrink(load(width), width, height)
            except InputError as error:
                self.notes.append(f"Left out: {error}.")
                continue
            stamp_ns = self._stamp_ns(self._flight.track.time_s[sample])
            image = MESSAGES.image(header(stamp_ns, "camera"), pixels)
            yield Received("/camera/image_raw", stamp_ns, image)
