"""One bad byte in flow.csv."""

import numpy as np
import pytest

from canopy_spray.joblog import flow_log
from canopy_spray.joblog.flow_log import HEADER, read_log
from canopy_spray.joblog.resume import resume
from canopy_spray.spray.controller import Controller
from drive import drone
from spray_logs import record_of, stretch, summary_of, write_drive, write_log

TICKS = 12
ONE_NOZZLE = {"nozzles.names": ["only"], "nozzles.y_m": 0}


def short_log(folder, *changes):
    drive = drone({"job.tank_l": 500}, *changes, has_fix=True)
    drive.controller.job.tank_l = 321.0
    drive.go(1)
    drive.commands = drive.commands[-TICKS:]
    return drive, write_drive(folder, drive)


@pytest.mark.parametrize("nozzles", [{}, ONE_NOZZLE])
@pytest.mark.parametrize("where", ["header", 5, TICKS - 1])
def test_any_byte_loses_at_most_its_tick_and_never_the_tank(tmp_path, nozzles, where):
    _, log = short_log(tmp_path / "log", nozzles)
    good, whole = read_log(log), (log / "flow.csv").read_bytes()
    lines, count = whole.splitlines(keepends=True), len(good.nozzles)
    line = 0 if where == "header" else count * (where + 1)
    start = len(b"".join(lines[:line]))
    for at in range(start, start + len(lines[line])):
        for bad in (b"9", *(b"\xff", b"\0", b"-", b",", b"\n", b"")[at % 2 :: 2]):
            (log / "flow.csv").write_bytes(whole[:at] + bad + whole[at + 1 :])
            read = read_log(log)
            assert len(read.stamp_s) >= TICKS - (where != "header" or not bad), (at - start, bad)
            assert abs(read.stamp_s - good.stamp_s[5]).max() < 20
            assert read.columns["tank_l"][-1, 0] == pytest.approx(321 - 0.04 * count, abs=0.06)
            assert read.columns["flow_l_min"].max() <= 6
            for name, tolerance in {"x_m": 2, "latitude_deg": 5e-5, "longitude_deg": 5e-5}.items():
                assert abs(read.columns[name] - good.columns[name][5]).max() < tolerance


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("flow.csv", b"stamp_s", b"st\xe9mp_s"),
        ("flow.csv", b",320.9", b",920.9"),
        ("flow.csv", b"2.4000", b"2.\xff000"),
        ("log.json", b'"parameters"', b'"parameters\xff'),
    ],
)
def test_the_controller_starts_with_its_tank(tmp_path, name, old, new):
    drive, log = short_log(tmp_path / "log")
    before, found, after = (log / name).read_bytes().rpartition(old)
    (log / name).write_bytes(before + new + after)
    controller = Controller(drive.settings)
    assert resume(log, controller, False).startswith("resuming") == (name == "flow.csv")
    assert found and controller.job.tank_l == pytest.approx(drive.commands[-1].tank_l, abs=0.003)


def test_the_record_stands_and_the_report_says_what_was_left_out(tmp_path, command):
    log = write_log(tmp_path / "log", stretch(5))
    whole = bytearray((log / "flow.csv").read_bytes())
    whole[whole.index(b"2.4000", len(whole) // 2)] = 0xFF
    (log / "flow.csv").write_bytes(whole)
    (row,) = record_of(command, log)
    assert (float(row["mix_used_l"]), float(row["dose"])) == pytest.approx((0.4, 0.5), rel=0.005)
    assert "were left out: 2." in (log / "report/report.html").read_text("utf-8")


def test_a_log_reads_the_same_in_parts_of_any_size(tmp_path, monkeypatch):
    dark = stretch(1, flow=0, wanted=2.4, reason="camera_dark")
    stretches = [stretch(1), dark, stretch(1, pause_s=5, back_m=-10), stretch(1, flow=0)] * 2
    log = write_log(tmp_path / "log", *stretches, valve__close_lag_s=0.25)
    whole = summary_of(log)
    monkeypatch.setattr(flow_log, "_BYTES_AT_ONCE", 1234)
    for key, value in summary_of(log).items():
        is_length = key.endswith("_m")  # positions are logged to a centimetre
        assert value == (pytest.approx(whole[key], abs=0.02) if is_length else whole[key])


def test_numbers_in_another_form_and_windows_line_ends_are_read(tmp_path):
    log = write_log(tmp_path / "log", stretch(1))
    good, text = read_log(log), (log / "flow.csv").read_text()
    (log / "flow.csv").write_bytes(text.replace("2.4000", "2.4").replace("\n", "\r\n").encode())
    assert np.array_equal(read_log(log).columns["flow_l_min"], good.columns["flow_l_min"])


def test_other_columns_are_refused(tmp_path, refusal):
    log = write_log(tmp_path / "log")
    (log / "flow.csv").write_text(HEADER.replace("x_m,y_m", "y_m,x_m"))
    assert "edited" in refusal("report", log)
