"""Flow logs with known totals: two 1 m nozzles going north at 2 m/s, at 200 L/ha (2.4 L/min)."""

import csv
import json

import numpy as np

from canopy_spray.base.parameters import build
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.joblog.flow_log import HEADER, RowFormat, describe
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.joblog.missed import Missed
from canopy_spray.joblog.summary import summarise
from canopy_spray.spray.controller import Command, Spot
from canopy_spray.spray.settings import TICK_S, ControlSettings

START_S = 1_780_308_000.0  # 2026-06-01 10:00 UTC
FULL_L_MIN = 2.4
ORIGIN = LocalFrame(38.0, -3.5)


def stretch(seconds, flow=FULL_L_MIN, wanted=None, reason="", pause_s=0.0, back_m=0.0, cover=None):
    """`pause_s` of silence and a move of `back_m` come before it."""
    wanted = flow if wanted is None else wanted
    cover = wanted > 0 if cover is None else cover
    return round(seconds / TICK_S), flow, wanted, reason, pause_s, back_m, cover


def write_log(folder, *stretches, simulated=False, fix=True, start_s=START_S, **parameters):
    values = {
        "dose.model": "canopy_area",
        "dose.litres_per_ha": 200,
        "nozzles.names": ["west", "east"],
        "nozzles.x_m": 0,
        "nozzles.y_m": [0.5, -0.5],
        "nozzles.z_m": [1.0, 2.0],
        "nozzles.aim": "down",
        "nozzles.width_m": 1,
        "nozzles.max_flow_l_min": 4,
    }
    values |= {name.replace("__", "."): value for name, value in parameters.items()}
    settings = build(ControlSettings, values)
    folder.mkdir()
    describe(folder, settings, simulated, "<b>flight</b> é", ["<script>alert(1)</script>"])
    lines, row_format = [HEADER], RowFormat(settings.nozzles.names)
    stamp_s, north_m, both = start_s, 0.0, np.ones(2)
    for ticks, flow, wanted, reason, pause_s, back_m, cover in stretches:
        stamp_s, north_m = stamp_s + pause_s, north_m - back_m
        for _ in range(ticks):
            place_m = np.array([-0.5, 0.5]) + 1j * (north_m + TICK_S)
            spot = Spot(cover * both, 2 * both, FULL_L_MIN * both, place_m, both, place_m, 1j)
            flows = flow * both, flow / 4 * both, wanted * both
            command = Command(stamp_s, *flows, np.zeros(2), [reason] * 2, spot, np.nan, 1)
            lines.append(row_format.rows(command, ORIGIN if fix else None))
            stamp_s, north_m = stamp_s + TICK_S, north_m + 2 * TICK_S
    (folder / "flow.csv").write_text("".join(lines), "utf-8", newline="")
    return folder


def write_drive(folder, drive):
    """The log of a `Drive`, with every tick."""
    folder.mkdir()
    describe(folder, drive.settings, False, "live")
    row_format, frame = RowFormat(drive.settings.nozzles.names), drive.inputs.georeference.frame
    rows = "".join(row_format.rows(command, frame) for command in drive.commands)
    (folder / "flow.csv").write_text(HEADER + rows, "utf-8", newline="")
    return folder


def summary_of(log):
    job = LoggedJob(log)
    return summarise(job, Missed(job))


def record_of(command, log, *words):
    """The spray record's rows, for 2.5 g of product a litre."""
    command("report", log, "--product", "Copper", "ES-1", "250g/100L", "--crop", "OLVEU", *words)
    with (log / "report/spray_record.csv").open(encoding="utf-8-sig") as file:
        return list(csv.DictReader(file))


def read_json(path):
    return json.loads(path.read_text("utf-8"))
