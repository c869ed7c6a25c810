import json
import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from http.client import HTTPConnection
from threading import Thread

import cv2
import numpy as np
import pytest

from browser import open_page
from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.reader import read_labelled
from canopy_spray.recordings.bags.messages import header, message_type
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.images import read_image, write_image
from canopy_spray.teaching.labelling.server import LabelServer
from canopy_spray.teaching.labelling.workspace import open_workspace

STROKE = {"brush": "canopy", "width": 0.05, "points": [[0.2, 0.5], [0.3, 0.5]]}
SOIL, GRASS, SKY = (90, 130, 170), (60, 190, 120), (230, 180, 140)


def scene(ground, seed=0):
    """Dark green on the left half, beside some other ground."""
    picture = np.full((240, 320, 3), ground, float)
    picture[:, :160] = (40, 100, 50)
    return np.uint8(
        (picture + np.random.default_rng(seed).normal(0, 12, (240, 320, 1))).clip(0, 255)
    )


def flight():
    """Mostly alike, but for two frames; and one is black."""
    frames = [scene(SOIL, seed) for seed in range(12)]
    frames[3], frames[6], frames[10] = scene(GRASS), frames[0] * 0, scene(SKY)
    return frames


def save_bag(path, topics):
    with BagWriter(path) as bag:
        for index, frame in enumerate(flight()):
            jpeg = cv2.imencode(".jpg", frame)[1].ravel()
            kind = message_type("sensor_msgs/msg/CompressedImage")
            for topic in topics:
                bag.write(topic, 10**9 + index, kind(header(10**9 + index, ""), "jpeg", jpeg))


@pytest.fixture
def photos(tmp_path):
    (tmp_path / "card").mkdir()
    write_image(tmp_path / "card/a & 'é'.JPG", scene(SOIL))
    write_image(tmp_path / "card/b.jpg", scene(GRASS))
    return tmp_path / "card"


@contextmanager
def serving(recording, out):
    with LabelServer() as server:
        server.workspace = open_workspace(recording, out, 2, None)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def ask(server, path, content=None, **headers):
    connection = HTTPConnection(server.hosts[0])
    body = None if content is None else json.dumps(content)
    headers = {"Content-Type": "application/json"} | headers
    connection.request("GET" if body is None else "POST", path, body, headers)
    with connection.getresponse() as response:
        return response.status, json.loads(response.read())


def paint(server, *strokes, **headers):
    revision = ask(server, "/state")[1]["frames"][1]["revision"]
    return ask(server, "/frames/1/strokes", {"strokes": strokes, "revision": revision}, **headers)[
        0
    ]


@pytest.mark.parametrize("kind", ["photos", "video", "bag"])
def test_the_frames_that_differ_are_picked_and_the_black_one_is_not(tmp_path, kind):
    recording = tmp_path / ("flight.AVI" if kind == "video" else "flight")
    if kind == "bag":
        save_bag(recording, ["/camera/image_raw/compressed", "/canopy/overlay/compressed"])
    elif kind == "video":
        video = cv2.VideoWriter(str(recording), cv2.VideoWriter.fourcc(*"MJPG"), 5, (320, 240))
        for frame in flight():
            video.write(frame)
        video.release()
    else:
        (recording / "DCIM/100MEDIA").mkdir(parents=True)
        for index, frame in enumerate(flight()):
            write_image(recording / f"DCIM/100MEDIA/{index:02}.jpg", frame)
    open_workspace(recording, tmp_path / "out", 3, None)
    picked = [read_image(path) for path in (tmp_path / "out/images").iterdir()]
    grounds = sorted(picture[:, 170:].mean(axis=(0, 1)).tolist() for picture in picked)
    assert np.allclose(grounds, [GRASS, SOIL, SKY], atol=6)


def test_bad_input_is_refused_before_anything_is_written(tmp_path, photos, refusal):
    out = tmp_path / "out"
    save_bag(tmp_path / "bag", ["/left", "/right"])
    assert "--topic /left or /right" in refusal("label", tmp_path / "bag", "--out", out)
    assert "mean /left?" in refusal("label", tmp_path / "bag", "--out", out, "--topic", "/lef")
    assert "does not exist" in refusal("label", tmp_path / "nowhere", "--out", out)
    assert "1 to 20" in refusal("label", photos, "--out", out, "--frames", 0)
    assert "not empty" in refusal("label", photos, "--out", photos)
    with LabelServer() as taken:
        assert "--port" in refusal("label", photos, "--out", out, "--port", taken.server_address[1])
    assert not out.exists()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Host": "other.example", "Origin": "http://other.example"},
        {"Content-Type": "text/plain"},
    ],
)
def test_another_web_page_cannot_write_labels(tmp_path, photos, headers):
    with serving(photos, tmp_path / "out") as server:
        assert server.server_address[0] == "127.0.0.1"
        assert paint(server, STROKE, **headers) in (403, 415)
        assert ask(server, "/frames/0/photo.jpg", Host="other.example")[0] == 403
    assert not list((tmp_path / "out/masks").iterdir())


def test_nonsense_and_stale_saves_leave_the_labels_alone(tmp_path, photos):
    with serving(photos, tmp_path / "out") as server, serving(photos, tmp_path / "out") as second:
        assert paint(server, STROKE) == 200
        saved = (tmp_path / "out/masks/b.png").read_bytes()
        for change in ({"width": 1e9}, {"points": []}, {"points": [[np.nan, 0]]}, {"brush": 1}):
            assert paint(server, STROKE | change) == 400
        assert ask(server, "/frames/1/strokes", {"strokes": [], "revision": "old"})[0] == 409
        assert ask(server, "/frames/2/strokes", {})[0] == 404
        assert ask(server, "/labelling.json")[0] == 404
        assert paint(second) == 422
        assert "background too" in ask(server, "/teach", {"view": "side"})[1]["problem"]
    assert (tmp_path / "out/masks/b.png").read_bytes() == saved


def test_labels_survive_a_restart_and_another_recording_is_refused(tmp_path, photos):
    with serving(photos, tmp_path / "out") as server:
        paint(server, STROKE)
    with serving(photos, tmp_path / "out") as server:
        paint(server, STROKE | {"brush": "background", "points": [[0.8, 0.5]]})
    (frame,) = read_labelled(tmp_path / "out")
    assert frame.mask[120, [80, 160, 256]].tolist() == [255, 128, 0]
    with pytest.raises(InputError, match="holds frames of"):
        open_workspace(tmp_path, tmp_path / "out", 2, None)


@contextmanager
def running(*words):
    command = [sys.executable, "-m", "canopy_spray", "label", *words, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process, re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_ends_cleanly(tmp_path, photos):
    with running(photos, "--out", tmp_path / "out") as (process, _):
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "canopy-spray teach" in process.stdout.read()


def test_a_grower_paints_undoes_sees_the_result_and_finishes(tmp_path, photos):
    def drag(page, x):
        box = page.locator("#paint").bounding_box()
        page.mouse.move(box["x"] + x * box["width"], box["y"] + 0.1 * box["height"])
        page.mouse.down()
        page.mouse.move(box["x"] + x * box["width"], box["y"] + 0.9 * box["height"], steps=3)
        page.mouse.up()

    out = tmp_path / "my labels"
    with running(photos, "--out", out) as (process, url), open_page(url) as page:
        page.get_by_text("Paint a few strokes").wait_for()
        assert page.locator("nav button").all_inner_texts() == ["a & 'é'", "b"]
        drag(page, 0.25)
        drag(page, 0.6)
        page.keyboard.press("b")
        drag(page, 0.9)
        page.click("#undo")
        page.keyboard.press("Control+z")
        drag(page, 0.75)
        page.select_option("#view", "side")
        page.click("#save")
        page.get_by_text("Magenta is what").wait_for()
        page.reload()
        page.get_by_text("Paint a few strokes").wait_for()
        assert page.is_enabled("#undo")
        result = page.request.get(page.get_attribute("#photo", "src")).body()
        shown = cv2.imdecode(np.frombuffer(result, np.uint8), cv2.IMREAD_COLOR)
        tinted = np.abs(shown.astype(int) - scene(SOIL))[..., 0] > 30
        assert tinted[:, 20:140].mean() > 0.9 and tinted[:, 180:].mean() < 0.1
        page.click("#finish")
        assert "--view side" in page.inner_text("pre")
        assert process.wait(60) == 0
    (frame,) = read_labelled(out)
    assert frame.mask[120, [80, 192, 240, 288]].tolist() == [255, 128, 0, 128]
