"""The MAVLink side and the Lua script together, on a simulated clock."""

import os
import socket

import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.base.parameters import build
from canopy_spray.spray.settings import TICK_S
from canopy_spray.valves import autopilot as autopilot_module
from canopy_spray.valves.ardupilot import script_command
from canopy_spray.valves.autopilot import Autopilot
from canopy_spray.valves.ports import open_port
from canopy_spray.valves.preflight import check_outputs
from canopy_spray.valves.settings import MavlinkSettings, Ros2ControlSettings
from mavlink_peer import FakeArduPilot, FakePx4, MavlinkPeer, wait_until

ARDUPILOT = {"autopilot": "ardupilot", "outputs": ["a", "b"], "channels": [9, 10]}
PX4 = {"autopilot": "px4", "outputs": ["a", "b"], "channels": [1, 2], "hardware_timeout_s": 0.4}
OFF, ON = [0.0, 0.0], [1.0, 0.5]


class Bench:
    """An Autopilot wired straight to a fake one. The bench is the port between them."""

    def __init__(self, board):
        self.board, self.now_s = board, 100.0
        self.held = None  # A list here collects what is sent, in place of the board.
        self.hears = True

    def read(self):
        data, self.board.outbox[:] = b"".join(self.board.outbox), []
        return data if self.hears else b""

    def write(self, data):
        (self.board.receive if self.held is None else self.held.append)(data)

    def close(self):
        pass

    def run(self, seconds, levels=None):
        """With no levels, the computer is dead. Gives the pulses at the end."""
        for _ in range(round(seconds / TICK_S)):
            if levels is not None:
                self.link.poll(self.now_s)
                self.link.drive(np.array(levels), self.now_s)
            for _ in range(4):
                self.now_s += TICK_S / 4
                self.board.step(self.now_s)
        return list(self.board.pulses.values())

    def command(self, data):
        self.board.mav.tunnel_send(1, 1, 0, len(data), data.ljust(128, b"\0"))
        self.board.receive(self.board.outbox.pop())


@pytest.fixture
def connect(monkeypatch, tmp_path):
    benches = []

    def start(board, values=ARDUPILOT, **more):
        bench = Bench(board)
        monkeypatch.setattr(autopilot_module, "open_port", lambda _: bench)
        link = str(tmp_path / f"port{len(benches)}")
        bench.link = Autopilot(build(MavlinkSettings, {"link": link, **values, **more}))
        benches.append(bench)
        bench.run(2, [0.0] * len(board.pulses or board.channels))
        return bench

    yield start
    for bench in benches:
        bench.link.close()


@pytest.fixture(params=["ardupilot", "px4 with no acks"])
def either(request, connect):
    if request.param == "ardupilot":
        return connect(FakeArduPilot())
    return connect(FakePx4(acks=False), PX4)


def test_idle_is_sent_from_the_start_so_that_a_pump_controller_arms(either):
    assert either.board.commands > 10
    assert either.run(0.1, OFF) == [1000, 1000]


def test_on_and_off_take_one_poll_with_no_ack(either):
    for _ in range(3):
        assert either.run(TICK_S, ON) == [2000, 1500]
        assert either.run(TICK_S, OFF) == [1000, 1000]


def test_a_lost_off_is_repeated(either):
    either.run(0.2, ON)
    either.held = []
    assert either.run(TICK_S, OFF) == [2000, 1500]
    either.held = None
    assert either.run(0.06, OFF) == [1000, 1000]


def test_a_link_that_carries_only_outward_closes_the_valves_and_recovers(either):
    either.hears = False
    assert either.run(3.2, ON) == [1000, 1000]
    assert "no heartbeat" in either.link.fault.detail
    either.hears = True
    assert either.run(3, ON) == [2000, 1500]


def test_the_link_is_not_flooded(either):
    either.held = []
    for tick in range(50):
        either.run(TICK_S, [0.5 + tick / 100, 1])
    assert sum(map(len, either.held)) * 10 < 57_600 / 4


def test_repeated_acks_and_noise_are_harmless(connect):
    bench = connect(FakePx4(), PX4)
    for noise in np.random.default_rng(0).integers(0, 256, (50, 40), np.uint8):
        bench.board.mav.command_ack_send(187, 0)
        bench.board.outbox.append(noise.tobytes())
        assert bench.run(TICK_S, ON) == [2000, 1500]


@pytest.mark.parametrize("script_dies", [False, True])
def test_ardupilot_closes_by_itself_when_the_computer_or_the_script_dies(connect, script_dies):
    bench = connect(FakeArduPilot())
    assert bench.run(1, ON) == [2000, 1500]
    if script_dies:
        bench.board.kill_script()
    assert bench.run(0.32, ON if script_dies else None) == [1000, 1000]


def test_commands_held_up_in_a_stalled_router_open_nothing(connect):
    bench = connect(FakeArduPilot())
    bench.held = []
    bench.run(0.2, ON)
    bench.run(0.4)
    for data in bench.held:
        bench.board.receive(data)
        assert bench.run(TICK_S) == [1000, 1000]


def test_a_link_that_carries_only_inward_is_reported(connect):
    bench = connect(FakeArduPilot())
    assert bench.link.warning(bench.now_s) == ""
    bench.held = []
    bench.run(2, ON)
    assert "no timely commands" in bench.link.warning(bench.now_s)


@pytest.mark.parametrize("uptime_s", [0.0, 2**24 / 1000 - 3, 2**31 / 1000 - 3, 2**32 / 1000 - 3])
def test_the_autopilots_clock_may_restart_or_wrap(connect, uptime_s):
    bench = connect(FakeArduPilot())
    bench.board.boot_s = bench.now_s - uptime_s
    bench.board.load_script()
    bench.run(1, ON)
    assert all(bench.run(0.1, ON) == [2000, 1500] for _ in range(30))
    assert bench.run(0.32) == [1000, 1000]


def test_the_script_copes_with_a_longer_message_header(connect):
    assert connect(FakeArduPilot(header_bytes=20)).run(0.1, ON) == [2000, 1500]


def test_the_script_ignores_a_damaged_command_and_caps_a_lifetime(connect):
    bench = connect(FakeArduPilot())
    for place in range(19):
        damaged = bytearray(script_command(bench.board.millis(), 300, {9: 2000}))
        damaged[place] ^= 0x10
        bench.command(bytes(damaged))
        assert bench.run(TICK_S) == [1000, 1000]
    bench.command(script_command(bench.board.millis(), 60_000, {9: 2000}))
    assert bench.run(TICK_S) == [2000, 1000]
    assert bench.run(0.5) == [1000, 1000]


def test_a_channel_that_is_a_motor_is_never_touched(connect):
    bench = connect(FakeArduPilot(SERVO10_FUNCTION=33))
    bench.command(script_command(bench.board.millis(), 300, {9: 2000, 10: 2000}))
    assert bench.run(0.1, ON) == [2000, 0]
    assert "SERVO10_FUNCTION is 33" in bench.link.fault.detail


def test_the_script_stays_within_ardupilots_default_instruction_limit(connect):
    channels = list(range(1, 33))
    outputs = [f"n{channel}" for channel in channels]
    bench = connect(FakeArduPilot(channels), channels=channels, outputs=outputs)
    counted = bench.board.lua.execute(b"""
        return function(update)
          local hundreds = 0
          debug.sethook(function() hundreds = hundreds + 1 end, "", 100)
          update()
          debug.sethook()
          return 100 * hundreds
        end""")
    for count in range(8):
        bench.link.drive(np.full(32, count % 2), bench.now_s)
    assert 0 < counted(bench.board.update) < 10_000
    assert set(bench.board.pulses.values()) == {2000}


@pytest.mark.parametrize(
    ("board", "values", "fault"),
    [
        (lambda: FakeArduPilot(script=False), ARDUPILOT, "script is not running"),
        (lambda: FakeArduPilot(SERVO9_TRIM=1500), ARDUPILOT, "SERVO9_TRIM is 1500, not 1000"),
        (lambda: FakeArduPilot(), PX4, "not PX4"),
        (lambda: FakeArduPilot(), ARDUPILOT | {"system_id": 2}, "no heartbeat"),
        (lambda: FakePx4(PWM_AUX_FAIL1=1500), PX4, "PWM_AUX_FAIL1 is 1500"),
        (lambda: FakePx4(PWM_AUX_DIS1=900), PX4, "PWM_AUX_DIS1 is 900"),
        (lambda: FakePx4(PWM_AUX_REV=6), PX4, "PWM_AUX_REV is 6, not 4"),
        (lambda: FakePx4(PWM_AUX_FUNC2=0), PX4, "no pin found for Actuator Set 2"),
    ],
)
def test_nothing_opens_on_a_wrongly_set_autopilot(connect, board, values, fault):
    bench = connect(board(), values)
    assert max(bench.run(1, ON)) <= 1000
    assert max(bench.run(1)) <= 1000  # Nor once the node has been stopped to put it right.
    assert fault in bench.link.fault.detail


def test_a_parameter_changed_in_the_field_is_noticed(connect):
    bench = connect(FakeArduPilot())
    bench.board.parameters["SERVO9_TRIM"] = 1500
    assert bench.run(10, ON) == [1000, 1000]
    bench.board.parameters["SERVO9_TRIM"] = 1000
    assert bench.run(11, ON) == [2000, 1500]


def test_a_valve_that_is_off_at_the_long_pulse(connect):
    inverted = {"off_us": [2000, 1000], "full_us": [1000, 2000]}
    for board, values in (
        (FakeArduPilot(SERVO9_TRIM=2000), ARDUPILOT),
        (FakePx4(PWM_AUX_DIS1=2000, PWM_AUX_REV=1), PX4),
    ):
        bench = connect(board, values, **inverted)
        assert bench.run(0.1, OFF) == [2000, 1000]
        assert bench.run(0.1, ON) == [1000, 1500]


def test_a_disarmed_px4_is_reported_and_other_actuators_are_left_alone(connect):
    bench = connect(FakePx4(), PX4)
    bench.board.armed = False
    bench.run(1.1, ON)
    assert "disarmed" in bench.link.warning(bench.now_s)
    assert np.isnan(bench.board.values[2:]).all()


def test_preflight_passes_a_right_set_up_and_drives_nothing():
    for board, values in ((FakeArduPilot(), ARDUPILOT), (FakePx4(), PX4)):
        with MavlinkPeer(board) as peer:
            checks = check_outputs(build(MavlinkSettings, {"link": peer.link, **values}), 30)
        assert [check.ok for check in checks] == [True] * 4
        assert board.commands == 0


def test_preflight_asks_a_running_output_and_leaves_it_the_link(connect, tmp_path):
    connect(FakeArduPilot(SERVO9_TRIM=1500, script=False))
    values = {"link": str(tmp_path / "port0"), **ARDUPILOT}
    checks = check_outputs(build(MavlinkSettings, values), patience_s=0)
    trim, script = (check.fix for check in checks if not check.ok)
    assert "set SERVO9_TRIM to 1000" in trim
    assert "nozzles script" in script
    (check,) = check_outputs(build(MavlinkSettings, values | {"channels": [5, 6]}), 0)
    assert "other settings" in check.detail
    with pytest.raises(InputError, match="another valve output"):
        Autopilot(build(MavlinkSettings, values))


def test_preflight_names_a_missing_device_or_catch_test(tmp_path):
    (check,) = check_outputs(build(MavlinkSettings, {"link": f"{tmp_path}/tty", **ARDUPILOT}))
    assert not check.ok and "cannot open link" in check.detail
    values = {"outputs": ["a", "pump"], "command_topic": "commands", "hardware_timeout_s": 0.4}
    values |= {"pump": {"controls": "flow", "catch_test": tmp_path / "pump.csv"}}
    (check,) = check_outputs(build(Ros2ControlSettings, values))
    assert not check.ok and "no such file" in check.detail


def test_a_listening_link_answers_whoever_calls():
    with socket.socket(type=socket.SOCK_DGRAM) as router:
        with socket.socket(type=socket.SOCK_DGRAM) as spare:
            spare.bind(("127.0.0.1", 0))
            address = spare.getsockname()
        link = "udpin:{}:{}".format(*address)
        port = open_port(build(MavlinkSettings, {"link": link, **ARDUPILOT}))
        port.write(b"to nobody")
        router.sendto(b"hello", address)
        assert wait_until(port.read) == b"hello"
        port.write(b"back")
        router.settimeout(30)
        assert router.recv(100) == b"back"
        port.close()


def test_a_serial_link_that_is_full_or_unplugged_never_blocks_and_comes_back(tmp_path):
    pytest.importorskip("serial", reason="pyserial is not installed")
    device = tmp_path / "tty"

    def plug_in():
        far_end, near_end = os.openpty()
        device.symlink_to(os.ttyname(near_end))
        os.close(near_end)
        return far_end

    far_end = plug_in()
    port = open_port(build(MavlinkSettings, {"link": str(device), **ARDUPILOT}))
    for _ in range(1000):
        port.write(bytes(1000))
    os.close(far_end)
    device.unlink()
    assert port.read() == b""
    port.write(b"lost")
    far_end = plug_in()
    port.read()
    os.write(far_end, b"hello")
    assert wait_until(port.read) == b"hello"
    port.close()
    os.close(far_end)
