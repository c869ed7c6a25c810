"""The as-applied log of a live controller: written off the control thread."""

import json
import math
import os
import threading
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from canopy_spray.base.arrays import Array
from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import plain_values
from canopy_spray.joblog import flow_log
from canopy_spray.joblog.checkpoint import CHECKPOINT_EVERY_TICKS, save_checkpoint
from canopy_spray.joblog.meter_log import append_rows, meter_rows
from canopy_spray.joblog.unlogged import Unlogged, read_unlogged, write_unlogged
from canopy_spray.spray.controller import Command, Controller
from canopy_spray.spray.reasons import Reason

_SYNC_EVERY_S = 0.4
_BACKLOG_TICKS = 3000
_PARKED_WITHIN_M = 0.3


def job_folder(root: Path, job: int) -> Path:
    return root if job == 1 else root / f"job-{job:03d}"


def last_job(root: Path) -> int:
    numbers = [folder.name[4:] for folder in root.glob("job-*") if (folder / "log.json").exists()]
    return max([1, *(int(number) for number in numbers if number.isdecimal())])


def claim(root: Path) -> int:
    """Keep other controllers out of this log until the descriptor, or this process, is closed."""
    import fcntl

    root.mkdir(parents=True, exist_ok=True)
    descriptor = os.open(root, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError as error:
        os.close(descriptor)
        raise InputError(f"another controller is logging to {root}; stop it first") from error
    return descriptor


class _Tick(NamedTuple):
    number: int  # one that is missing from the sequence was dropped
    job: int
    stamp_s: float
    used_l: float  # since this controller started
    tank_l: float
    rows: str
    meter_rows: str


class LiveLog:
    """`add` never waits for the disk. `problem` says when ticks are not reaching it."""

    def __init__(
        self,
        root: Path,
        controller: Controller,
        simulated: bool,
        cameras: Mapping[str, object] | None = None,
    ) -> None:
        self._root, self._controller, self._simulated = root, controller, simulated
        self._cameras = cameras or {}
        self._format = flow_log.RowFormat(controller.settings.nozzles.names)
        self._backlog: deque[_Tick] = deque(maxlen=_BACKLOG_TICKS)
        self._last: Command | None = None
        self._parked: Command | None = None  # the first tick of this stop
        self._queued: Command | None = None
        self._count, self._used_l = 0, 0.0
        self._last_flow: Command | None = None
        self._checkpoint: tuple[_Tick, dict[str, Array], float] | None = None
        # The rest is the writer's.
        self._written: _Tick | None = None
        self._unlogged: dict[int, list[Unlogged]] = {}  # by job
        self._whole_job = 0  # whose file is known to end with a whole line
        self._error = ""
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, daemon=True)
        self._writer.start()

    @property
    def problem(self) -> str:
        stalled = len(self._backlog) > _BACKLOG_TICKS // 10
        return self._error or ("the log's disk does not keep up" if stalled else "")

    def add(self, command: Command) -> None:
        """Ticks of a clock that stands still are left out, unless they end the flow."""
        last = self._last
        step_s = command.stamp_s - (last.stamp_s if last else 0.0)
        if not step_s and command.reasons[0] != Reason.shutdown:
            return
        follows_on = 0 < step_s < flow_log.GAP_S
        if last and last.flow_l_min.any():
            self._last_flow = last
            self._used_l += float(last.flow_l_min.sum()) / 60 * (step_s if follows_on else 0)
        self._last, queued = command, self._queued
        if self._parked and queued and follows_on and self._is_still(command, self._parked):
            since_s = command.stamp_s - self._parked.stamp_s, command.stamp_s - queued.stamp_s
            if since_s[0] > flow_log.PARKED_EVERY_S > since_s[1]:
                return
        else:
            self._parked = command
            if last and last is not queued:  # so that the log shows the sprayer parked to the end
                self._queue(last)
        self._queue(command)

    def close(self) -> None:
        if self._last and self._last is not self._queued:
            self._queue(self._last)
        self._take_checkpoint()
        self._closing.set()
        self._writer.join(timeout=3)

    def _is_still(self, command: Command, before: Command) -> bool:
        """Whether it is held and parked, with nothing new to say."""
        same = (command.reasons, command.job) == (before.reasons, before.job)
        if (
            not (all(command.reasons) and same)
            or command.metered
            or abs(command.tank_l - before.tank_l) > 0
        ):
            return False
        if not (command.spot and before.spot):
            return command.spot is before.spot
        is_slow = abs(command.spot.speed_m_s).max() < self._controller.settings.limits.min_speed_m_s
        return bool(
            is_slow and abs(command.spot.odom_m - before.spot.odom_m).max() < _PARKED_WITHIN_M
        )

    def _queue(self, command: Command) -> None:
        self._count, self._queued = self._count + 1, command
        rows = self._format.rows(command, self._controller.inputs.georeference.frame)
        self._newest = _Tick(
            self._count,
            command.job,
            command.stamp_s,
            self._used_l,
            command.tank_l,
            rows,
            meter_rows(command),
        )
        self._backlog.append(self._newest)
        if self._count % CHECKPOINT_EVERY_TICKS == 0:
            self._take_checkpoint()

    def _take_checkpoint(self) -> None:
        job, flow = self._controller.job, self._last_flow
        if flow and flow.job == self._newest.job == job.number:
            self._checkpoint = self._newest, job.checkpoint(), flow.stamp_s

    def _keep_writing(self) -> None:
        while not self._closing.wait(_SYNC_EVERY_S):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        while self._backlog:
            ticks, checkpoint = [self._backlog.popleft()], self._checkpoint
            while self._backlog and not (checkpoint and ticks[-1] is checkpoint[0]):
                if self._backlog[0][:2] != (ticks[-1].number + 1, ticks[-1].job):
                    break
                ticks.append(self._backlog.popleft())
            # The count starts at nothing, if the disk was full from the first.
            self._written = self._written or ticks[0]._replace(number=0, used_l=0.0)
            try:
                self._append(ticks)
            except OSError as error:
                self._whole_job = 0
                self._error = f"the log is not being written: {error.strerror}"
                # Kept for when there is room again, as far as the backlog holds them.
                room = _BACKLOG_TICKS - 100 - len(self._backlog)
                self._backlog.extendleft(ticks[::-1][: max(room, 0)])
                self._count_unlogged(self._written, self._newest, is_lost=False)
                return
            if self._error or ticks[0].number != self._written.number + 1:
                is_lost = ticks[0].number != self._written.number + 1
                self._count_unlogged(self._written, ticks[0] if is_lost else None, is_lost)
            self._written, self._error = ticks[-1], ""
            self._save_checkpoint()
        self._save_checkpoint()

    def _count_unlogged(self, written: _Tick, until: _Tick | None, is_lost: bool) -> None:
        """Ticks that wait in memory count too, since the power may go before they are saved."""
        folder = job_folder(self._root, written.job)
        spells = list(self._unlogged.setdefault(written.job, read_unlogged(folder)))
        if until:
            tank_l = None if math.isnan(until.tank_l) else until.tank_l
            litres = until.used_l - written.used_l
            spells.append(Unlogged(written.stamp_s, until.stamp_s, litres, tank_l))
        if is_lost:
            self._unlogged[written.job] = spells
        with suppress(OSError):  # `problem` already says that the disk fails
            write_unlogged(folder, spells)

    def _save_checkpoint(self) -> None:
        if (checkpoint := self._checkpoint) and checkpoint[0] is self._written:
            self._checkpoint = None
            with suppress(OSError):  # resuming is then slower, and no less right
                save_checkpoint(job_folder(self._root, checkpoint[0].job), *checkpoint[1:])

    def _append(self, ticks: list[_Tick]) -> None:
        job, rows = ticks[0].job, "".join(tick.rows for tick in ticks).encode()
        folder = job_folder(self._root, job)
        if job != self._whole_job:
            self._describe(folder, ticks[0].stamp_s)
        with (folder / "flow.csv").open("a+b", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            if job != self._whole_job:  # cut off a line that a power cut tore
                start = file.seek(max(size - 2**20, 0))
                size = file.truncate(start + file.read().rfind(b"\n") + 1)
                self._whole_job = job
            rest = memoryview(rows if size else flow_log.HEADER.encode() + rows)
            try:
                while rest:
                    rest = rest[file.write(rest) :]
                os.fsync(file.fileno())
            except OSError:
                file.truncate(size)
                raise
        with suppress(OSError):  # the record then says how much was not measured
            append_rows(folder, "".join(tick.meter_rows for tick in ticks))

    def _describe(self, folder: Path, stamp_s: float) -> None:
        settings = self._controller.settings
        folder.mkdir(parents=True, exist_ok=True)
        if not (folder / "unlogged.json").exists():
            write_unlogged(folder, [])
        if not (folder / "flow.csv").exists():
            flow_log.describe(folder, settings, self._simulated, "live", (), self._cameras)
            return
        with suppress(InputError):  # a job may be resumed with another model, mount or limit
            description = flow_log.read_description(folder)
            now = json.loads(
                json.dumps({"parameters": plain_values(settings), "cameras": self._cameras})
            )
            changes = description.setdefault("changes", [])
            if any([description, *changes][-1].get(key) != now[key] for key in now):
                changes.append({"from_s": stamp_s, **now})
                flow_log.write_description(folder, description)
