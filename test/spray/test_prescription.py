import numpy as np
import pytest
import rasterio
from pyproj import Transformer
from rasterio.transform import Affine

from canopy_spray.base.errors import InputError
from drive import drone, held_for, tractor
from spray_logs import summary_of, write_drive


def write_map(path, rate_l_ha, bands=1):
    """40 m square in UTM, centred on the start, from the rate at east + i north."""
    east_m, north_m = Transformer.from_crs(4326, 32632).transform(45.0, 7.0)
    steps_m = (np.arange(160) - 79.5) / 4
    rates = rate_l_ha(steps_m - 1j * steps_m[:, None]).astype("float32")
    place = Affine(0.25, 0, east_m - 20, 0, -0.25, north_m + 20)
    with rasterio.open(path, "w", "GTiff", 160, 160, bands, "EPSG:32632", place, "float32") as file:
        file.write(rates, 1)
    return {"dose.prescription": path}


def stripes(place_m):
    return np.select([place_m.real < 6, place_m.real < 10, place_m.real < 14], [200, 150, 0], 200)


def test_the_map_gives_the_rate_and_the_camera_the_place(tmp_path):
    left_only = {"cover": lambda place_m, _: (place_m.imag > 0).astype(float), "has_fix": True}
    drive = drone(write_map(tmp_path / "rx.tif", stripes), **left_only)
    drive.go(12)
    place_m, flow_l_min = drive.delivered()
    for from_m, to_m, rate in (
        (4, 5.7, 2.4),
        (6.3, 9.7, 1.8),
        (10.3, 13.7, 0),
        (14.3, 19.7, 2.4),
        (20.3, 23, 0),
    ):
        there = (from_m < place_m[:, 0].real) & (place_m[:, 0].real < to_m)
        assert flow_l_min[there] == pytest.approx(np.tile([rate, 0], (there.sum(), 1)), abs=0.01)
    assert held_for(drive.commands[-1]) == ["not_prescribed", ""]
    missed_m = summary_of(write_drive(tmp_path / "log", drive))["missed_m"]
    assert missed_m["not_prescribed"] == pytest.approx(4 + 4.4, abs=0.5)


def test_each_side_follows_the_zone_of_its_own_row(tmp_path):
    left_row = write_map(tmp_path / "rx.tif", lambda place_m: 150 * (place_m.imag > 1.2))
    command = tractor(left_row, has_fix=True).go(4)
    assert command.flow_l_min == pytest.approx([1.8, 0], abs=0.01)


def test_without_a_fix_a_prescription_sprays_nothing(tmp_path):
    assert held_for(drone(write_map(tmp_path / "rx.tif", stripes)).go(2)) == ["no_fix"] * 2


@pytest.mark.parametrize(
    ("rate_l_ha", "bands", "words"),
    [(2000, 1, "is 2000 L/ha, and dose.litres_per_ha allows 200"), (100, 3, "no map of rates")],
)
def test_a_map_that_cannot_be_meant_is_refused(tmp_path, rate_l_ha, bands, words):
    values = write_map(tmp_path / "rx.tif", lambda one: np.full(one.shape, rate_l_ha), bands)
    with pytest.raises(InputError, match=words):
        drone(values)
    with pytest.raises(InputError, match="cannot read the prescription"):
        drone({"dose.prescription": tmp_path})
