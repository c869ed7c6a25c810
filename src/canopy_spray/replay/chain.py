"""A recording's messages through the live nodes' own objects, in order of receipt."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from canopy_spray.base.errors import InputError
from canopy_spray.canopy.perception import Observation
from canopy_spray.config import Config
from canopy_spray.messages import reading
from canopy_spray.messages.control import ControlListener
from canopy_spray.messages.reading import Input
from canopy_spray.recordings.base import Recording
from canopy_spray.recordings.topics import Feed
from canopy_spray.replay.camera import ReplayedCamera
from canopy_spray.spray.controller import Command
from canopy_spray.spray.settings import TICK_S
from canopy_spray.vehicles.presets import ThroughPreset

_TICK_NS = round(TICK_S * 1e9)
_LONGEST_SILENCE_NS = 10 * 10**9  # beyond it the recorder's clock has jumped, or it was paused
_FRAMES_IN_FLIGHT = 16


class Chain:
    """The cameras run a few frames ahead of the controller, which sees each result only at the
    time that its frame was received. So the output does not depend on how threads are scheduled.
    """

    def __init__(self, recording: Recording, config: Config, out: Path) -> None:
        self.controller = config.controller()
        self.control = ControlListener(self.controller)
        self.cameras = [ReplayedCamera(name, one, out) for name, one in config.cameras.items()]
        self.on_frame: Callable[[ReplayedCamera, Any, Observation, int], None] | None = None
        self._due: deque[tuple[int, Callable[[], object], bool]] = deque()
        self._frames_due = 0
        self.vehicle = ThroughPreset(self._inputs(), config.vehicle)
        self._feed = Feed(recording, self.vehicle.inputs)
        _check_cameras(config)
        self.controller.arming.arm()

    def _inputs(self) -> list[Input]:
        inputs = []
        for camera in self.cameras:
            image = camera.listener.settings.topics.image
            inputs.append(Input(image, reading.IMAGE, partial(self._frame, camera), "topics.image"))
        inputs += [
            replace(one, handle=partial(self._later, one.handle)) for one in self.control.inputs()
        ]
        return inputs + [one for camera in self.cameras for one in camera.listener.inputs()]

    def commands(self) -> Iterator[Command]:
        """A command on each multiple of the tick, from the messages received by then."""
        tick_ns = None
        try:
            for received_ns, deliver in self._deliveries():
                if tick_ns is None or received_ns - tick_ns > _LONGEST_SILENCE_NS:
                    if tick_ns is not None:
                        for at_ns in range(tick_ns, tick_ns + _LONGEST_SILENCE_NS // 5, _TICK_NS):
                            yield self.controller.tick(at_ns / 1e9)
                    tick_ns = -(-received_ns // _TICK_NS) * _TICK_NS
                while tick_ns < received_ns:
                    yield self.controller.tick(tick_ns / 1e9)
                    tick_ns += _TICK_NS
                deliver()
        finally:
            for camera in self.cameras:
                camera.close()

    def _deliveries(self) -> Iterator[tuple[int, Callable[[], object]]]:
        for _ in self._feed:
            while self._frames_due > _FRAMES_IN_FLIGHT or len(self._due) > 2000:
                yield self._next_due()
        while self._due:
            yield self._next_due()

    def _next_due(self) -> tuple[int, Callable[[], object]]:
        received_ns, deliver, is_frame = self._due.popleft()
        self._frames_due -= is_frame
        return received_ns, deliver

    def _later(self, handle: Callable[[Any, float], object], message: Any, now_s: float) -> None:
        self._due.append((self._feed.now_ns, partial(handle, message, now_s), False))

    def _frame(self, camera: ReplayedCamera, frame: Any, _: float) -> None:
        deliver = partial(self._cells, camera, frame, camera.submit(frame), self._feed.now_ns)
        self._due.append((self._feed.now_ns, deliver, True))
        self._frames_due += 1

    def _cells(
        self, camera: ReplayedCamera, frame: Any, see: Callable[[], Observation], received_ns: int
    ) -> None:
        seen, inputs = see(), self.controller.inputs
        camera.problem = seen.detail or camera.problem
        if (topic := camera.listener.settings.topics.cells) in inputs.cameras:
            inputs.add_cells(topic, reading.stamp_s(frame), seen.cells, received_ns / 1e9)
        if self.on_frame:
            self.on_frame(camera, frame, seen, received_ns)


def _check_cameras(config: Config) -> None:
    own_cells = {camera.topics.cells for camera in config.cameras.values()}
    if config.control.dose.model != "constant" and set(config.control.topics.cells) - own_cells:
        raise InputError(
            f"{config.source} has no camera for the controller's topics.cells; "
            "add an /**/aerial_canopy or /**/side_canopy section"
        )
