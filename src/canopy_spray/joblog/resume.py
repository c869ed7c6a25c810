"""Carry on with the last job of a live log, after a restart."""

import json
from pathlib import Path

import numpy as np

from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import plain_values
from canopy_spray.joblog import flow_log
from canopy_spray.joblog.live_log import job_folder, last_job
from canopy_spray.spray.controller import Controller
from canopy_spray.spray.metering import is_treated


def resume(root: Path, controller: Controller, simulated: bool) -> str:
    """Carry on with the last job in `root`. Gives a line that says what was done."""
    job = controller.job
    job.number = last_job(root)
    folder = job_folder(root, job.number)
    if not (folder / "flow.csv").exists():
        return f"logging to {folder}"
    try:
        return _resume_job(root, controller, simulated)
    except InputError as error:
        job.start_next()
        return f"the last job cannot be resumed, so sprayed canopy may be dosed again: {error}"


def _resume_job(root: Path, controller: Controller, simulated: bool) -> str:
    job, folder = controller.job, job_folder(root, controller.job.number)
    description = flow_log.read_description(folder)
    logged = description["parameters"]
    present = json.loads(json.dumps(plain_values(controller.settings)))
    same_kind = description["simulated"] == simulated
    same_boom = all(logged.get(key) == present[key] for key in ("nozzles.names", "nozzles.aim"))
    for part in flow_log.read_parts(folder) if same_kind else ():
        job.tank_l = float(np.fmin(job.capacity_l, part.columns["tank_l"][-1, 0]))
        flow, wanted, full = (
            part.columns[f"{kind}_l_min"] for kind in ("flow", "wanted", "blanket")
        )
        ticks, nozzles = np.nonzero(is_treated(flow, wanted, full, controller.metering.min_l_min))
        if same_boom and len(ticks):
            keys = ("latitude_deg", "longitude_deg", "course_deg")
            where = (part.columns[key][ticks, nozzles] for key in keys)
            job.resume(part.stamp_s[ticks[-1]], nozzles, *where)
    if not controller.settings.job.tank_l:
        job.refill()
    # A record describes one dose and one boom, so a change starts a new one.
    keys_that_count = [key for key in {*logged, *present} if key.startswith(("dose.", "nozzles."))]
    if not same_kind or any(logged.get(key) != present.get(key) for key in keys_that_count):
        job.start_next()
        return f"the dose or nozzles changed, so a new job starts in {job_folder(root, job.number)}"
    return f"resuming the job in {folder}"
