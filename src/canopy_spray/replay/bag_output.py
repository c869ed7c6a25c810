"""A replay's results as a bag, on the topics that the live nodes use."""

from typing import Any

from canopy_spray.canopy.perception import Observation
from canopy_spray.messages.writing import SIMULATED_FRAME
from canopy_spray.recordings.bags.messages import MESSAGES, header
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.replay.camera import ReplayedCamera
from canopy_spray.spray.controller import Command
from canopy_spray.spray.settings import ControlSettings


class BagOutput:
    def __init__(self, bag: BagWriter, control: ControlSettings) -> None:
        self._bag, self._control = bag, control

    def frame(
        self, camera: ReplayedCamera, frame: Any, seen: Observation, received_ns: int
    ) -> None:
        """Masks are at the segmenter's working size: a bag of full-size ones is huge."""
        prefix = "/" + camera.listener.settings.topics.output.lstrip("/")
        stamp = MESSAGES.time(frame.header.stamp.sec * 10**9 + frame.header.stamp.nanosec)
        if seen.segmentation:
            mask = seen.segmentation.mask(*seen.segmentation.probability.shape[::-1])
            image = MESSAGES.image(MESSAGES.header(stamp, frame.header.frame_id), mask)
            self._bag.write(f"{prefix}/mask", received_ns, image)
        cells = MESSAGES.cloud(MESSAGES.header(stamp, camera.listener.odom_frame), seen.cells)
        self._bag.write(f"{prefix}/cells", received_ns, cells)

    def command(self, command: Command) -> None:
        stamp_ns = round(command.stamp_s * 1000) * 10**6
        names, prefix = self._control.nozzles.names, self._control.topics.output.lstrip("/")
        flow = MESSAGES.flow(
            header(stamp_ns, SIMULATED_FRAME), names, command.flow_l_min, command.duty
        )
        self._bag.write(f"/{prefix}/flow", stamp_ns, flow)
