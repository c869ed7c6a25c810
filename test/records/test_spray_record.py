import csv
import json
from datetime import datetime

import numpy as np
import pytest
from shapely.geometry import shape

from canopy_spray.base.errors import InputError
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.records.report import write_report
from canopy_spray.records.spray_record import Product
from spray_logs import ORIGIN, START_S, stretch, write_log

TWO_TREES = stretch(5), stretch(5, flow=0), stretch(5)  # 0.8 L on 40 m²
COPPER = ("--product", "Cobre señal", "ES-00123", "250g/100L", "--crop", "olveu")


@pytest.fixture
def record(tmp_path, command):
    def make(stretches, *words, **options):
        log = write_log(tmp_path / "log", *stretches, **options)
        command("report", log, "--out", tmp_path / "out", *COPPER, *words)
        with (tmp_path / "out/spray_record.csv").open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    return make


def test_the_dose_is_of_product_and_not_of_mix(record):
    copper, oil = record(
        TWO_TREES, "--product", "=OIL()", "7", "10 mL/L", "--growth-stage", "bbch 09"
    )
    assert (copper["product"], copper["authorisation_number"]) == ("Cobre señal", "ES-00123")
    assert (float(copper["dose"]), copper["dose_unit"]) == (pytest.approx(0.5, 0.01), "kg/ha")
    assert (float(oil["dose"]), oil["dose_unit"]) == (pytest.approx(2, 0.01), "L/ha")
    assert float(copper["area_ha"]) == pytest.approx(0.004, 0.01)
    assert (copper["crop_eppo_code"], copper["growth_stage_bbch"]) == ("OLVEU", "09")
    assert datetime.fromisoformat(copper["start_time"]).timestamp() == START_S
    assert float(copper["latitude_deg"]) == pytest.approx(38, abs=0.0003)
    assert oil["product"] == "'=OIL()"


def test_ground_sprayed_twice_counts_once_and_doubles_the_dose(record):
    (row,) = record([stretch(5), stretch(5, pause_s=60, back_m=10)])
    assert float(row["dose"]) == pytest.approx(1.0, 0.02)


def test_a_wall_stands_for_half_the_row_spacing(record):
    (row,) = record(TWO_TREES, nozzles__aim="left", dose__row_spacing_m=3.0)
    assert float(row["area_ha"]) == pytest.approx(20 * 1.5 / 10_000, 0.01)


def test_a_stated_area_and_parcel_stand_in_for_a_fix(record, tmp_path):
    (row,) = record(TWO_TREES, "--area-ha", 0.01, "--parcel", "23:50:7", fix=False)
    assert (row["area_basis"], row["parcel"], row["latitude_deg"]) == ("stated", "23:50:7", "")
    assert float(row["dose"]) == pytest.approx(0.2, 0.01)
    assert not (tmp_path / "out/as_applied.geojson").exists()


def test_each_day_gets_its_own_row(record):
    rows = record([stretch(5), stretch(10, pause_s=86_400)])
    assert [float(row["mix_used_l"]) for row in rows] == pytest.approx([0.4, 0.8], 0.01)
    assert rows[0]["date"] < rows[1]["date"]


def test_the_as_applied_map_holds_every_litre_where_it_landed(tmp_path, command):
    log = write_log(tmp_path / "log", *TWO_TREES)
    command("report", log / "flow.csv")
    features = json.loads((log / "report/as_applied.geojson").read_text())["features"]
    assert sum(one["properties"]["commanded_l"] for one in features) == pytest.approx(0.8, 0.001)
    for feature in features:
        polygon, properties = shape(feature["geometry"]), feature["properties"]
        corners_m = ORIGIN.to_metres(*np.array(polygon.exterior.xy)[::-1])
        east_m, north_m = corners_m.real, corners_m.imag
        assert polygon.is_valid and polygon.exterior.is_ccw
        assert east_m.mean() * (1 if properties["nozzle"] == "east" else -1) > 0.3
        assert ((abs(north_m - 5) < 5.02) | (abs(north_m - 25) < 5.02)).all()
        assert properties["commanded_l_ha"] == pytest.approx(200, 0.01)


def test_later_jobs_in_a_log_do_not_go_unmentioned(tmp_path, command):
    log = write_log(tmp_path / "log", stretch(1))
    write_log(log / "job-002", stretch(1))
    assert "job-002" in command("report", log)


def test_a_simulated_log_gives_the_replays_report_and_never_a_record(tmp_path, command, refusal):
    log, out = write_log(tmp_path / "log", *TWO_TREES, simulated=True), tmp_path / "out"
    write_report(LoggedJob(log), log)
    assert "simulated" in refusal("report", log, "--out", out, *COPPER)
    command("report", log, "--out", out)
    assert {path.name for path in out.iterdir()} == {
        "report.html",
        "summary.json",
        "missed.geojson",
    }
    assert (out / "report.html").read_bytes() == (log / "report.html").read_bytes()
    assert "not empty" in refusal("report", log, "--out", out)


@pytest.mark.parametrize(
    ("options", "words", "cause"),
    [
        ({}, COPPER[:4], "--crop OLVEU"),
        ({}, COPPER[4:], "needs --product"),
        ({}, (*COPPER, "--growth-stage", "bloom"), "BBCH"),
        ({}, (*COPPER, "--area-ha", "nan"), "--area-ha is nan"),
        ({"fix": False}, COPPER, "--parcel"),
        ({"fix": False}, (*COPPER, "--parcel", "7"), "--area-ha"),
        ({"nozzles__aim": "right"}, COPPER, "--area-ha"),
        ({"start_s": 40.0}, COPPER, "clock was not set"),
    ],
)
def test_a_record_that_would_be_wrong_is_refused(tmp_path, refusal, options, words, cause):
    log = write_log(tmp_path / "log", stretch(1), **options)
    assert cause in refusal("report", log, "--out", tmp_path / "out", *words)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("amount", ["0.25kg/100L", "0,25 KG / hL", "2.5g/L", "250 g/100 l"])
def test_an_amount_reads_the_same_however_it_is_typed(amount):
    assert Product.from_words("a", "1", amount).per_litre == pytest.approx(0.0025)


@pytest.mark.parametrize("amount", ["1,500g/100L", "1.500g/100L", "2L/ha", "250", "5L/L", "0g/L"])
def test_an_ambiguous_or_impossible_amount_is_refused(amount):
    with pytest.raises(InputError, match=r"write|check"):
        Product.from_words("a", "1", amount)
