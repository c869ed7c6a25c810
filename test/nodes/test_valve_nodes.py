"""The outputs and the catch test as real processes, seen from the valves' side."""

import signal
import subprocess
import sys
import threading
import time

import pytest
import yaml

from canopy_spray.valves.ardupilot import SCRIPT_NAME, script_text
from mavlink_peer import FakeArduPilot, FakePx4, MavlinkPeer, wait_until

OPEN, CLOSED = {9: 2000, 10: 1500}, {9: 1000, 10: 1000}
ARDUPILOT = {"autopilot": "ardupilot", "outputs": ["a", "b"], "channels": [9, 10]}
ROS2_CONTROL = {
    "outputs": ["a", "b"],
    "command_topic": "boom/commands",
    "hardware_timeout_s": 0.4,
    "manager": "",
}
PATIENT = {"timeout_s": 0.5}  # for a busy machine


class Neighbour:
    """The rest of the ROS graph: a controller if asked, and a listener."""

    def __init__(self):
        import rclpy
        from diagnostic_msgs.msg import DiagnosticArray
        from rclpy.executors import SingleThreadedExecutor
        from std_msgs.msg import Float64MultiArray

        self._context = rclpy.Context()
        self._context.init()
        self._node = node = rclpy.create_node("neighbour", context=self._context)
        self.commands, self.health = [], []
        self.duty, self.frame, self.age_s = None, "base_link", 0.0
        node.create_subscription(
            Float64MultiArray, "boom/commands", lambda one: self.commands.append([*one.data]), 50
        )
        node.create_subscription(
            DiagnosticArray, "/diagnostics", lambda one: self.health.extend(one.status), 10
        )
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(node)
        self._done = threading.Event()
        self._thread = threading.Thread(target=self._spin)
        self._thread.start()

    def _spin(self):
        while not self._done.is_set():
            self._executor.spin_once(timeout_sec=0.05)

    def control(self, duty):
        from rclpy.qos import DurabilityPolicy, QoSProfile
        from sensor_msgs.msg import JointState
        from std_msgs.msg import String

        def tick():
            if duty := self.duty:
                message = JointState(name=["a", "b"], velocity=[2 * one for one in duty])
                message.effort, message.header.frame_id = duty, self.frame
                stamp = message.header.stamp
                stamp.sec, stamp.nanosec = divmod(time.time_ns() - int(self.age_s * 1e9), 10**9)
                flow.publish(message)

        self.duty = duty
        flow = self._node.create_publisher(JointState, "spray/flow", 1)
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self._node.create_publisher(String, "spray/status", latched).publish(String(data="no_fix"))
        self._node.create_timer(0.02, tick)

    def wait_for(self, command):
        wait_until(lambda: self.commands[-1:] == [command], what=lambda: self.commands[-3:])

    def wait_for_health(self, words):
        self.health.clear()
        return wait_until(lambda: [one for one in self.health if words in one.message])[-1]

    def close(self):
        self._done.set()
        self._thread.join()
        self._node.destroy_node()
        self._context.shutdown()


@pytest.fixture
def neighbour(ros_domain):
    one = Neighbour()
    yield one
    one.close()


@pytest.fixture
def config(tmp_path):
    def write(values):
        kind = "mavlink_valves" if "link" in values else "ros2_control_valves"
        path = tmp_path / "sprayer.yaml"
        path.write_text(yaml.safe_dump({f"/**/{kind}": {"ros__parameters": PATIENT | values}}))
        return kind, path

    return write


@pytest.fixture
def start(ros_domain, config):
    """Starts the output node for some settings, or with `test` words the catch test."""
    processes = []

    def launch(values, test=None):
        kind, path = config(values)
        words = ["canopy_spray.nodes", kind, "--ros-args", "--params-file", path]
        if test is not None:
            words = ["canopy_spray", "nozzles", "test", "--config", path, *test]
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        processes.append(subprocess.Popen([sys.executable, "-m", *words], text=True, **pipes))
        return processes[-1]

    yield launch
    for process in processes:
        process.kill()
        process.wait()


def test_ardupilot_closes_on_every_fault_of_the_controller_or_the_node(neighbour, start):
    neighbour.control([1.0, 0.5])
    with MavlinkPeer(FakeArduPilot()) as peer:
        node = start(ARDUPILOT | {"link": peer.link})
        faults = [("duty", [0.0, 0.0], "ready"), ("frame", "simulated", "simulated time")]
        faults += [("age_s", 5.0, "old"), ("duty", None, "no commands")]
        for name, value, reason in faults:
            peer.wait_for(OPEN)
            before = getattr(neighbour, name)
            setattr(neighbour, name, value)
            neighbour.wait_for_health(reason)
            peer.wait_for(CLOSED)
            if value is None:
                texts = {"no_fix", "Valves: no commands from the controller"}
                wait_until(lambda texts=texts: texts <= set(peer.autopilot.texts))
            setattr(neighbour, name, before)
        peer.wait_for(OPEN)
        node.send_signal(signal.SIGSTOP)
        peer.wait_for(CLOSED)
        node.send_signal(signal.SIGCONT)
        peer.wait_for(OPEN)
        node.kill()
        peer.wait_for(CLOSED)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_px4_which_holds_its_outputs_and_sends_no_ack_is_left_closed(neighbour, start, number):
    neighbour.control([1.0, 0.5])
    px4 = {"autopilot": "px4", "channels": [1, 2], "hardware_timeout_s": 0.4}
    with MavlinkPeer(FakePx4(acks=False)) as peer:
        node = start(ARDUPILOT | px4 | {"link": peer.link})
        peer.wait_for({1: 2000, 2: 1500})
        node.send_signal(number)
        assert node.wait(30) == 0
        peer.wait_for({1: 1000, 2: 1000})


def test_ros2_control_idles_from_the_start_follows_and_ends_closed(neighbour, start):
    node = start(ROS2_CONTROL | {"outputs": ["b", "a"], "off_value": -1, "full_value": [3, 1]})
    neighbour.wait_for([-1, -1])
    neighbour.control([1.0, 0.5])
    for silence in (None, [0.0, 0.0]):
        neighbour.wait_for([1, 1])
        neighbour.duty = silence
        neighbour.wait_for([-1, -1])
        neighbour.duty = [1.0, 0.5]
    neighbour.wait_for([1, 1])
    node.send_signal(signal.SIGINT)
    assert node.wait(30) == 0
    neighbour.wait_for([-1, -1])


def test_a_subscriber_that_no_manager_vouches_for_is_not_ready(neighbour, start):
    start({key: value for key, value in ROS2_CONTROL.items() if key != "manager"})
    neighbour.control([1.0, 0.5])
    neighbour.wait_for([1.0, 0.5])
    assert "set manager" in neighbour.wait_for_health("controller_manager").message


def test_a_shared_pump_reports_under_dosing_and_its_keep_alive_ends_with_it(neighbour, start):
    pump = {"controls": "flow", "section_flow_l_min": 2}
    node = start(ROS2_CONTROL | {"outputs": ["a", "b", "pump", "keep_alive"], "pump": pump})
    neighbour.control([1.0, 0.75])
    for pulse in (0, 1, 0):
        neighbour.wait_for([1, 1, 0.75, pulse])
    (missed,) = neighbour.wait_for_health("pump under-doses a").values
    assert missed.key == "under_dosed_l.a" and float(missed.value) > 0
    node.terminate()
    assert node.wait(30) == 0
    neighbour.wait_for([0, 0, 0, 0])


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        (ROS2_CONTROL | {"use_sim_time": True}, "never run on simulated time"),
        ({"outputs": ["a"], "command_topic": "boom/commands"}, "set hardware_timeout_s"),
    ],
)
def test_an_unsafe_output_refuses_to_start(start, values, cause):
    node = start(values)
    (line,) = node.communicate(timeout=60)[1].splitlines()
    assert node.returncode == 2 and cause in line


def test_the_catch_test_opens_each_nozzle_in_turn_and_writes_its_table(start, tmp_path):
    table = tmp_path / "catch.csv"
    with MavlinkPeer(FakeArduPilot()) as peer:
        words = ["--seconds", "0.5", "--duty", "0.5", "1", "--out", table]
        test = start(ARDUPILOT | {"link": peer.link}, words)
        printed, problem = test.communicate("open\n" + "\n" * 4, timeout=60)
        assert "All closed" in printed and "Note" not in printed, printed + problem
        peer.wait_for(CLOSED)
    opened = [tuple(pulses.values()) for _, pulses in peer.history[1:]]
    opened = [pulses for pulses in dict.fromkeys(opened) if max(pulses) > 1000]
    assert opened == [(1500, 1000), (2000, 1000), (1000, 1500), (1000, 2000)]
    assert table.read_text().split()[1:] == ["a,0.5,0.5,", "a,1,0.5,", "b,0.5,0.5,", "b,1,0.5,"]


def test_ctrl_c_ends_a_pumps_catch_test_closed(neighbour, start, tmp_path):
    pump = {"controls": "flow", "catch_test": "yet to be made.csv"}
    values = ROS2_CONTROL | {"outputs": ["a", "b", "pump"], "pump": pump}
    test = start(values, ["--yes-open-valves", "0"])
    neighbour.wait_for([1, 1, 0.25])
    test.send_signal(signal.SIGINT)
    assert test.wait(30) == 130
    neighbour.wait_for([0, 0, 0])


def test_the_catch_test_gives_way_to_a_controller_and_then_refuses_to_start(neighbour, start):
    test = start(ROS2_CONTROL, ["--yes-open-valves", "0"])
    neighbour.wait_for([0.25, 0])
    neighbour.control([0.0, 0.0])
    assert "a controller is publishing" in test.communicate(timeout=60)[1]
    neighbour.wait_for([0, 0])
    neighbour.commands.clear()
    again = start(ROS2_CONTROL, ["--yes-open-valves", "0"])
    assert "a controller is publishing" in again.communicate(timeout=60)[1]
    assert not any(map(any, neighbour.commands))


@pytest.mark.parametrize("typed", ["", "y\n"])
def test_the_catch_test_opens_nothing_without_its_word(start, typed):
    with MavlinkPeer(FakeArduPilot()) as peer:
        test = start(ARDUPILOT | {"link": peer.link}, [])
        assert "nothing was opened" in test.communicate(typed, timeout=60)[1]
    assert peer.autopilot.commands == 0


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--duty", "50"], "0.5 for 50%"),
        (["--seconds", "nan"], "out of range"),
        (["--nozzle", "aa"], "did you mean a?"),
    ],
)
def test_the_catch_test_refuses_bad_options(config, refusal, words, cause):
    assert cause in refusal("nozzles", "test", "--config", config(ROS2_CONTROL)[1], *words)


def test_the_script_is_handed_out_and_never_overwritten(command, refusal, tmp_path):
    command("nozzles", "script", "--out", tmp_path)
    assert (tmp_path / SCRIPT_NAME).read_text() == script_text()
    assert "already exists" in refusal("nozzles", "script", "--out", tmp_path)
