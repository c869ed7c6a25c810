"""The record of a real controller, against liquid that passes through lagging valves."""

import numpy as np
import pytest

from canopy_spray.joblog import cutting
from canopy_spray.simulation.truth import delivered_l_min
from drive import drone, tractor
from spray_logs import record_of, write_drive

MODELS = {
    "canopy_area": {},
    "ground_area": {},
    "constant": {},
    "canopy_volume": {"dose.litres_per_ha": None, "dose.litres_per_m3": 0.02, "canopy.depth_m": 1},
}
LAGS_S = [(0.2, 0.2), (0.25, 0.12), (0.12, 0.25)]
CROWNS_M = [(1.5, 4.5), (6, 9)]


def crowns(place_m, height_m):
    return sum((low < place_m.real) & (place_m.real < high) for low, high in CROWNS_M) * 1.0


def delivered_l(drive):
    valve, step_s = drive.settings.valve, 0.002
    issued_s = np.array([command.stamp_s for command in drive.commands])
    flows_l_min = np.array([command.flow_l_min for command in drive.commands])
    lags_s = valve.open_lag_s, valve.close_lag_s
    steps = round((np.ptp(issued_s) + 1) / step_s)
    flows_l_min[-1] = 0
    return (
        delivered_l_min(issued_s - issued_s[0], flows_l_min, lags_s, steps, step_s).sum()
        * step_s
        / 60
    )


def wetted_m(drive):
    """By the first nozzle, on a straight pass."""
    place_m, flow_l_min = (one[:, 0] for one in drive.delivered())
    return abs(np.diff(place_m)) @ (flow_l_min[1:] > 0)


def driven(vehicle, speed_m_s, *changes):
    drive = vehicle(*changes, cover=crowns, has_fix=True, depth_m=1.0)
    drive.go(10 / speed_m_s, speed_m_s)
    drive.controller.arming.stop()
    drive.go(0.4, speed_m_s)
    return drive


@pytest.mark.parametrize("vehicle", [drone, tractor])
@pytest.mark.parametrize(
    ("speed_m_s", "model", "lags_s"),
    [
        (speed_m_s, model, LAGS_S[(first + second) % 3])
        for first, speed_m_s in enumerate([0.5, 2.0, 4.0])
        for second, model in enumerate(MODELS)
    ],
)
def test_litres_area_and_dose_are_those_delivered(
    tmp_path, command, vehicle, speed_m_s, model, lags_s
):
    """At 0.5 m/s the full rate is under the valve's range, and comes as pulses."""
    valve = {"valve.open_lag_s": lags_s[0], "valve.close_lag_s": lags_s[1]}
    dose = {"dose.model": model, "dose.row_spacing_m": 2.0}
    drive = driven(vehicle, speed_m_s, valve, dose, MODELS[model])
    (row,) = record_of(command, write_drive(tmp_path / "log", drive))
    litres = delivered_l(drive)
    if speed_m_s < 1:  # the strip is the one that a valve without pauses would wet
        assert any(one.wanted_l_min.min() > 0.5 > one.flow_l_min.max() for one in drive.commands)
        drive = driven(vehicle, speed_m_s, valve, dose, MODELS[model], {"valve.min_duty": 0})
    area_ha = 2 * wetted_m(drive) / 10_000
    assert float(row["mix_used_l"]) == pytest.approx(litres, rel=0.01)
    assert float(row["area_ha"]) == pytest.approx(area_ha, rel=0.03)
    assert float(row["dose"]) == pytest.approx(litres * 0.0025 / area_ha, rel=0.03)


@pytest.mark.parametrize("has_fix", [True, False])
@pytest.mark.parametrize(("across_m", "faces"), [(0.25, 2), (3.0, 4)])
def test_a_wall_sprayed_twice_counts_once_and_its_other_face_is_another(
    tmp_path, command, has_fix, across_m, faces
):
    """Back along the same alley, a little to one side; or along the next alley."""
    drive = tractor(
        {"dose.row_spacing_m": 3.0, "job.skip_sprayed": False}, cover=crowns, has_fix=has_fix
    )
    drive.go(7)
    face_m = wetted_m(drive)
    drive.controller.arming.stop()
    drive.u_turn(across_m / 2, across_m / 4)
    drive.controller.arming.arm()
    drive.go(7)
    (row,) = record_of(command, write_drive(tmp_path / "log", drive), "--parcel", "7")
    assert float(row["area_ha"]) == pytest.approx(faces * face_m * 1.5 / 10_000, rel=0.03)
    assert float(row["mix_used_l"]) == pytest.approx(delivered_l(drive), rel=0.01)


def test_bands_that_overlap_count_once(tmp_path, command):
    drive = drone({"nozzles.y_m": [0.3, -0.3]}, cover=crowns, has_fix=True)
    drive.go(6)
    (row,) = record_of(command, write_drive(tmp_path / "log", drive))
    assert float(row["area_ha"]) == pytest.approx(wetted_m(drive) * 1.6 / 10_000, rel=0.03)


@pytest.mark.parametrize("aim", ["down", "left"])
def test_a_log_too_long_to_keep_each_crown_has_the_same_area(tmp_path, command, monkeypatch, aim):
    def leaning(place_m, height_m):
        return ((place_m.real + 0.5 * (height_m + place_m.imag)) % 2 < 1) * 1.0

    nozzles = {"aim": aim, "y_m": [0.5, -0.5], "z_m": [0.5, 1.5]}
    vehicle = drone if aim == "down" else tractor
    drive = vehicle({"nozzles": nozzles, "dose.row_spacing_m": 3}, cover=leaning, has_fix=True)
    drive.go(8)
    (fine,) = record_of(command, write_drive(tmp_path / "fine", drive))
    monkeypatch.setattr(cutting, "_MOST_PIECES", 0)
    monkeypatch.setattr(cutting, "_ROW_BYTES", 1e-3)
    (coarse,) = record_of(command, write_drive(tmp_path / "coarse", drive))
    assert float(coarse["area_ha"]) == pytest.approx(float(fine["area_ha"]), rel=0.01)
