"""A replay's results as a bag, on the topics that the live nodes use."""

from typing import Any

from canopy_spray.canopy.perception import Observation
from canopy_spray.recordings.bag_writer import BagWriter, message_type
from canopy_spray.replay.camera import ReplayedCamera
from canopy_spray.spray.controller import Command
from canopy_spray.spray.settings import ControlSettings
from canopy_spray.wiring.writing import SIMULATED_FRAME, Messages


class BagOutput:
    def __init__(self, bag: BagWriter, control: ControlSettings) -> None:
        self._bag, self._control = bag, control
        self._messages = Messages(lambda name, /, **fields: message_type(name)(**fields))

    def frame(
        self, camera: ReplayedCamera, frame: Any, seen: Observation, received_ns: int
    ) -> None:
        """Masks are at the segmenter's working size: a bag of full-size ones is huge."""
        messages, prefix = self._messages, "/" + camera.wiring.settings.topics.output.lstrip("/")
        stamp = messages.time(frame.header.stamp.sec * 10**9 + frame.header.stamp.nanosec)
        if seen.sight:
            mask = seen.sight.mask(*seen.sight.belief.shape[::-1])
            image = messages.image(messages.header(stamp, frame.header.frame_id), mask)
            self._bag.write(f"{prefix}/mask", received_ns, image)
        cells = messages.cloud(messages.header(stamp, camera.wiring.odom_frame), seen.cells)
        self._bag.write(f"{prefix}/cells", received_ns, cells)

    def command(self, command: Command) -> None:
        stamp_ns = round(command.stamp_s * 1000) * 10**6
        header = self._messages.header(self._messages.time(stamp_ns), SIMULATED_FRAME)
        names, prefix = self._control.nozzles.names, self._control.topics.output.lstrip("/")
        flow = self._messages.flow(header, names, command.flow_l_min, command.duty)
        self._bag.write(f"/{prefix}/flow", stamp_ns, flow)
