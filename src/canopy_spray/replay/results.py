"""Run a replay and write its folder."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused
from canopy_spray.base.tables import write_table
from canopy_spray.base.workers import Progress, no_progress
from canopy_spray.config import Config
from canopy_spray.joblog import flow_log
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.base import Recording
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.recording import open_recording
from canopy_spray.records.report import write_report
from canopy_spray.replay.bag_output import BagOutput
from canopy_spray.replay.chain import Chain
from canopy_spray.spray.preflight import check_look_ahead

_CROWN_COLUMNS = {
    "x": "x_m",
    "y": "y_m",
    "z": "z_m",
    "area": "area_m2",
    "width": "width_m",
    "height": "height_m",
    "volume": "volume_m3",
    "density": "density",
}


def replay_recording(
    recording: Path | str,
    config: Config,
    out: Path | str,
    *,
    flight: FlightOptions | None = None,
    bag_out: Path | None = None,
    progress: Progress = no_progress,
) -> dict[str, Any]:
    """Write flow.csv, crowns.csv, summary.json and report.html into `out`; gives the summary."""
    check_unused(out := Path(out))
    with open_recording(recording, flight) as opened:
        chain = Chain(opened, config, out)
        _write_flow(chain, opened, out, bag_out, progress)
    flow_log.describe(out, config.control, True, Path(recording).name, opened.notes + _notes(chain))
    _write_crowns(out / "crowns.csv", chain)
    summary = write_report(LoggedJob(out), out)
    for camera in chain.cameras:
        if camera.problem and not camera.trusted_frames:
            raise InputError(f"{camera.name} could use none of its frames: {camera.problem}")
    return summary


def _write_flow(
    chain: Chain, recording: Recording, out: Path, bag_out: Path | None, progress: Progress
) -> None:
    control, start_s = chain.controller.settings, recording.start_ns // 10**9
    rows = flow_log.RowFormat(control.nozzles.names)
    with ExitStack() as stack:
        bag = BagOutput(stack.enter_context(BagWriter(bag_out)), control) if bag_out else None
        chain.on_frame = bag.frame if bag else None
        out.mkdir(parents=True, exist_ok=True)
        # The chain has threads of its own, and one-threaded sums come out the same everywhere.
        stack.enter_context(threadpool_limits(1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        log = stack.enter_context((out / "flow.csv").open("w", encoding="utf-8", newline=""))
        log.write(flow_log.HEADER)
        for command in chain.commands():
            progress(int(command.stamp_s) - start_s, recording.end_ns // 10**9 - start_s)
            log.write(rows.rows(command, chain.controller.inputs.georeference.frame))
            if bag:
                bag.command(command)


def _notes(chain: Chain) -> list[str]:
    notes = []
    for camera in chain.cameras:
        if camera.problem:
            notes.append(f"{camera.name} left out some frames: {camera.problem}")
        if calibration := camera.listener.perception.calibration:
            check = check_look_ahead(
                camera.listener.settings, calibration, chain.controller.settings
            )
            notes += [] if check.ok else [f"{camera.name} {check}"]
    if inactive := chain.control.inactive_guards():
        notes.append(f"Inactive guards: {', '.join(inactive)}")
    return notes


def _write_crowns(path: Path, chain: Chain) -> None:
    """Those that were seen whole."""
    rows = (
        [camera.name, number, *map(_size, crown[[*_CROWN_COLUMNS]].tolist()), crown["hedgerow"]]
        for camera in chain.cameras
        for number, crown in sorted(camera.crowns.items())
        if crown["whole"]
    )
    write_table(path, ["camera", "id", *_CROWN_COLUMNS.values(), "hedgerow"], rows)


def _size(value: float) -> str:
    return "" if math.isnan(value) else f"{value:.2f}"
