"""Flow logs with known totals: two 1 m nozzles going north at 2 m/s, at 200 L/ha (2.4 L/min)."""

import numpy as np

from canopy_spray.base.parameters import build
from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.joblog.flow_log import HEADER, RowFormat, describe
from canopy_spray.spray.controller import Command, Spot
from canopy_spray.spray.settings import TICK_S, ControlSettings

START_S = 1_780_308_000.0  # 2026-06-01 10:00 UTC
FULL_L_MIN = 2.4
ORIGIN = LocalFrame(38.0, -3.5)


def stretch(seconds, flow=FULL_L_MIN, wanted=None, reason="", pause_s=0.0, back_m=0.0):
    """`pause_s` of silence and a move of `back_m` come before it."""
    wanted = flow if wanted is None else wanted
    return round(seconds / TICK_S), flow, wanted, reason, pause_s, back_m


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
    for ticks, flow, wanted, reason, pause_s, back_m in stretches:
        stamp_s, north_m = stamp_s + pause_s, north_m - back_m
        for _ in range(ticks):
            place_m = np.array([-0.5, 0.5]) + 1j * (north_m + TICK_S)
            cover = both * (wanted > 0)
            spot = Spot(cover, 2 * both, FULL_L_MIN * both, place_m, both, place_m, 1j)
            flows = flow * both, flow / 4 * both, wanted * both
            command = Command(stamp_s, *flows, np.zeros(2), [reason] * 2, spot, np.nan, 1)
            lines.append(row_format.rows(command, ORIGIN if fix else None))
            stamp_s, north_m = stamp_s + TICK_S, north_m + 2 * TICK_S
    (folder / "flow.csv").write_text("".join(lines), "utf-8", newline="")
    return folder
