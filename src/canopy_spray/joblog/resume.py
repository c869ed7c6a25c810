"""Carry on with the last job of a live log, after a restart."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import declarations, plain_values
from canopy_spray.joblog import flow_log
from canopy_spray.joblog.checkpoint import CHECKPOINT_EVERY_TICKS, load_checkpoint, save_checkpoint
from canopy_spray.joblog.live_log import job_folder, last_job
from canopy_spray.joblog.unlogged import read_unlogged
from canopy_spray.spray.controller import Controller
from canopy_spray.spray.metering import is_treated
from canopy_spray.spray.settings import TICK_S, ControlSettings

_LONGEST_ROW_BYTES = 170
_TAIL_BYTES = 2**17


def resume(root: Path, controller: Controller, simulated: bool) -> str:
    """Carry on with the last job in `root`. Gives a line that says what was done."""
    outcome, resume_coverage = begin_resuming(root, controller, simulated)
    if resume_coverage:
        resume_coverage()
    return outcome


def begin_resuming(
    root: Path, controller: Controller, simulated: bool
) -> tuple[str, Callable[[], None] | None]:
    """Take back the job's number and tank, which is quick however long the log.

    Call what comes with the line before the controller's next tick. It takes back the coverage,
    which is slow if there is no checkpoint.
    """
    job = controller.job
    job.number = last_job(root)
    folder = job_folder(root, job.number)
    if controller.settings.job.tank_l:
        present = {"simulated": simulated, "parameters": plain_values(controller.settings)}
        counts_l = _tank_counts_l(root, job.number, present)
        job.tank_l = float(np.fmin(job.capacity_l, next(counts_l, math.nan)))
    if not (folder / "flow.csv").exists():
        return f"logging to {folder}", None
    try:
        description = flow_log.read_description(folder)
        logged = description["parameters"]
        if description.get("simulated") != simulated or _differ(logged, controller.settings):
            job.start_next()
            place = job_folder(root, job.number)
            return f"the dose or nozzles changed, so a new job starts in {place}", None
        flow_log.check_header(folder)
    except InputError as error:
        job.start_next()
        return f"the last job cannot be resumed, so canopy may be dosed again: {error}", None
    return f"resuming the job in {folder}", partial(
        _resume_coverage, folder, description, controller
    )


def _differ(logged: dict[str, Any], settings: ControlSettings) -> bool:
    """A record describes one dose and one boom, so a change starts a new one."""
    present = json.loads(json.dumps(plain_values(settings)))
    # A parameter that is newer than the log had its default then.
    defaults = {one.name: one.default for one in declarations(settings) if one.default != ()}
    keys = (key for key in {*logged, *present} if key.startswith(("dose.", "nozzles.")))
    keys = (key for key in keys if key != "dose.when_unsure")  # it sets no rate
    return any(logged.get(key, defaults.get(key)) != present.get(key) for key in keys)


def _tank_counts_l(root: Path, job: int, present: dict[str, Any]) -> Iterator[float]:
    """The last count of each job, latest first. The tank outlasts jobs, and a spoilt log.json."""
    for folder in (job_folder(root, number) for number in range(job, 0, -1)):
        description = present
        with suppress(InputError):
            description = flow_log.read_description(folder)
        if description.get("simulated", present["simulated"]) != present["simulated"]:
            return
        stamp_s, tank_l = (
            _last_tick(folder, description) or _last_tick(folder, present) or (0, None)
        )
        for spell in read_unlogged(folder):
            if spell.from_s >= stamp_s - 0.001 and spell.tank_l is not None:
                tank_l = spell.tank_l
        if tank_l is not None:
            yield tank_l


def _last_tick(folder: Path, description: dict[str, Any]) -> tuple[float, float] | None:
    """Its stamp and its tank count."""
    with suppress(InputError, FileNotFoundError):
        size = (folder / "flow.csv").stat().st_size
        for start in (size - _TAIL_BYTES, size - 64 * _TAIL_BYTES):
            parts = flow_log.read_parts(folder, description, start)
            if ends := [part for part in parts if len(part.stamp_s)]:
                return ends[-1].stamp_s[-1], ends[-1].columns["tank_l"][-1, 0]
    return None


def _resume_coverage(folder: Path, description: dict[str, Any], controller: Controller) -> None:
    job, start, last_flow_s = controller.job, 0, math.nan
    if (checkpoint := load_checkpoint(folder)) and job.restore(checkpoint[0]):
        _, start, last_flow_s = checkpoint
        # Spray that was still on its way is in no checkpoint, so those ticks are read again.
        valve, names = controller.settings.valve, controller.settings.nozzles.names
        in_flight = round(max(valve.open_lag_s, valve.close_lag_s) / TICK_S) + 2
        start -= in_flight * sum(_LONGEST_ROW_BYTES + len(name.encode()) for name in names)
        if not math.isnan(last_flow_s):
            job.last_flow_s = last_flow_s
    ticks_read = 0
    for part in flow_log.read_parts(folder, description, start):
        ticks_read += len(part.stamp_s)
        flow, wanted, full = (
            part.columns[f"{kind}_l_min"] for kind in ("flow", "wanted", "blanket")
        )
        ticks, nozzles = np.nonzero(is_treated(flow, wanted, full, controller.metering.min_l_min))
        if len(ticks):
            keys = ("latitude_deg", "longitude_deg", "course_deg")
            where = (part.columns[key][ticks, nozzles] for key in keys)
            job.resume(nozzles, *where)
            job.last_flow_s = last_flow_s = part.stamp_s[ticks[-1]]
    if ticks_read > CHECKPOINT_EVERY_TICKS:
        with suppress(OSError):
            save_checkpoint(folder, job.checkpoint(), last_flow_s)
