import os
import resource
import signal
import time
from contextlib import contextmanager

import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.joblog import live_log
from canopy_spray.joblog.flow_log import read_log
from canopy_spray.joblog.live_log import LiveLog, claim
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.joblog.resume import resume
from canopy_spray.spray.controller import Controller
from canopy_spray.spray.reasons import Reason
from drive import drone, geojson, held_for, rectangle
from spray_logs import read_json, record_of, write_drive, write_log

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


def test_choosing_to_spray_when_unsure_keeps_the_job_and_its_coverage(tmp_path):
    field = {"zones.boundary": geojson(tmp_path / "field.json", rectangle(-20, -9, 40, 9))}
    logged(drone(field, has_fix=True), tmp_path / "log", 6)
    unsure = drone(field, {"dose.when_unsure": "full"}, has_fix=True, ticks=5000)
    last = logged(unsure, tmp_path / "log", 4).commands[-1]
    assert (last.job, set(held_for(last))) == (1, {"already_sprayed"})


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


def wait_until(is_done):
    deadline_s = time.monotonic() + 10
    while not is_done():
        assert time.monotonic() < deadline_s
        time.sleep(0.005)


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
        wait_until(lambda: log.problem)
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


def follow(drive, log):
    """Log each command before the next, as the node does."""
    drive.before_tick = lambda: drive.commands and log.add(drive.commands[-1])


@pytest.mark.parametrize(
    ("tank", "refill", "recovers"),
    [(TANK, False, True), (TANK, True, True), ({}, False, True), (TANK, False, False)],
)
def test_the_record_counts_what_a_full_disk_lost(
    tmp_path, command, monkeypatch, tank, refill, recovers
):
    monkeypatch.setattr(live_log, "_BACKLOG_TICKS", 200)
    monkeypatch.setattr(live_log, "_SYNC_EVERY_S", 0.01)
    drive = drone(tank, has_fix=True)
    log = LiveLog(tmp_path, drive.controller, False)
    follow(drive, log)
    drive.go(2)
    wait_until(lambda: (tmp_path / "flow.csv").exists() and len(read_log(tmp_path).stamp_s) == 99)
    with disk_that_holds((tmp_path / "flow.csv").stat().st_size):
        drive.go(4)
        if refill:
            drive.controller.job.refill()
        drive.go(6)
        if not recovers:
            log.close()
    if recovers:
        drive.go(1)
        log.close()
    litres = sum(one.flow_l_min.sum() for one in drive.commands) / 3000
    (row,) = record_of(command, tmp_path)
    assert float(row["mix_used_l"]) == pytest.approx(litres, rel=0.01)
    assert float(row["area_ha"]) == pytest.approx(litres / 200, rel=0.03)
    assert float(row["mix_unlogged_l"]) > 0.4 and row["area_basis"] == "estimated"
    assert "nothing was logged" in row["uncertain"]
    summary = read_json(tmp_path / "report/summary.json")
    assert not summary["complete"] and "log_gap" in summary["missed_m"]
    if tank:
        resume(tmp_path, controller := Controller(drive.settings), False)
        assert controller.job.tank_l == pytest.approx(drive.controller.job.tank_l, abs=0.01)


@pytest.mark.parametrize(("tank", "words"), [(TANK, "0.32 L were counted"), ({}, "more may have")])
def test_with_flow_csv_alone_a_gap_is_counted_by_the_tank_or_marked(tmp_path, command, tank, words):
    drive = drone(tank, has_fix=True)
    drive.go(8)
    del drive.commands[100:300]
    (row,) = record_of(command, write_drive(tmp_path / "log", drive))
    assert words in row["uncertain"]
    assert float(row["mix_used_l"]) == pytest.approx(0.634 if tank else 0.314, abs=0.005)


def test_a_parked_sprayer_logs_little_and_loses_no_time(tmp_path):
    drive = drone(has_fix=True, silent={"canopy/cells"})
    drive.controller.arming.stop(Reason.disarmed)
    drive.go(60, 0.0)
    drive.go(2)
    log = LiveLog(tmp_path, drive.controller, False)
    for command in drive.commands:
        log.add(command)
    log.close()
    into_s = read_log(tmp_path).stamp_s - drive.commands[0].stamp_s
    assert ((into_s > 6) & (into_s < 56)).sum() == 10 and (into_s > 59.99).sum() == 100
    job = LoggedJob(tmp_path)
    assert not job.log.gaps and job.log.held_s == pytest.approx(62, abs=0.001)


@pytest.mark.parametrize("checkpoint", ["whole", "torn", "missing", "of another log"])
def test_a_checkpoint_saves_reading_and_changes_nothing(tmp_path, monkeypatch, checkpoint):
    monkeypatch.setattr(live_log, "CHECKPOINT_EVERY_TICKS", 200)
    first = drone(TANK, has_fix=True)
    log = LiveLog(tmp_path, first.controller, False)
    follow(first, log)
    first.go(6)
    monkeypatch.setattr(log, "_take_checkpoint", lambda: None)  # the power goes
    log.close()
    saved = tmp_path / "coverage.npz"
    if checkpoint == "torn":
        saved.write_bytes(saved.read_bytes()[:-40])
    elif checkpoint == "missing":
        saved.unlink()
    elif checkpoint == "of another log":
        text = (tmp_path / "flow.csv").read_bytes()
        (tmp_path / "flow.csv").write_bytes(text.replace(b"\n18000000", b"\n18000001"))

    second, taken = drone(TANK, has_fix=True, ticks=20_000), []
    take = second.controller.job.resume
    monkeypatch.setattr(
        second.controller.job, "resume", lambda *ticks: taken.append(len(ticks[1])) or take(*ticks)
    )
    logged(second, tmp_path, 7)
    assert sum(taken) / 2 == pytest.approx(115 if checkpoint == "whole" else 295, abs=10)
    assert not [tick for tick in range(20, 280) if second.commands[tick].flow_l_min.any()]
    assert second.commands[-1].flow_l_min.all()


def test_the_tank_outlasts_a_job_that_logged_nothing(tmp_path):
    first = logged(drone(TANK), tmp_path, 2)
    write_log(tmp_path / "job-002")
    resume(tmp_path, controller := Controller(first.settings), False)
    assert controller.job.tank_l == pytest.approx(first.commands[-1].tank_l, abs=0.001)


def test_a_job_resumed_with_another_model_holds_both(tmp_path, command):
    for index, digest in enumerate(["aaa", "bbb", "bbb"]):
        drive = drone(ticks=500 * index)
        cameras = {"top": {"model": {"name": "<b>.npz", "sha256": digest}, "parameters": {}}}
        log = LiveLog(tmp_path, drive.controller, False, cameras)
        log.add(drive.go(0.02))
        log.close()
    description = read_json(tmp_path / "log.json")
    setups = [description, *description["changes"]]
    assert [one["cameras"]["top"]["model"]["sha256"] for one in setups] == ["aaa", "bbb"]
    command("report", tmp_path)
    page = (tmp_path / "report/report.html").read_text("utf-8")
    assert "bbb" in page and "&lt;b&gt;.npz" in page
