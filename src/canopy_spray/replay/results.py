"""Run a replay and write its folder."""

import math
from concurrent.futures import BrokenExecutor
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import cv2
from threadpoolctl import threadpool_limits

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused, new_folder
from canopy_spray.base.tables import write_table
from canopy_spray.base.workers import Progress, no_progress
from canopy_spray.config import Config
from canopy_spray.joblog import flow_log, meter_log
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.base import Recording
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.poses import static_transforms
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
    """Write the log, crowns.csv and the report into `out`; gives the summary."""
    check_unused(out := Path(out))
    with open_recording(recording, flight) as opened, new_folder(out) as draft:
        if bag_out and bag_out.resolve().is_relative_to(out.resolve()):
            bag_out = draft / bag_out.resolve().relative_to(out.resolve())
        config = config.with_mounts(lambda: static_transforms(opened))
        chain, cameras = Chain(opened, config, draft), flow_log.describe_cameras(config.cameras)
        try:
            top_m_s = _write_flow(chain, opened, draft, bag_out, progress)
        except BrokenExecutor as error:
            raise InputError(
                "a worker process was killed; free some memory and try again"
            ) from error
        notes = opened.notes + _notes(chain, top_m_s)
        flow_log.describe(draft, config.control, True, Path(recording).name, notes, cameras)
        _write_crowns(draft / "crowns.csv", chain)
        summary = write_report(LoggedJob(draft), draft)
    for camera in chain.cameras:
        if camera.problem and not camera.trusted_frames:
            raise InputError(f"{camera.name} could use none of its frames: {camera.problem}")
    return summary


def _write_flow(
    chain: Chain, recording: Recording, out: Path, bag_out: Path | None, progress: Progress
) -> float:
    """Gives the vehicle's top speed."""
    top_m_s = 0.0
    control, start_s = chain.controller.settings, recording.start_ns // 10**9
    rows = flow_log.RowFormat(control.nozzles.names)
    with ExitStack() as stack:
        bag = BagOutput(stack.enter_context(BagWriter(bag_out)), control) if bag_out else None
        chain.on_frame = bag.frame if bag else None
        # The chain has threads of its own, and one-threaded sums come out the same everywhere.
        stack.enter_context(threadpool_limits(1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        log = stack.enter_context((out / "flow.csv").open("w", encoding="utf-8", newline=""))
        log.write(flow_log.HEADER)
        for command in chain.commands():
            progress(int(command.stamp_s) - start_s, recording.end_ns // 10**9 - start_s)
            log.write(rows.rows(command, chain.controller.inputs.georeference.frame))
            meter_log.append_rows(out, meter_log.meter_rows(command))
            if bag:
                bag.command(command)
            if command.spot:
                top_m_s = max(top_m_s, abs(float(command.spot.speed_m_s.mean())))
    return top_m_s


def _notes(chain: Chain, top_m_s: float) -> list[str]:
    # Only a look-ahead too short for this recording can have cost it anything.
    notes = [f"At times there was no pose or fix: {one}" for one in sorted(chain.vehicle.problems)]
    control = chain.controller.settings
    top_m_s = max(round(top_m_s, 1), 2 * control.limits.min_speed_m_s)
    control = replace(control, limits=replace(control.limits, max_speed_m_s=top_m_s))
    for camera in chain.cameras:
        if camera.problem:
            notes.append(f"{camera.name} left out some frames: {camera.problem}")
        notes += camera.ranges.notes()
        if calibration := camera.listener.perception.calibration:
            check = check_look_ahead(
                camera.listener.settings, calibration, control, camera.ranges.levels_m()[1]
            )
            notes += [] if check.ok else [f"{camera.name} {check}"]
    if inactive := chain.vehicle.inactive_guards() + chain.control.inactive_guards():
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
