import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import build
from canopy_spray.spray.nozzles.shared_pump import SharedPump
from canopy_spray.valves.flow_gate import SILENT, FlowCommand
from canopy_spray.valves.levels import Levels
from canopy_spray.valves.settings import MavlinkSettings, OutputSettings, Ros2ControlSettings
from canopy_spray.valves.status_text import StatusText

WALL_S = 1.7e9
OPEN = FlowCommand(["b", "a"], [1.0, 2.0], [0.25, 0.5], WALL_S)
SIZES_L_MIN = np.array([2.0, 2.0, 4.0])


def open_levels(outputs=("a", "b")):
    levels = Levels(build(OutputSettings, {"outputs": outputs}))
    levels.gate.offer(OPEN, WALL_S, 0.0)
    return levels


def shared_pump(settings):
    return SharedPump(settings.pump, settings.nozzles)


def boom(controls="flow", **pump):
    pump = pump or {"section_flow_l_min": SIZES_L_MIN.tolist()}
    values = {"outputs": ["a", "b", "c", "pump"], "pump": {"controls": controls, **pump}}
    return build(OutputSettings, values)


def test_nozzles_are_matched_by_name_and_close_when_the_controller_goes_quiet():
    levels = open_levels()
    assert levels.at(0.29).tolist() == [0.5, 0.25]
    assert levels.at(0.31).tolist() == [0, 0]
    assert levels.gate.hold(0.31) == SILENT


def test_a_late_command_gets_only_the_rest_of_its_life():
    levels = open_levels()
    levels.gate.offer(OPEN, WALL_S + 0.2, 0.2)
    assert not levels.at(0.31).any()


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({"simulated": True}, "simulated"),
        ({"stamp_s": WALL_S - 1}, "old"),
        ({"stamp_s": 0.0}, "old"),
        ({"stamp_s": WALL_S + 1}, "future"),
        ({"stamp_s": WALL_S - 0.1}, "order"),
        ({"nozzles": ["a", "c"]}, "names"),
        ({"nozzles": ["a", "a"]}, "names"),
        ({"duty": []}, "range"),
        ({"duty": [math.nan, 0.5]}, "range"),
        ({"duty": [50.0, 0.5]}, "range"),
        ({"flow_l_min": [math.inf, 1.0]}, "range"),
        ({"flow_l_min": [-1.0, 1.0]}, "range"),
    ],
)
def test_a_bad_command_closes_everything_and_good_ones_between_cause_no_chatter(change, reason):
    levels = open_levels()
    levels.gate.offer(replace(OPEN, **change), WALL_S, 0.01)
    levels.gate.offer(OPEN, WALL_S, 0.02)
    assert not levels.at(0.02).any()
    assert reason in levels.gate.hold(0.02)
    levels.gate.offer(replace(OPEN, stamp_s=WALL_S + 1), WALL_S + 1, 1.0)
    assert levels.at(1.0).all()


def test_spraying_resumes_after_the_clock_steps_back():
    levels = open_levels()
    levels.gate.offer(replace(OPEN, stamp_s=WALL_S - 60), WALL_S - 60, 0.4)
    assert levels.at(0.4).all()


def test_no_flow_means_closed_whatever_the_duty():
    levels = open_levels()
    levels.gate.offer(replace(OPEN, flow_l_min=[0.0, 2.0]), WALL_S, 0.0)
    assert levels.at(0.0).tolist() == [0.5, 0]


def test_the_keep_alive_output_toggles_while_the_valves_are_closed():
    levels = open_levels(["keep_alive", "a", "b"])
    assert [levels.at(at_s)[0] for at_s in (5.05, 5.15, 5.25)] == [1, 0, 1]


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(["flow", "pressure"]),
    st.lists(st.tuples(*[st.just(0.0) | st.floats(0.01, 6)] * 3), min_size=1, max_size=6),
)
def test_a_shared_pump_never_overdoses_nor_runs_against_shut_sections(controls, commands):
    pump = shared_pump(boom(controls))
    for wanted in map(np.array, commands):
        share = pump.share(wanted)
        sizes = SIZES_L_MIN * share.is_open
        if controls == "pressure":
            given_l_min = sizes * math.sqrt(share.pump)
        else:
            given_l_min = share.pump * SIZES_L_MIN.sum() * sizes / max(sizes.sum(), 1e-9)
        assert (given_l_min <= wanted + 1e-3).all()
        assert given_l_min == pytest.approx(share.flow_l_min, abs=1e-3)
        assert (share.pump > 0) == share.is_open.any() == wanted.any()


def test_a_section_that_wants_a_trickle_does_not_starve_the_rest():
    share = shared_pump(boom()).share(np.array([0.1, 2, 4]))
    assert share.flow_l_min.tolist() == [0, 2, 4]
    assert share.pump == 0.75


def test_a_section_at_the_tipping_point_does_not_chatter():
    pump = shared_pump(boom())
    opens = [pump.share(np.array([flow, 2, 0])).is_open[0] for flow in (1.02, 0.98) * 3]
    assert all(opens)


def test_a_pumps_catch_test_sets_its_command(tmp_path):
    rows = [f"{n},{d},60,{ml}" for n in "abc" for d, ml in ((0.2, 0), (0.6, 1500), (1, 2000))]
    (tmp_path / "pump.csv").write_text("\n".join(["nozzle,duty,seconds,millilitres", *rows]))
    wanted = np.array([1.5, 0, 0])
    for controls, command in (("pressure", 0.6), ("flow", 0.2 + 0.4 / 3)):
        pump = shared_pump(boom(controls, catch_test=tmp_path / "pump.csv"))
        assert pump.share(wanted).pump == pytest.approx(command)


def test_under_dosing_is_named_and_counted():
    levels = Levels(boom())
    for at_s in np.arange(0, 6.01, 0.1):
        command = FlowCommand("abc", [1.5, 1.5, 4.0], [1.0] * 3, WALL_S + at_s)
        levels.gate.offer(command, WALL_S + at_s, at_s)
        assert levels.at(at_s).tolist() == [1, 1, 1, 0.75]
    assert levels.under_dosed(6.0) == ["c"]
    assert levels.missed_l == pytest.approx([0, 0, 0.1])
    assert levels.under_dosed(10.0) == []


def test_status_text_is_paced_and_the_newest_is_never_lost():
    status, said = StatusText(), []
    status.set("valves", "é" * 24 + "xé")
    for tick in range(500):
        status.set("controller", f"reason {min(tick, 150)}")
        said += filter(None, [status.due(tick / 50)])
    assert said == [("é" * 24 + "x").encode(), b"reason 50", b"reason 100", b"reason 150"]


MAVLINK = {
    "link": "udpout:127.0.0.1:9",
    "autopilot": "ardupilot",
    "outputs": ["a", "b"],
    "channels": [1, 2],
}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"autopilot": "px4"}, "then set hardware_timeout_s"),
        ({"autopilot": "px4", "channels": [9, 10]}, "from 1 to 6"),
        ({"link": "udp://@"}, "write udpin"),
        ({"link": "udpin:127.0.0.1:99999"}, "write udpin"),
        ({"channels": [9, 9]}, "2 different values"),
        ({"outputs": ["a", "a"]}, "a twice"),
        ({"outputs": ["a", "pump"]}, "pump.controls is missing"),
        ({"outputs": ["a", "pump"], "pump.controls": "flow"}, "set one of"),
        ({"pump.controls": "flow"}, "add pump to outputs"),
        ({"off_us": 2000}, "must differ"),
        ({"off_us": [1000] * 3}, "write one, or 2"),
    ],
)
def test_unsafe_wiring_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        build(MavlinkSettings, MAVLINK | change)


def test_ros2_control_refuses_to_start_without_a_hardware_timeout():
    with pytest.raises(InputError, match="then set hardware_timeout_s"):
        build(Ros2ControlSettings, {"outputs": ["a"], "command_topic": "valves/commands"})
