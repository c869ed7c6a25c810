"""A stand-in autopilot for the valve output to talk to.

`FakeArduPilot` runs the shipped Lua script against a model of ArduPilot's servo layer, and
`FakePx4` models the Actuator Set outputs. Both take time as an argument. `MavlinkPeer` runs one
in real time on a UDP port of 127.0.0.1:

    with MavlinkPeer(FakeArduPilot(channels=[9, 10])) as peer:
        ...  # Start mavlink_valves with link: peer.link
        opened_s = peer.wait_for({9: 2000})
        closed_s = peer.wait_for({9: 1000, 10: 1000})  # On time.monotonic(); see also .history
"""

import math
import select
import socket
import struct
import threading
import time

import pytest

from canopy_spray.valves.ardupilot import script_command, script_text

mavlink = pytest.importorskip("pymavlink.dialects.v20.common", reason="pymavlink is not installed")
lua53 = pytest.importorskip("lupa.lua53", reason="lupa is not installed")

# What scripts see of the firmware. Methods are called with a colon, so `self` comes first.
BINDINGS = b"""
local board = ...
local function method(call) return function(_, ...) return call(...) end end
millis = function() return { toint = function() return board.millis() end } end
param = { get = method(board.get_parameter) }
mavlink = {
  init = method(board.init_queue),
  register_rx_msgid = method(board.register),
  receive_chan = function()
    local message = board.next_message()
    if message then return message, 2 end
  end,
  send_chan = method(board.send_on),
}
SRV_Channels = {
  set_output_scaled = method(board.set_scaled),
  set_output_pwm_chan_timeout = method(board.override),
}
"""


class FakeAutopilot:
    """`receive` takes bytes, `step` advances, and `outbox` collects bytes. `pulses` is in µs."""

    def __init__(self, parameters):
        self.parameters = parameters
        self.pulses, self.texts, self.outbox = {}, [], []
        self.commands = 0
        self.armed = True
        self.now_s = 0.0
        self._heartbeat_s = -math.inf
        self.mav = mavlink.MAVLink(self, 1, 1)
        self.mav.robust_parsing = True

    def write(self, data):
        self.outbox.append(data)

    def receive(self, data):
        for message in self.mav.parse_buffer(data) or ():
            if getattr(message, "target_system", 0) not in (0, self.mav.srcSystem):
                continue
            if message.get_type() == "STATUSTEXT":
                self.texts.append(message.text)
            elif message.get_type() == "PARAM_REQUEST_READ":
                if (name := message.param_id) in self.parameters:
                    value = self.encode(self.parameters[name])
                    self.mav.param_value_send(name.encode(), *value, len(self.parameters), 65535)
            else:
                self.handle(message)

    def step(self, now_s):
        self.now_s = now_s
        if now_s - self._heartbeat_s >= 1:
            self._heartbeat_s = now_s
            self.mav.heartbeat_send(2, self.heartbeat_id, 128 * self.armed, 0, 4)


class FakeArduPilot(FakeAutopilot):
    """After SRV_Channels.cpp: an output starts with no pulse and keeps any that it is given,
    until its function gets a scaled value. From then it returns to that when an override ends."""

    heartbeat_id = mavlink.MAV_AUTOPILOT_ARDUPILOTMEGA

    def __init__(self, channels=(9, 10), *, script=True, header_bytes=12, **parameters):
        wired = {}
        for index, channel in enumerate(channels):
            wired |= {f"SERVO{channel}_FUNCTION": 94 + index % 16, f"SERVO{channel}_TRIM": 1000}
        super().__init__(wired | parameters)
        self.pulses = dict.fromkeys(channels, 0)
        self.boot_s = None
        self._header_bytes = header_bytes
        self._scaled, self._override_ends_s = set(), {}
        self._queue, self._queue_length, self._registered = [], 0, set()
        self.update, self._due_s = None, -math.inf
        self.lua = lua53.LuaRuntime(encoding=None)
        if script:
            self.load_script()

    def load_script(self):
        calls = {
            b"millis": self.millis,
            b"get_parameter": lambda name: self.parameters.get(name.decode()),
            b"send_on": self._send_on,
            b"init_queue": lambda length, _: setattr(self, "_queue_length", length),
            b"register": self._registered.add,
            b"next_message": lambda: self._queue.pop(0) if self._queue else None,
            b"set_scaled": self._set_scaled,
            b"override": self._override,
        }
        self.lua.execute(BINDINGS, self.lua.table_from(calls))
        self.update, _ = self.lua.execute(script_text().encode())

    def _send_on(self, channel, message_id, payload):
        """The port is private, so there is no `gcs` to broadcast with."""
        assert (channel, message_id) == (2, mavlink.MAVLINK_MSG_ID_NAMED_VALUE_FLOAT)
        boot_ms, value, name = struct.unpack("<If10s", payload)
        self.mav.named_value_float_send(boot_ms, name.rstrip(b"\0"), value)

    def kill_script(self):
        self.update = None

    def millis(self):
        return (int((self.now_s - self.boot_s) * 1000) + 2**31) % 2**32 - 2**31

    def encode(self, value):
        return value, mavlink.MAV_PARAM_TYPE_INT16

    def handle(self, message):
        if message.get_msgId() in self._registered and len(self._queue) < self._queue_length:
            payload = bytes(message.get_msgbuf()[10:-2])
            self.commands += message.payload_length > len(script_command(0, 0, {}))
            self._queue.append(bytes(self._header_bytes) + payload.ljust(264, b"\0"))

    def _set_scaled(self, function, value):
        assert value == 0, "only zero, which gives the trim, is modelled"
        self._scaled |= {
            n for n in self.pulses if self.parameters[f"SERVO{n}_FUNCTION"] == function
        }

    def _override(self, index, pulse_us, timeout_ms):
        assert all(isinstance(number, int) for number in (index, pulse_us, timeout_ms))
        assert 0 <= index < 32 and 0 <= pulse_us < 2**16 and 0 < timeout_ms < 2**16
        self.pulses[index + 1] = pulse_us
        self._override_ends_s[index + 1] = self.now_s + timeout_ms / 1000

    def step(self, now_s):
        super().step(now_s)
        if self.boot_s is None:
            self.boot_s = now_s - 20
        if self.update and now_s >= self._due_s:
            self.update, delay_ms = self.update()
            self._due_s = now_s + delay_ms / 1000
        for channel in self._scaled:
            if now_s >= self._override_ends_s.get(channel, -math.inf):
                self.pulses[channel] = self.parameters[f"SERVO{channel}_TRIM"]


class FakePx4(FakeAutopilot):
    """Actuator Set n is on pin AUX n. Outputs hold their value, and acks are optional."""

    heartbeat_id = mavlink.MAV_AUTOPILOT_PX4

    def __init__(self, channels=(1, 2), *, acks=True, **parameters):
        wired = {"PWM_AUX_REV": 0}
        for pin in range(1, 9):
            standard = {"FUNC": (300 + pin) * (pin in channels), "DIS": 1000, "FAIL": -1}
            standard |= {"MIN": 1000, "MAX": 2000}
            wired |= {f"PWM_AUX_{what}{pin}": value for what, value in standard.items()}
        super().__init__(wired | parameters)
        self.channels, self.acks = channels, acks
        self.values = [math.nan] * 6

    def encode(self, value):
        return struct.unpack("<f", struct.pack("<i", value))[0], mavlink.MAV_PARAM_TYPE_INT32

    def handle(self, message):
        if message.get_type() == "COMMAND_LONG" and (message.command, message.param7) == (187, 0):
            self.commands += 1
            self.values = [getattr(message, f"param{n}") for n in range(1, 7)]
            if self.acks:
                self.mav.command_ack_send(187, mavlink.MAV_RESULT_ACCEPTED)

    def step(self, now_s):
        super().step(now_s)
        for pin in self.channels:
            idle, low, high = (self.parameters[f"PWM_AUX_{x}{pin}"] for x in ("DIS", "MIN", "MAX"))
            value = self.values[pin - 1] * (-1) ** (self.parameters["PWM_AUX_REV"] >> pin - 1 & 1)
            driven = self.armed and not math.isnan(value)
            self.pulses[pin] = round(low + (high - low) * (value + 1) / 2) if driven else idle


def wait_until(condition, timeout_s=30, what=lambda: ""):
    """Gives the condition's first true value."""
    deadline_s = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline_s, f"waited {timeout_s} s in vain {what()}"
        time.sleep(0.01)
    return result


class MavlinkPeer:
    """`history` holds (time.monotonic(), pulses) for every change of the outputs."""

    def __init__(self, autopilot):
        self.autopilot = autopilot
        self.history = [(time.monotonic(), {})]
        self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
        self._socket.bind(("127.0.0.1", 0))
        self.link = f"udpout:127.0.0.1:{self._socket.getsockname()[1]}"
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._serve, daemon=True)

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._done.set()
        self._thread.join()
        self._socket.close()

    def wait_for(self, pulses, timeout_s=30):
        """Wait until the outputs have these pulses. Gives the time since when they have."""

        def since_s():
            found_s = None
            for changed_s, seen in reversed(self.history[:]):
                if not pulses.items() <= seen.items():
                    break
                found_s = changed_s
            return found_s

        return wait_until(since_s, timeout_s, lambda: f"for {pulses}: {self.history[-3:]}")

    def _serve(self):
        caller = None
        while not self._done.is_set():
            if select.select([self._socket], [], [], 0.005)[0]:
                data, caller = self._socket.recvfrom(4096)
                self.autopilot.receive(data)
            self.autopilot.step(time.monotonic())
            if self.autopilot.pulses != self.history[-1][1]:
                self.history.append((time.monotonic(), dict(self.autopilot.pulses)))
            while self.autopilot.outbox:
                data = self.autopilot.outbox.pop(0)
                if caller:
                    self._socket.sendto(data, caller)
