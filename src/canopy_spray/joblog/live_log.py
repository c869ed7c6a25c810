"""The as-applied log of a live controller: written off the control thread."""

import os
import threading
from collections import deque
from pathlib import Path

from canopy_spray.base.errors import InputError
from canopy_spray.joblog import flow_log
from canopy_spray.spray.controller import Command, Controller
from canopy_spray.spray.reasons import Reason

_SYNC_EVERY_S = 0.4
_BACKLOG_TICKS = 3000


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


class LiveLog:
    """`add` never waits for the disk. `problem` says when ticks are not reaching it."""

    def __init__(self, root: Path, controller: Controller, simulated: bool) -> None:
        self._root, self._controller, self._simulated = root, controller, simulated
        self._format = flow_log.RowFormat(controller.settings.nozzles.names)
        self._backlog: deque[tuple[int, str]] = deque(maxlen=_BACKLOG_TICKS)
        self._last_stamp_s = 0.0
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
        if command.stamp_s != self._last_stamp_s or command.reasons[0] == Reason.shutdown:
            self._last_stamp_s = command.stamp_s
            frame = self._controller.inputs.georeference.frame
            self._backlog.append((command.job, self._format.rows(command, frame)))

    def close(self) -> None:
        self._closing.set()
        self._writer.join(timeout=2)

    def _keep_writing(self) -> None:
        while not self._closing.wait(_SYNC_EVERY_S):
            self._flush()
        self._flush()

    def _flush(self) -> None:
        while self._backlog:
            job, texts = self._backlog[0][0], []
            while self._backlog and self._backlog[0][0] == job:
                texts.append(self._backlog.popleft()[1])
            try:
                self._append(job, "".join(texts).encode())
                self._error = ""
            except OSError as error:
                self._whole_job = 0
                self._error = f"the log is not being written: {error.strerror}"
                # Kept for when there is room again, as far as the backlog holds them.
                room = _BACKLOG_TICKS - 100 - len(self._backlog)
                self._backlog.extendleft((job, text) for text in texts[::-1][: max(room, 0)])
                return

    def _append(self, job: int, rows: bytes) -> None:
        folder = job_folder(self._root, job)
        path = folder / "flow.csv"
        if not path.exists():
            folder.mkdir(parents=True, exist_ok=True)
            settings = self._controller.settings
            flow_log.describe(folder, settings, self._simulated, "live")
        with path.open("a+b", buffering=0) as file:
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
