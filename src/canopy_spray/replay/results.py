"""Run a replay and write its folder."""

import csv
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from threadpoolctl import threadpool_limits

from canopy_spray.config import Config
from canopy_spray.errors import InputError
from canopy_spray.outputs import check_unused
from canopy_spray.recordings import flow_log
from canopy_spray.recordings.bag_writer import BagWriter
from canopy_spray.recordings.recording import Recording
from canopy_spray.replay.bag_output import BagOutput
from canopy_spray.replay.chain import Chain
from canopy_spray.reports.spray_report import write_report
from canopy_spray.spray.look_ahead import check_look_ahead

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


def replay(
    recording: Recording,
    config: Config,
    out: Path,
    *,
    source: str = "",
    bag_out: Path | None = None,
    progress: Callable[[int], object] = lambda _: None,
) -> dict[str, Any]:
    """Writes flow.csv, crowns.csv, summary.json and report.html, and gives the summary."""
    check_unused(out)
    chain = Chain(recording, config, out)
    rows = flow_log.RowFormat(config.control.nozzles.names)
    with ExitStack() as stack:
        bag = (
            BagOutput(stack.enter_context(BagWriter(bag_out)), config.control) if bag_out else None
        )
        chain.on_frame = bag.frame if bag else None
        out.mkdir(parents=True, exist_ok=True)
        # The chain has threads of its own, and one-threaded sums come out the same everywhere.
        stack.enter_context(threadpool_limits(1))
        stack.callback(cv2.setNumThreads, cv2.getNumThreads())
        cv2.setNumThreads(1)
        log = stack.enter_context((out / "flow.csv").open("w", encoding="utf-8", newline=""))
        log.write(flow_log.HEADER)
        for command in chain.commands(progress):
            log.write(rows.rows(command, chain.controller.inputs.georeference.frame))
            if bag:
                bag.command(command)
    notes = [*recording.notes, *_notes(chain, config)]
    flow_log.describe(out, config.control, True, source, notes)
    _write_crowns(out / "crowns.csv", chain)
    summary = write_report(out, out)
    for camera in chain.cameras:
        if camera.problem and not camera.trusted_frames:
            raise InputError(f"{camera.name} could use none of its frames: {camera.problem}")
    return summary | {"notes": notes}


def _notes(chain: Chain, config: Config) -> list[str]:
    notes = []
    for camera in chain.cameras:
        if camera.problem:
            notes.append(f"{camera.name} left out some frames: {camera.problem}")
        if calibration := camera.wiring.perception.calibration:
            finding = check_look_ahead(camera.wiring.settings, calibration, config.control)
            notes += [] if finding.ok else [f"{camera.name} {finding}"]
    if inactive := chain.control.inactive_guards():
        notes.append(f"Inactive guards: {', '.join(inactive)}")
    return notes


def _write_crowns(path: Path, chain: Chain) -> None:
    """Those that were seen whole."""
    with path.open("w", encoding="utf-8", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["camera", "id", *_CROWN_COLUMNS.values(), "hedgerow"])
        for camera in chain.cameras:
            for number, crown in sorted(camera.crowns.items()):
                if crown["whole"]:
                    values = [crown[field] for field in _CROWN_COLUMNS]
                    sizes = ["" if np.isnan(value) else f"{value:.2f}" for value in values]
                    table.writerow([camera.name, number, *sizes, crown["hedgerow"]])
