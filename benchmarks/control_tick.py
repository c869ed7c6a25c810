"""A control tick with 32 nozzles, GNSS and a boundary, at the start and after 50 km of passes."""

import gc
import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from harness import row, table

from drive import EARTH, drone, tractor

LANE_M, SPEED_M_S = 500, 8.0
NAMES = [f"n{number}" for number in range(32)]
BOOMS = {
    "down": (drone, {"y_m": np.linspace(-3.875, 3.875, 32).tolist(), "width_m": 0.25}, 4.0),
    "sideways": (
        tractor,
        {
            "aim": ["left"] * 16 + ["right"] * 16,
            "y_m": [0.5] * 16 + [-0.5] * 16,
            "z_m": np.linspace(0.1, 2.35, 16).tolist() * 2,
            "width_m": 0.15,
        },
        1.6,
    ),
}


def boundary(folder):
    corners_m = [(-10, -6), (LANE_M + 10, -6), (LANE_M + 10, 1000), (-10, 1000), (-10, -6)]
    ring = [EARTH.to_degrees(complex(*corner))[::-1] for corner in corners_m]
    (folder / "field.json").write_text(json.dumps({"type": "Polygon", "coordinates": [ring]}))
    return folder / "field.json"


def measure(name, field, kilometres):
    vehicle, nozzles, radius_m = BOOMS[name]
    nozzles = {"names": NAMES, "max_flow_l_min": 3, **nozzles}
    changes = {"nozzles": nozzles, "limits.max_speed_m_s": 9, "zones.boundary": field}
    drive = vehicle(changes, has_fix=True)
    tick, ticks_s = drive.controller.tick, []

    def timed_tick(now_s):
        start_s = time.perf_counter()
        command = tick(now_s)
        ticks_s.append(time.perf_counter() - start_s)
        return command

    drive.controller.tick = timed_tick
    gc.collect()
    lanes, start_mb = [], psutil.Process().memory_info().rss / 2**20
    for lane in range(round(kilometres * 1000 / LANE_M)):
        ticks_s.clear(), drive.commands.clear(), drive.track.clear()
        if not drive.go(LANE_M / SPEED_M_S, SPEED_M_S).flow_l_min.any():
            sys.exit(f"nothing sprayed in lane {lane}: {set(drive.commands[-1].reasons)}")
        lanes.append(f"{1000 * np.mean(ticks_s):.2f} ({1000 * np.percentile(ticks_s, 99):.2f})")
        drive.u_turn(radius_m * (-1) ** lane)
    grown_mb = psutil.Process().memory_info().rss / 2**20 - start_mb
    row(name, lanes[0], lanes[-1], f"{grown_mb:.0f}")


def main(kilometres=50.0):
    last = f"After {kilometres:g} km"
    table("Control tick, ms: mean (99th percentile)", "Nozzles", "First lane", last, "MB gained")
    with tempfile.TemporaryDirectory() as folder:
        for name in BOOMS:
            measure(name, boundary(Path(folder)), kilometres)


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
