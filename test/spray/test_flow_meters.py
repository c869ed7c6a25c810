"""A sprayer whose meters trail the liquid, smooth it and are noisy."""

from types import SimpleNamespace

import numpy as np
import pytest

from canopy_spray.joblog.live_log import LiveLog
from canopy_spray.messages.control import ControlListener
from canopy_spray.spray.status import Status
from drive import drone, held_for
from spray_logs import record_of, summary_of

KINDS = ["joint_state", "float32"]


class Metered:
    """`gives` is each nozzle's real flow for its command, and `leak_l_min` adds to it."""

    def __init__(self, kind, *changes, **state):
        meter = {"meter": {"topic": "meter", "kind": kind}, "job.tank_l": 100}
        self.drive = drive = drone(meter, *changes, **state)
        self.gives, self.leak_l_min, self.is_silent = np.ones(2), np.zeros(2), False
        self.true_l, self._reading_l_min = 0.0, np.zeros(2)
        self._noise = np.random.default_rng(0)
        inputs = ControlListener(drive.controller).inputs()
        (self._input,) = [one for one in inputs if one.topic == "meter"]
        drive.before_tick = self._measure

    def _measure(self):
        drive = self.drive
        commanded = drive.commands[-8].flow_l_min if len(drive.commands) > 8 else np.zeros(2)
        flow_l_min = commanded * self.gives + self.leak_l_min
        self.true_l += flow_l_min.sum() * 0.02 / 60
        self._reading_l_min += 0.1 * (flow_l_min - self._reading_l_min)
        if drive.ticks % 5 == 0 and not self.is_silent:
            reading = self._reading_l_min * self._noise.normal(1, 0.05, 2) + 0.01
            message = SimpleNamespace(
                name=["right", "left"], velocity=reading[::-1], data=sum(reading)
            )
            self._input.hear(message, drive.now_s)

    def faults(self):
        return {count.fault for one in self.drive.commands for count in one.metered} - {""}

    def log(self, folder):
        log = LiveLog(folder, self.drive.controller, simulated=False)
        for command in self.drive.commands:
            log.add(command)
        log.close()
        return folder


def trees(every_m):
    return lambda place_m, _: (place_m.real % every_m < every_m / 2).astype(float)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("every_m", [1.6, 5, 14])
@pytest.mark.parametrize("lags_s", [(0.2, 0.2), (0.05, 0.1)])
def test_a_sound_sprayer_raises_no_fault_among_trees(kind, every_m, lags_s):
    lags = dict(zip(("valve.open_lag_s", "valve.close_lag_s"), lags_s, strict=True))
    sprayer = Metered(kind, lags, cover=trees(every_m))
    sprayer.drive.go(25)
    assert not sprayer.faults() and not sprayer.drive.controller.arming.latched


@pytest.mark.parametrize("every_m", [5, 1000])
def test_a_blocked_nozzle_is_named_in_seconds_and_the_other_goes_on(every_m, tmp_path):
    sprayer = Metered("joint_state", cover=trees(every_m))
    sprayer.drive.go(5)
    sprayer.gives[1] = 0.1
    assert held_for(sprayer.drive.go(4)) == ["", "nozzle_blocked"]
    assert set(summary_of(sprayer.log(tmp_path))["missed_m"]) == {"under_dosed", "nozzle_blocked"}
    sprayer.gives[1] = 1
    sprayer.drive.controller.arm(sprayer.drive.now_s)
    assert held_for(sprayer.drive.go(5)) == ["", ""]


def test_one_meter_for_all_shows_a_blocked_nozzle_as_too_little(tmp_path):
    sprayer = Metered("float32")
    sprayer.drive.go(5)
    sprayer.gives[1] = 0
    status = Status(sprayer.drive.controller)
    status.update(sprayer.drive.go(3), 0)
    assert status.text == "spray on; flow meter total low"
    assert not summary_of(sprayer.log(tmp_path))["complete"]


@pytest.mark.parametrize("kind", KINDS)
def test_an_empty_tank_stops_the_spray_until_it_is_armed_again(kind):
    sprayer = Metered(kind, cover=trees(5))
    sprayer.drive.go(5)
    sprayer.gives[:] = 0
    assert held_for(sprayer.drive.go(4)) == held_for(sprayer.drive.go(5)) == ["no_flow"] * 2
    sprayer.gives[:] = 1
    sprayer.drive.controller.arm(sprayer.drive.now_s)
    assert held_for(sprayer.drive.go(6)) == ["", ""]


@pytest.mark.parametrize("kind", KINDS)
def test_flow_through_shut_valves_is_a_leak(kind):
    sprayer = Metered(kind, cover=lambda place_m, _: np.zeros(place_m.shape))
    sprayer.drive.go(5)
    assert sprayer.drive.commands[-1].tank_l == 100  # the meter's offset is no flow
    sprayer.leak_l_min[0] = 1.0
    assert held_for(sprayer.drive.go(2)) == ["leak"] * 2


@pytest.mark.parametrize("kind", KINDS)
def test_the_tank_and_the_record_use_measured_litres_and_say_so(kind, command, tmp_path):
    sprayer = Metered(kind, has_fix=True)
    sprayer.gives[:] = 1.1
    sprayer.drive.go(20)
    sprayer.drive.controller.arming.stop()
    assert 100 - sprayer.drive.go(2).tank_l == pytest.approx(sprayer.true_l, rel=0.015)
    (row,) = record_of(command, sprayer.log(tmp_path))
    assert row["flow_basis"] == "measured"
    assert float(row["mix_used_l"]) == pytest.approx(sprayer.true_l, rel=0.015)
    assert "By the flow meter" in (tmp_path / "report/report.html").read_text()


def test_while_the_meter_is_silent_the_commands_count_and_the_record_says_how_much(
    command, tmp_path
):
    sprayer = Metered("joint_state", has_fix=True)
    sprayer.drive.go(9)
    sprayer.is_silent = True
    last = sprayer.drive.go(11)
    assert last.flow_l_min.all() and 100 - last.tank_l == pytest.approx(sprayer.true_l, rel=0.03)
    with (sprayer.log(tmp_path) / "meter.csv").open("ab") as file:
        file.write(b"1800000019.0,left,9\xff9,0.0")  # torn by a power cut
    (row,) = record_of(command, tmp_path)
    assert row["flow_basis"].endswith("% measured, the rest commanded")
    assert int(row["flow_basis"][:2]) == pytest.approx(50, abs=3)
    assert float(row["mix_used_l"]) == pytest.approx(sprayer.true_l, rel=0.03)
