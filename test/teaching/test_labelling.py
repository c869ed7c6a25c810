import json
from contextlib import contextmanager
from http.client import HTTPConnection
from threading import Thread

import cv2
import numpy as np
import pytest

from canopy_spray.base.errors import InputError
from canopy_spray.formats.labels.reader import read_labelled
from canopy_spray.recordings.bags.messages import header, message_type
from canopy_spray.recordings.bags.writer import BagWriter
from canopy_spray.recordings.images import read_image, write_image
from canopy_spray.teaching.labelling.folder import prepare_folder
from canopy_spray.teaching.labelling.server import LabelServer
from canopy_spray.teaching.labelling.workspace import Workspace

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
    prepare_folder(recording, out, 2)
    with LabelServer() as server:
        server.workspace = Workspace(out, "side")
        server.workspace.no_teacher = "there is none"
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


def paint_path(server, place=1):
    return f"/frames/{ask(server, '/state')[1]['frames'][place]['id']}/paint"


def paint(server, *strokes, **headers):
    path = paint_path(server)
    return ask(server, path, ask(server, path)[1] | {"strokes": strokes}, **headers)[0]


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
    prepare_folder(recording, tmp_path / "out", 3)
    picked = [read_image(path) for path in (tmp_path / "out/images").iterdir()]
    grounds = sorted(picture[:, 170:].mean(axis=(0, 1)).tolist() for picture in picked)
    assert np.allclose(grounds, [GRASS, SOIL, SKY], atol=6)


def test_bad_input_is_refused_before_anything_is_written(tmp_path, photos, refusal):
    out = tmp_path / "out"
    save_bag(tmp_path / "bag", ["/left", "/right"])
    assert "--topic /left or /right" in refusal("label", tmp_path / "bag", "--out", out)
    assert "set --topic to one of /left, /right" in refusal(
        "label", tmp_path / "bag", "--out", out, "--topic", "/lef"
    )
    assert "does not exist" in refusal("label", tmp_path / "nowhere", "--out", out)
    assert "1 to 20" in refusal("label", photos, "--out", out, "--frames", 0)
    assert "1 to 2000" in refusal("label", photos, "--out", out, "--ask", 0)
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
        assert ask(server, "/state", Host="other.example")[0] == 403
    assert not (tmp_path / "out/masks").exists()


def test_nonsense_and_stale_saves_leave_the_labels_alone(tmp_path, photos):
    with serving(photos, tmp_path / "out") as server, serving(photos, tmp_path / "out") as second:
        assert paint(server, STROKE) == 200
        saved = (tmp_path / "out/masks/b.png").read_bytes()
        for change in ({"width": 1e9}, {"points": []}, {"points": [[np.nan, 0]]}, {"brush": 1}):
            assert paint(server, STROKE | change) == 400
        other = {"base": "", "strokes": [STROKE | {"width": 0.1}], "revision": "old"}
        assert ask(second, paint_path(second), other)[0] == 409
        assert ask(server, "/frames/elsewhere/paint", other)[0] == 409
        assert ask(server, "/labelling.json")[0] == 404
        assert "no background" in ask(server, "/learn", {})[1]["problem"]
    assert (tmp_path / "out/masks/b.png").read_bytes() == saved


def test_labels_survive_a_restart_and_another_recording_is_refused(tmp_path, photos):
    with serving(photos, tmp_path / "out") as server:
        paint(server, STROKE)
    with serving(photos, tmp_path / "out") as server:
        paint(server, STROKE | {"brush": "background", "points": [[0.8, 0.5]]})
    (frame,) = read_labelled(tmp_path / "out")
    assert frame.mask[120, [80, 160, 256]].tolist() == [255, 128, 0]
    with pytest.raises(InputError, match="holds frames of"):
        prepare_folder(tmp_path, tmp_path / "out", 2)


def test_a_save_whose_reply_was_lost_can_be_built_on(tmp_path, photos):
    with serving(photos, tmp_path / "out") as server:
        start = ask(server, path := paint_path(server))[1]
        paint(server, STROKE)
    later = [STROKE, STROKE | {"brush": "background", "points": [[0.8, 0.5]]}]
    with serving(photos, tmp_path / "out") as server:
        assert ask(server, path, start | {"strokes": later})[0] == 200
    assert read_labelled(tmp_path / "out")[0].mask[120, [80, 256]].tolist() == [255, 0]


@pytest.mark.parametrize("width_px", [2, 3, 8, 41])
def test_a_stroke_is_as_wide_as_it_was_sent(tmp_path, photos, width_px):
    with serving(photos, tmp_path / "out") as server:
        paint(server, STROKE | {"width": width_px / 320, "points": [[0.2, 0.501], [0.3, 0.501]]})
    assert np.count_nonzero(read_labelled(tmp_path / "out")[0].mask[:, 80] == 255) == width_px


def test_a_damaged_photo_is_skipped_and_named(tmp_path, photos, caplog):
    cut = (photos / "b.jpg").read_bytes()[:900]
    (photos / "cut.jpg").write_bytes(cut)
    prepare_folder(photos, tmp_path / "out", 4)
    assert "cut.jpg is damaged" in caplog.text
    (tmp_path / "out/images/added.jpg").write_bytes(cut)
    with serving(photos, tmp_path / "out") as server:
        state = ask(server, "/state")[1]
    assert len(state["frames"]) == 2 and "added.jpg is damaged" in state["notices"][0]


def test_a_photo_never_gets_the_strokes_of_its_namesake(tmp_path, photos, refusal):
    for name, ground in (("b.png", SKY), ("b-2.png", (0, 0, 200)), ("b-3.png", (200, 0, 0))):
        write_image(photos / name, scene(ground))
    prepare_folder(photos, tmp_path / "picked", 5)
    assert len({path.stem for path in (tmp_path / "picked/images").iterdir()}) == 5

    out = tmp_path / "out"
    (out / "images").mkdir(parents=True)
    write_image(out / "images/a.png", scene(SOIL))
    with serving(out, out) as server:
        sent = ask(server, path := paint_path(server, 0))[1] | {"strokes": [STROKE]}
    write_image(out / "images/a.jpg", scene(SKY))
    assert "share a name" in refusal("label", out, "--out", out, "--no-browser")
    (out / "images/a.png").unlink()
    with serving(out, out) as server:
        assert ask(server, path, sent)[0] == 409


def test_labels_from_another_tool_are_shown_and_never_overwritten(tmp_path, photos):
    prepare_folder(photos, tmp_path / "out", 2)
    (mask := tmp_path / "out/masks/b.png").parent.mkdir()
    write_image(mask, np.uint8(scene(SOIL)[..., :1] < 60) * np.uint8([0, 255, 0]))
    before = mask.read_bytes()
    with serving(photos, tmp_path / "out") as server:
        assert ask(server, "/state")[1]["frames"][1]["is_painted"]
        assert paint(server, STROKE) == 422
    assert mask.read_bytes() == before
