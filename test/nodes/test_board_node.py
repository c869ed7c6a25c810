import array
import json
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import cv2
import pytest

from canopy_spray.pruning.model import PruningModel
from canopy_spray.pruning.shade import Recipe
from shadow_boards import board_photo

PATIENCE_S = 60
GOOD_UNDER_HALF = PruningModel([0, 0], [1, 5000], [-8, 0], 4, Recipe())


def node_command(folder):
    config = folder / "board.yaml"
    config.write_text("/**/pruning_board:\n  ros__parameters: {model: model.json}\n")
    module = [sys.executable, "-m", "canopy_spray.nodes"]
    return [*module, "pruning_board", "--ros-args", "--params-file", config]


class Operator:
    """A camera, and someone at the button."""

    def __init__(self, node, executor):
        from sensor_msgs.msg import CompressedImage, Image
        from std_srvs.srv import Trigger

        self.executor = executor
        self.raw = node.create_publisher(Image, "camera/image_raw", 1)
        self.jpeg = node.create_publisher(CompressedImage, "camera/image_raw/compressed", 1)
        self.clients = {
            name: node.create_client(Trigger, f"pruning/{name}") for name in ("assess", "next_tree")
        }

    def call(self, name):
        client = self.clients[name]
        assert client.wait_for_service(PATIENCE_S)
        answer = client.call_async(client.srv_type.Request())
        self.executor.spin_until_future_complete(answer, PATIENCE_S)
        return answer.result()

    def show_raw(self, photo):
        data, (height, width) = array.array("B", photo.tobytes()), photo.shape[:2]
        layout = {"height": height, "width": width, "step": 3 * width, "encoding": "bgr8"}
        self.raw.publish(self.raw.msg_type(data=data, **layout))

    def show_jpeg(self, photo):
        data = array.array("B", cv2.imencode(".jpg", photo)[1].tobytes())
        self.jpeg.publish(self.jpeg.msg_type(format="jpeg", data=data))

    def assess_until(self, wanted, show=lambda: None):
        deadline_s = time.monotonic() + PATIENCE_S
        while time.monotonic() < deadline_s:
            show()
            time.sleep(0.1)
            if wanted in (answer := self.call("assess")).message:
                return answer
        pytest.fail(f"never {wanted}, but {answer.message}")


@contextmanager
def operator_of(command):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    context = rclpy.Context()
    context.init()
    node = rclpy.create_node("operator", context=context)
    executor = SingleThreadedExecutor(context=context)
    executor.add_node(node)
    with subprocess.Popen(command) as process:
        try:
            yield Operator(node, executor)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE_S) == 0
        finally:
            process.kill()
            executor.shutdown()
            node.destroy_node()
            context.shutdown()


def test_boards_in_view_are_judged_and_averaged_until_the_next_tree(ros_domain, tmp_path):
    GOOD_UNDER_HALF.save(tmp_path / "model.json")
    airy, dense = (board_photo(rate, size=(320, 240))[0] for rate in (0.2, 0.9))
    with operator_of(node_command(tmp_path)) as operator:
        assert "no fresh frame on /camera/image_raw" in operator.call("assess").message
        assert not operator.assess_until("no white", lambda: operator.show_jpeg(airy[:40])).success
        shaded = cv2.convertScaleAbs(board_photo(1, size=(320, 240))[0], alpha=2.2)
        assert not operator.assess_until("told apart", lambda: operator.show_raw(shaded)).success
        answer = operator.assess_until("good", lambda: operator.show_raw(airy))
        assert answer.success
        assert json.loads(answer.message)["board"]["shadow_rate"] == pytest.approx(0.2, abs=0.02)
        answer = operator.assess_until("bad", lambda: operator.show_jpeg(dense))
        tree = json.loads(answer.message)["tree"]
        assert tree["boards"] >= 2
        assert tree["shadow_rate"] == pytest.approx(0.2 + 0.7 / tree["boards"], abs=0.02)
        assert not operator.assess_until("no fresh frame").success
        assert operator.call("next_tree").success
        answer = operator.assess_until("bad", lambda: operator.show_jpeg(dense))
        assert json.loads(answer.message)["tree"]["boards"] == 1


@pytest.mark.parametrize(
    ("namespace", "cause"), [("/a", "a.json is not"), ("/c", "is for another namespace")]
)
def test_a_node_reads_only_its_own_namespaces_section(ros_domain, tmp_path, namespace, cause):
    command = [*node_command(tmp_path), "-r", f"__ns:={namespace}"]
    fleet = (f"/{one}/pruning_board: {{ros__parameters: {{model: {one}.json}}}}\n" for one in "ab")
    (tmp_path / "board.yaml").write_text("".join(fleet))
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE_S)
    assert cause in ended.stderr


def test_a_missing_model_stops_the_node_with_its_cause(ros_domain, tmp_path):
    ended = subprocess.run(
        node_command(tmp_path), capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert ended.returncode != 0
    assert "model.json is not a pruning model" in ended.stderr
    assert "Traceback" not in ended.stderr
