"""Resuming and reporting a long log: a tractor or drone that works up and down a field."""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
from harness import row, table, timed

from canopy_spray.geometry.geodesy import LocalFrame
from canopy_spray.joblog.flow_log import DECIMALS, HEADER, describe
from canopy_spray.spray.settings import TICK_S
from drive import START_S, control_settings

SPEED_M_S, LANE_M, SPACING_M, TREE_M = 2.0, 300.0, 5.0, 2.5
PRODUCT = ("--product", "Copper", "ES-1", "250g/100L", "--crop", "OLVEU")
RESUME = """import sys, pathlib; sys.path.insert(0, sys.argv[1]); import long_log
from canopy_spray.joblog.resume import resume
from canopy_spray.spray.controller import Controller
print(resume(pathlib.Path(sys.argv[2]), Controller(long_log.settings(int(sys.argv[3]))), False))
"""


def settings(count):
    """Four nozzles aim down. Any other number aim sideways, half of them each way."""
    nozzles = {"names": [f"n{index}" for index in range(count)], "y_m": [1.5, 0.5, -0.5, -1.5]}
    if count != 4:
        half = count // 2
        nozzles |= {"aim": ["left"] * half + ["right"] * half, "y_m": [0.5] * half + [-0.5] * half}
        nozzles |= {"z_m": [0.7 + 0.5 * index for index in range(half)] * 2, "width_m": 0.5}
    rest = {"job.tank_l": 20_000, "dose.row_spacing_m": SPACING_M, "valve.close_lag_s": 0.15}
    return control_settings({"nozzles": nozzles, "canopy.row_distance_m": 2.0}, rest)


def write_log(folder, count, hours):
    """With a crown on two thirds of the way, and a dark camera for 4 s in every 10 min."""
    control, earth = settings(count), LocalFrame(45.0, 7.0)
    folder.mkdir()
    describe(folder, control, False, "live")
    left_m = np.array(control.nozzles.y_m) * (1 if count == 4 else 4)
    full_l_min, tank_l = 0.02 * control.nozzles.width_m[0] * SPEED_M_S * 60, control.job.tank_l
    numbers = ",".join(f"%.{decimals}f" for decimals in DECIMALS.values())
    template = "".join(f"%.3f,{name},{numbers},%s\n" for name in control.nozzles.names)
    with (folder / "flow.csv").open("w") as file:
        file.write(HEADER)
        for minute in range(round(hours * 60)):
            time_s = (60 * minute + np.arange(0, 60, TICK_S))[:, None]
            lane, along_m = np.divmod(SPEED_M_S * time_s, LANE_M)
            way = 1 - 2 * (lane % 2)
            place_m = (
                LANE_M / 2 + way * (along_m - LANE_M / 2 + 1j * left_m) + 1j * SPACING_M * lane
            )
            cover = (0.5 + np.sin(2 * np.pi * along_m / TREE_M + np.arange(count) / 9)).clip(0, 1)
            is_dark = np.broadcast_to(time_s % 600 > 596, cover.shape)
            flow_l_min = full_l_min * (cover > 0.1) * ~is_dark
            left_l = tank_l - np.cumsum(flow_l_min.sum(axis=1))[:, None] * TICK_S / 60
            tank_l = left_l[-1, 0]
            cells = np.empty((*cover.shape, 15), object)
            columns = START_S + time_s, flow_l_min, flow_l_min / 6, flow_l_min, full_l_min, cover
            columns += SPEED_M_S, place_m.real, place_m.imag, 1.0, *earth.to_degrees(place_m)
            columns += 180 - 90 * way, left_l, np.where(is_dark, "camera_dark", "")
            for index, values in enumerate(columns):
                cells[..., index] = values
            file.writelines(template % tuple(one) for one in cells.reshape(len(cover), -1).tolist())
    return folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nozzles", type=int, nargs="+", default=[4, 10])
    parser.add_argument("--hours", type=float, nargs="+", default=[1, 10])
    args = parser.parse_args()
    headings = "Resume from a checkpoint", "Without one", "`report`", "With a spray record"
    table("A long log: seconds and peak MB, with Python's start", "Log", "MB", *headings)
    for count in args.nozzles:
        for hours in args.hours:
            with tempfile.TemporaryDirectory() as folder:
                log = write_log(Path(folder) / "log", count, hours)
                resume = sys.executable, "-c", RESUME, Path(__file__).parent, log, count
                cold = timed(*resume)  # which leaves a checkpoint
                costs = [
                    timed(*resume),
                    cold,
                    timed(sys.executable, "-m", "canopy_spray", "report", log),
                ]
                costs.append(
                    timed(
                        sys.executable,
                        "-m",
                        "canopy_spray",
                        "report",
                        log,
                        "--out",
                        log / "record",
                        *PRODUCT,
                    )
                )
                size_mb = (log / "flow.csv").stat().st_size // 10**6
                cells = (f"{seconds:.1f} s, {peak_mb:.0f} MB" for seconds, peak_mb in costs)
                row(f"{count} nozzles, {hours:g} h", size_mb, *cells)


if __name__ == "__main__":
    main()
