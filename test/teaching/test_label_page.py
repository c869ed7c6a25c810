"""`label` as a command, and its page in a real browser."""

import re
import signal
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import cv2
import numpy as np
import pytest

from browser import open_page
from canopy_spray import load_segmenter
from canopy_spray.formats.labels.answers import read_answers
from canopy_spray.recordings.images import read_image, write_image
from canopy_spray.segmentation.scores import Counts
from painted_groves import grove, photo_folder, small_groves, true_answer

PAINT_ONLY = ("--no-teacher", "--view", "aerial")


@pytest.fixture
def folder(tmp_path):
    folder = photo_folder(tmp_path / "my labels", [grove(0)])
    write_image(folder / "images/z & <b>é.png", grove(1).image)
    return folder


@contextmanager
def running(folder, *options):
    words = ["-m", "canopy_spray", "label", folder, "--out", folder, "--no-browser", *options]
    # A test run in the background hands on an ignored Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    command = [sys.executable, *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=heed) as process:
        try:
            yield process, re.search(r"http\S+", process.stdout.readline())[0]
        finally:
            process.kill()


def wait_for_easel(page):
    page.get_by_text("Paint over mistakes").wait_for()
    page.wait_for_load_state("networkidle")


def on_photo(page, x, y):
    box = page.locator("#photo").bounding_box()
    return box["x"] + x * box["width"], box["y"] + y * box["height"]


def drag(page, start, end):
    page.mouse.move(*on_photo(page, *start))
    page.mouse.down()
    page.mouse.move(*on_photo(page, *end), steps=3)
    page.mouse.up()


@contextmanager
def saved(page):
    """Waits for the save that the block causes."""
    with page.expect_response(lambda reply: reply.request.method == "POST") as info:
        yield
    assert info.value.ok


def mask_of(folder):
    return read_image(folder / "masks/frame0.png")[..., 0]


def labels_at(folder, *points):
    return [int(mask_of(folder)[int(y * 270), int(x * 480)]) for x, y in points]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send SIGINT to one process")
def test_ctrl_c_ends_cleanly_and_claims_nothing(folder):
    with running(folder, *PAINT_ONLY) as (process, _):
        process.stdout.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 0
        assert "Nothing was labelled" in process.stdout.read()


def test_a_grower_answers_forty_questions_and_gets_the_model_that_was_shown(
    tmp_path, teacher_weights
):
    frames = small_groves(2)
    folder = photo_folder(tmp_path, frames)
    (folder / "model.npz").write_text("an earlier model")
    masks = {f"{frame.name}.png": frame.mask for frame in frames}

    def answer(key=None):
        ring = page.locator("#close-up circle").last
        disc = [int(ring.get_attribute(name)) for name in ("cx", "cy", "r")]
        name = page.inner_text("nav [aria-current=true]").split()[0]
        with saved(page):
            page.keyboard.press(key or true_answer(masks[name], *disc)[0])
        page.wait_for_function("() => !document.querySelector('[aria-busy=true]')")
        return disc

    with running(folder) as (process, url), open_page(url) as page:
        page.get_by_role("button", name="From above").click()
        page.get_by_text("Canopy is the leaves").wait_for()
        slip = answer("u")
        answer("Backspace")
        assert answer() == slip
        while page.is_enabled("#learn"):
            answer()
        page.get_by_text("Magenta is what the model would spray").wait_for()
        assert "Estimated accuracy: F1 9" in page.inner_text("#notices")
        assert page.locator("nav b", has_text="answered").count() == 2
        layer = page.request.get(url + page.get_attribute("#sheet .result", "src")).body()
        page.click("#finish")
        assert page.inner_text("pre").endswith("model-2.npz")
        assert process.wait(60) == 0
    assert sum(one.answer != "unsure" for one in read_answers(folder)) == 40
    assert (folder / "model.npz").read_text() == "an earlier model"
    model, (unseen,) = load_segmenter(folder / "model-2.npz"), small_groves(1, 9)
    shown = cv2.imdecode(np.frombuffer(layer, np.uint8), cv2.IMREAD_UNCHANGED)[..., 3] > 0
    assert np.array_equal(shown, model(frames[0].image) > 0)
    assert Counts.of(model(unseen.image), unseen.mask).f1 > 93


def test_painting_undo_redo_a_stale_result_and_finish(folder):
    with running(folder, "--no-teacher") as (process, url), open_page(url) as page:
        page.get_by_role("button", name="From the side").click()
        wait_for_easel(page)
        assert page.locator("nav button").all_inner_texts() == ["frame0.png", "z & <b>é.png"]
        page.click("#finish")
        page.get_by_text("Nothing is labelled yet").wait_for()
        drag(page, (0.15, 0.3), (0.25, 0.3))
        page.keyboard.press("b")
        drag(page, (0.1, 0.8), (0.3, 0.8))
        drag(page, (0.7, 0.8), (0.9, 0.8))
        for key in ("Control+z", "Control+z", "Control+Shift+z"):
            page.keyboard.press(key)
        page.click("#finish")  # shows the model first
        page.get_by_text("Magenta is what the model would spray").wait_for()
        assert labels_at(folder, (0.2, 0.3), (0.2, 0.8), (0.8, 0.8)) == [255, 0, 128]
        assert page.locator("nav b").all_inner_texts() == ["painted", ""]
        assert "too few labels" in page.inner_text("#notices")
        with saved(page):
            page.click("#redo")
        page.get_by_text("out of date").wait_for()
        page.reload()
        page.get_by_text("out of date").wait_for()
        page.click("#undo")
        page.get_by_text("Magenta is what the model would spray").wait_for()
        page.click("#finish")
        assert process.wait(60) == 0
    assert load_segmenter(folder / "model.npz").view == "side"
    with running(folder, "--no-teacher") as (_, url), open_page(url) as page:
        wait_for_easel(page)
        assert page.input_value("#view") == "side"


def test_zoomed_strokes_land_where_they_are_shown_and_as_wide(tmp_path):
    folder = photo_folder(tmp_path, [grove(0, size=(3200, 1800))])
    with running(folder, *PAINT_ONLY) as (_, url), open_page(url) as page:
        wait_for_easel(page)
        assert page.eval_on_selector("#photo", "photo => photo.naturalWidth") == 3200
        under_mouse = on_photo(page, 0.7, 0.4)
        page.mouse.move(*under_mouse)
        for _ in range(3):
            page.mouse.wheel(0, -200)
        page.wait_for_function("() => document.querySelector('#photo').width > 2800")
        assert on_photo(page, 0.7, 0.4) == pytest.approx(under_mouse, abs=3)
        page.keyboard.press("+")
        before = on_photo(page, 0.7, 0.4)
        page.keyboard.press("ArrowRight")
        assert on_photo(page, 0.7, 0.4)[0] < before[0] - 100
        with saved(page):
            drag(page, (0.69, 0.4), (0.71, 0.4))
        shown_px = 24 * 3200 / page.locator("#photo").bounding_box()["width"]
    rows = np.flatnonzero(mask_of(folder)[:, 2240] == 255)
    assert (len(rows), rows.mean()) == pytest.approx((shown_px, 720), abs=1)


def test_a_pinch_and_a_palm_paint_nothing_and_a_tap_after_a_quick_stroke_counts(folder):
    with running(folder, *PAINT_ONLY) as (_, url), open_page(url, 820, 1100, True) as page:
        wait_for_easel(page)
        glass = page.context.new_cdp_session(page)

        def touch(kind, *contacts):
            points = [
                {"id": number, "x": x, "y": y, "radiusX": radius, "radiusY": radius}
                for number, (x, y), radius in contacts
            ]
            glass.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

        (x, y), width = on_photo(page, 0.5, 0.5), page.locator("#photo").bounding_box()["width"]
        touch("Start", (0, (x - 30, y), 8))
        touch("Move", (0, (x - 50, y), 8))
        touch("Start", (0, (x - 50, y), 8), (1, (x + 50, y), 8))
        touch("Move", (0, (x - 100, y), 8), (1, (x + 100, y), 8))
        touch("End", (1, (x + 100, y), 8))
        touch("Move", (0, (x - 100, y + 40), 8))
        touch("End")
        assert page.locator("#photo").bounding_box()["width"] == pytest.approx(2 * width, rel=0.02)
        page.tap("#fit")
        touch("Start", (0, on_photo(page, 0.8, 0.8), 8))  # a hand's edge, reported as small
        page.wait_for_timeout(800)
        touch("End")
        assert page.is_disabled("#undo")

        palm = (0, on_photo(page, 0.9, 0.9), 60)
        touch("Start", palm)
        touch("Start", palm, (1, on_photo(page, 0.1, 0.3), 8))
        touch("Move", palm, (1, on_photo(page, 0.3, 0.3), 8))
        with saved(page):
            touch("End")
        touch("Start", (0, on_photo(page, 0.1, 0.6), 8))
        for step in range(2, 9):
            touch("Move", (0, on_photo(page, step / 10, 0.6), 8))
        touch("End")
        page.tap("label:has([value=background])")
        assert page.is_checked("[name=brush][value=background]")
        page.tap("#learn")
        page.get_by_text("no background").wait_for()
        for control in page.locator("header button, #tools button, fieldset label").all():
            assert min(control.bounding_box()[side] for side in ("width", "height")) >= 44
    painted = np.flatnonzero((mask_of(folder) != 128).any(axis=1)) / 270
    assert set(painted.round(1)) == {0.3, 0.6}


def test_no_stroke_is_lost_when_the_command_is_restarted_under_the_tab(folder):
    with running(folder, *PAINT_ONLY) as (process, url), open_page(url) as page:
        wait_for_easel(page)
        with saved(page):
            drag(page, (0.1, 0.2), (0.3, 0.2))
        process.kill()
        process.wait()
        drag(page, (0.1, 0.5), (0.3, 0.5))
        page.get_by_text("has stopped").wait_for()
        write_image(folder / "images/a first.png", grove(2).image)
        with saved(page), running(folder, *PAINT_ONLY) as (_, again):
            page.get_by_text("a first.png").wait_for()
            assert again == url and page.is_hidden("#problem")
            assert labels_at(folder, (0.2, 0.2), (0.2, 0.5)) == [255, 255]
            for _ in range(2):
                with saved(page):
                    page.click("#undo")
    assert (mask_of(folder) == 128).all()
    assert [path.name for path in (folder / "masks").iterdir()] == ["frame0.png"]
