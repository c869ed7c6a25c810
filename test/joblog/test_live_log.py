import os
import resource
import signal
import time
from contextlib import contextmanager

import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.joblog.flow_log import read_log
from canopy_spray.joblog.live_log import LiveLog, claim
from canopy_spray.joblog.resume import resume
from drive import drone, held_for

TANK = {"job.tank_l": 5}


def logged(drive, folder, seconds):
    resume(folder, drive.controller, False)
    log = LiveLog(folder, drive.controller, False)
    drive.go(seconds)
    for command in drive.commands:
        log.add(command)
    log.close()
    return drive


@pytest.mark.parametrize("tail", [b"", b"18000000", b"1800000006.020,left,2.4", b"\0" * 500])
def test_coverage_and_tank_resume_after_a_power_cut(tmp_path, tail):
    first = logged(drone(TANK, has_fix=True), tmp_path, 6)
    with (tmp_path / "flow.csv").open("ab") as file:
        file.write(tail)
    # The vehicle restarts too, so odom has another origin and direction.
    odom = {"odom_origin_m": -5 + 0j, "odom_turn": 1j, "heading_rad": -1.5707963}
    second = logged(drone(TANK, has_fix=True, ticks=5000, **odom), tmp_path, 12)
    assert second.commands[0].tank_l == pytest.approx(first.commands[-1].tank_l, abs=0.001)
    assert set(held_for(second.commands[300])) == {"already_sprayed"}
    assert second.commands[-1].flow_l_min.all()
    log = read_log(tmp_path)
    assert len(log.stamp_s) == 900
    assert log.description["values"] == "commanded, not measured"


def test_resumed_coverage_waits_for_a_fix(tmp_path):
    logged(drone(has_fix=True), tmp_path, 2)
    assert set(held_for(logged(drone(ticks=5000), tmp_path, 1).commands[-1])) == {"no_fix"}


@pytest.mark.parametrize(
    ("change", "ticks"), [({}, 7 * 86_400 * 50), ({"dose.litres_per_ha": 150}, 5000)]
)
def test_next_week_or_another_dose_is_a_new_job_in_its_own_folder(tmp_path, change, ticks):
    logged(drone(has_fix=True), tmp_path, 4)
    before = (tmp_path / "flow.csv").read_bytes()
    second = logged(drone(change, has_fix=True, ticks=ticks), tmp_path, 2)
    assert second.commands[-1].flow_l_min.all()
    assert (tmp_path / "flow.csv").read_bytes() == before
    assert len(read_log(tmp_path / "job-002").stamp_s) == 100


@contextmanager
def disk_that_holds(size):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)


def test_a_full_disk_is_reported_and_the_log_catches_up(tmp_path):
    drive = drone()
    drive.go(4)
    log = LiveLog(tmp_path, drive.controller, False)
    with disk_that_holds(10_000):
        for command in drive.commands:
            log.add(command)
        deadline_s = time.monotonic() + 10
        while not log.problem and time.monotonic() < deadline_s:
            time.sleep(0.02)
        problem = log.problem
    log.close()
    assert "not being written" in problem
    assert len(read_log(tmp_path).stamp_s) == 200


def test_a_nozzles_name_stays_text(tmp_path):
    names = ['=cmd(), "x"', "#süd"]
    logged(drone({"nozzles.names": names}), tmp_path, 1)
    assert "\"'=cmd()" in (tmp_path / "flow.csv").read_text(encoding="utf-8")
    assert read_log(tmp_path).columns["flow_l_min"][-1] == pytest.approx(2.4)


def test_a_live_log_becomes_a_spray_record(tmp_path, command):
    logged(drone(has_fix=True), tmp_path / "log", 5)
    command("report", tmp_path / "log", "--out", tmp_path / "out")
    assert (tmp_path / "out/report.html").exists()
    assert list((tmp_path / "out").glob("*.geojson"))


def test_an_old_job_does_not_make_the_next_need_a_fix(tmp_path):
    logged(drone(has_fix=True), tmp_path, 2)
    assert logged(drone(ticks=7 * 86_400 * 50), tmp_path, 1).commands[-1].flow_l_min.all()


@pytest.mark.parametrize("name", ["flow.csv", "log.json"])
def test_a_wrecked_log_is_left_alone_and_does_not_stop_the_sprayer(tmp_path, name):
    logged(drone(), tmp_path, 1)
    (tmp_path / name).write_bytes(bytes(300))
    assert logged(drone(ticks=500), tmp_path, 1).commands[-1].job == 2
    assert (tmp_path / name).read_bytes() == bytes(300)


def test_two_controllers_cannot_share_a_log(tmp_path):
    first = claim(tmp_path)
    with pytest.raises(InputError, match="another controller"):
        claim(tmp_path)
    os.close(first)
