"""A trailed sprayer cuts the corner that its tractor drives round."""

import cmath

import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.spray.settings import TICK_S
from drive import degrees, drone, geojson, tractor

HITCH_X_M, DRAWBAR_M, NOZZLE_X_M = -1.0, 3.0, -4.5
RIG = {"dose": {"model": "constant", "row_spacing_m": 3}, "nozzles.x_m": NOZZLE_X_M}
DECLARED = {"trailer": {"hitch_x_m": HITCH_X_M, "drawbar_m": DRAWBAR_M}}


def towed(drive):
    """The boom's middle and direction on each tick, from the angle at the hitch."""
    heading_rad, track = 0.0, []
    hitch_m = [place_m + forward * HITCH_X_M for place_m, forward in drive.track]
    for before_m, at_m in zip([hitch_m[0], *hitch_m], hitch_m, strict=False):
        heading_rad += ((at_m - before_m) / cmath.rect(1, heading_rad)).imag / DRAWBAR_M
        forward = cmath.rect(1, heading_rad)
        track.append((at_m + forward * (NOZZLE_X_M - HITCH_X_M), forward))
    return np.array(track).T


def nearest_jet_m(drive, middle_m, forward, well_m):
    reach_m = 1j * np.array([1, -1])[:, None] * np.linspace(0.5, 1.5, 11)
    jets_m = middle_m[:, None, None] + forward[:, None, None] * reach_m
    return abs(jets_m - well_m)[drive.delivered()[1] > 0].min()


@pytest.mark.parametrize("well_m", [22 + 3j, 21 + 5j, 25 + 0j, 27 + 4j])
@pytest.mark.parametrize("config", [DECLARED, {}], ids=["declared", "undeclared"])
def test_the_jets_keep_a_wells_buffer_in_a_turn(tmp_path, config, well_m):
    well = geojson(tmp_path / "well.json", {"type": "Point", "coordinates": degrees(well_m)})
    zones = {"no_spray": well, "no_spray_buffer_m": 2}
    drive = tractor(RIG, {"zones": zones}, config, has_fix=True)
    drive.go(10)
    drive.u_turn(4.5)
    assert drive.go(10).flow_l_min.all()
    assert nearest_jet_m(drive, *towed(drive), well_m) > 2
    if not config:
        place_m, forward = np.array(drive.track).T
        assert nearest_jet_m(drive, place_m + forward * NOZZLE_X_M, forward, well_m) > 2


def test_a_declared_trailer_is_placed_and_dosed_by_its_own_track():
    drive = drone(RIG, DECLARED, {"job.skip_sprayed": False})
    drive.go(5)
    drive.go(14, 2, 0.4)
    middle_m, forward = towed(drive)
    nozzles_m = middle_m[:, None] + forward[:, None] * [1j, -1j]
    speed_m_s = (np.diff(nozzles_m[-2:], axis=0)[0] / forward[-1]).real / TICK_S
    command = drive.commands[-11]  # its spray is landing now
    assert abs(command.spot.odom_m - nozzles_m[-1]).max() < 0.1
    assert command.flow_l_min == pytest.approx(1.2 * speed_m_s, rel=0.03)


@pytest.mark.parametrize(
    ("trailer", "words"),
    [
        ({"drawbar_m": 3}, "needs both"),
        ({"hitch_x_m": -1}, "needs both"),
        ({"hitch_x_m": -6, "drawbar_m": 3}, "ahead of"),
    ],
)
def test_a_half_measured_trailer_is_refused(trailer, words):
    with pytest.raises(InputError, match=words):
        tractor({"nozzles.x_m": NOZZLE_X_M, "trailer": trailer})
