"""A recording's messages through the live nodes' own objects, in order of receipt."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from canopy_spray.canopy.perception import Observation
from canopy_spray.canopy.pose import Pose
from canopy_spray.config import Config
from canopy_spray.errors import InputError
from canopy_spray.recordings.recording import Recording
from canopy_spray.replay.camera import ReplayedCamera
from canopy_spray.replay.topics import find_topic
from canopy_spray.spray.controller import Command
from canopy_spray.spray.georeference import Fix
from canopy_spray.spray.settings import TICK_S
from canopy_spray.vehicles.presets import PRESETS
from canopy_spray.wiring import reading
from canopy_spray.wiring.control import ControlWiring
from canopy_spray.wiring.reading import Input

_TICK_NS = round(TICK_S * 1e9)
_LONGEST_SILENCE_NS = 10 * 10**9  # beyond it the recorder's clock has jumped, or it was paused
_FRAMES_IN_FLIGHT = 16


class Chain:
    """The cameras run a few frames ahead of the controller, which sees each result only at the
    time that its frame was received. So the output does not depend on how threads are scheduled.
    """

    def __init__(self, recording: Recording, config: Config, out: Path) -> None:
        self._recording = recording
        self.controller = config.controller()
        self.control = ControlWiring(self.controller)
        self.cameras = [ReplayedCamera(name, one, out) for name, one in config.cameras.items()]
        self.on_frame: Callable[[ReplayedCamera, Any, Observation, int], None] | None = None
        self._handlers: dict[str, list[Callable[[Any, float], object]]] = defaultdict(list)
        self._due: deque[tuple[int, Callable[[], object], bool]] = deque()
        self._now_ns = self._frames_due = 0
        self._connect(config)
        self.controller.arming.arm()

    def _connect(self, config: Config) -> None:
        made_here = set()
        if vehicle := config.vehicle:
            made_here = {vehicle.topics.odom, vehicle.topics.fix}
        inputs = []
        for camera in self.cameras:
            image = camera.wiring.settings.topics.image
            inputs.append(Input(image, reading.IMAGE, partial(self._frame, camera), "topics.image"))
        if vehicle:
            inputs += PRESETS[vehicle.preset](vehicle, self._pose, self._fix).inputs()
        for one in self.control.inputs():
            later = partial(self._later, one.handle)
            inputs.append(Input(one.topic, one.type, later, one.parameter, one.required))
        inputs += [one for camera in self.cameras for one in camera.wiring.inputs()]
        for one in inputs:
            if one.topic not in made_here and (topic := find_topic(self._recording, one)):
                self._handlers[topic].append(one.handle)
        own_cells = {camera.wiring.settings.topics.cells for camera in self.cameras}
        if config.control.dose.model != "constant" and set(config.control.topics.cells) - own_cells:
            raise InputError(
                f"{config.source} has no camera for the controller's topics.cells; "
                "add an /**/aerial_canopy or /**/side_canopy section"
            )

    def commands(self, progress: Callable[[int], object]) -> Iterator[Command]:
        """A command on each multiple of the tick, from the messages received by then."""
        tick_ns = None
        try:
            for received_ns, deliver in self._deliveries():
                if tick_ns is None or received_ns - tick_ns > _LONGEST_SILENCE_NS:
                    if tick_ns is not None:
                        yield from self._ticks(tick_ns, tick_ns + _LONGEST_SILENCE_NS // 5)
                    tick_ns = -(-received_ns // _TICK_NS) * _TICK_NS
                while tick_ns < received_ns:
                    yield self.controller.tick(tick_ns / 1e9)
                    tick_ns += _TICK_NS
                    progress(tick_ns)
                deliver()
        finally:
            for camera in self.cameras:
                camera.close()

    def _ticks(self, start_ns: int, end_ns: int) -> Iterator[Command]:
        return (self.controller.tick(at_ns / 1e9) for at_ns in range(start_ns, end_ns, _TICK_NS))

    def _deliveries(self) -> Iterator[tuple[int, Callable[[], object]]]:
        for topic, self._now_ns, message in self._recording.messages(self._handlers):  # noqa: B020
            for handle in self._handlers[topic]:
                handle(message, self._now_ns / 1e9)
            while self._frames_due > _FRAMES_IN_FLIGHT or len(self._due) > 2000:
                yield self._next_due()
        while self._due:
            yield self._next_due()

    def _next_due(self) -> tuple[int, Callable[[], object]]:
        received_ns, deliver, is_frame = self._due.popleft()
        self._frames_due -= is_frame
        return received_ns, deliver

    def _later(self, handle: Callable[[Any, float], object], message: Any, now_s: float) -> None:
        self._due.append((self._now_ns, partial(handle, message, now_s), False))

    def _pose(self, pose: Pose, now_s: float) -> None:
        for camera in self.cameras:
            camera.wiring.perception.poses.add(pose)
        self._later(self.controller.inputs.add_pose, pose, now_s)

    def _fix(self, fix: Fix, now_s: float) -> None:
        self._later(self.controller.inputs.add_fix, fix, now_s)

    def _frame(self, camera: ReplayedCamera, frame: Any, _: float) -> None:
        deliver = partial(self._cells, camera, frame, camera.submit(frame), self._now_ns)
        self._due.append((self._now_ns, deliver, True))
        self._frames_due += 1

    def _cells(
        self, camera: ReplayedCamera, frame: Any, see: Callable[[], Observation], received_ns: int
    ) -> None:
        seen, inputs = see(), self.controller.inputs
        camera.problem = seen.detail or camera.problem
        if (topic := camera.wiring.settings.topics.cells) in inputs.cameras:
            inputs.add_cells(topic, reading.stamp_s(frame), seen.cells, received_ns / 1e9)
        if self.on_frame:
            self.on_frame(camera, frame, seen, received_ns)
