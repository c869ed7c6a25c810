import json
import re
import subprocess
import sys
from base64 import b64decode

import cv2
import numpy as np
import pytest

from browser import open_page
from canopy_spray.joblog.logged_job import LoggedJob
from canopy_spray.recordings.images import write_image
from canopy_spray.records.pictures import COLOURS
from canopy_spray.records.report import write_report
from spray_logs import START_S, stretch, write_log

MIXED = (
    stretch(5),
    stretch(5, flow=0),
    stretch(5, flow=0, reason="camera_dark"),
    stretch(5, flow=1.2, wanted=2.4),
)


def report(tmp_path, *stretches, **options):
    log = write_log(tmp_path / "log", *stretches, **options)
    return write_report(LoggedJob(log), log), (log / "report.html").read_text("utf-8")


def pictures(page):
    found = re.findall(r'data:image/png;base64,([^"]+)', page)
    return [cv2.imdecode(np.frombuffer(b64decode(text), np.uint8), 1) for text in found]


def colour_names(pixels):
    names = {code: name for name, code in COLOURS.items()}
    return [names.get(f"#{bytes(pixel[::-1].tolist()).hex()}") for pixel in pixels]


def test_held_flow_and_under_dosing_are_no_saving(tmp_path):
    summary, page = report(tmp_path, *MIXED)
    litres = [summary[f"litres_{kind}"] for kind in ("used", "blanket", "saved", "short")]
    assert litres == pytest.approx([0.6, 1.2, 0.4, 0.2], abs=0.001)
    assert summary["distance_m"] == pytest.approx(40, abs=0.01)
    assert summary["holds"] == [
        {"reason": "camera_dark", "seconds": 5, "times": 1, "first_at_s": 10}
    ]
    assert json.loads((tmp_path / "log/summary.json").read_text()) == summary
    assert "25% less than the dose" in page and "may have been missed" in page
    assert "Simulated" not in page


def test_the_pauses_between_pulses_are_no_under_dose(tmp_path):
    pulse = stretch(0.3, flow=0, wanted=0.2), stretch(0.1, flow=0.8, wanted=0.2)
    assert report(tmp_path, *pulse * 5)[0]["litres_short"] == 0


@pytest.mark.parametrize("pause_s", [3600, -3600])
def test_a_power_cut_or_clock_jump_adds_no_litres(tmp_path, pause_s):
    summary, page = report(tmp_path, stretch(5), stretch(5, pause_s=pause_s))
    assert summary["litres_used"] == pytest.approx(0.8, abs=0.001)
    assert summary["gaps"] == 1 and "1 gap" in page


@pytest.mark.parametrize("fix", [True, False])
def test_the_map_has_north_up_and_shows_what_happened_where(tmp_path, fix):
    canopy, spray = pictures(report(tmp_path, *MIXED, fix=fix)[1])
    spots = np.int32(np.array([7, 5, 3, 1]) / 8 * len(spray)), spray.shape[1] // 2
    assert colour_names(spray[spots]) == ["full", "bare", "held", "short"]
    assert colour_names(canopy[spots]) == ["canopy", "bare", "bare", "canopy"]


def test_side_nozzles_get_a_view_of_the_wall(tmp_path):
    page = report(tmp_path, *MIXED, nozzles__aim="left")[1]
    wall = pictures(page)[-1]
    assert "wall on the left" in page and "wall on the right" not in page
    assert colour_names(wall[10, 120::240]) == ["full", "bare", "held", "short"]


@pytest.mark.parametrize(
    ("stretches", "cause"),
    [
        ([], "log is empty"),
        ([stretch(0.02, flow=0)], "log is empty"),
        ([stretch(1, flow=0, reason="disarmed")], "not armed"),
        ([stretch(1, flow=0)], "No canopy was seen"),
    ],
)
def test_a_run_without_flow_says_why(tmp_path, stretches, cause):
    summary, page = report(tmp_path, *stretches)
    assert summary["litres_used"] == 0 and cause in page


def test_the_page_does_not_grow_with_the_log(tmp_path):
    log = write_log(tmp_path / "log", *MIXED * 15, fix=False)
    (log / "overlays").mkdir()
    for number in range(30):
        write_image(
            log / f"overlays/{START_S + number:.2f}-left.jpg", np.zeros((90, 160, 3), np.uint8)
        )
    (log / "overlays/torn.jpg").write_bytes(b"\xff\xd8 torn")
    write_report(LoggedJob(log), log)
    page = (log / "report.html").read_text("utf-8")
    assert len(page) < 100_000 and page.count("data:image/jpeg") == 5
    assert "left at 6.0 s" in page


def test_writing_it_loads_no_slow_library(tmp_path):
    log = write_log(tmp_path / "log", stretch(1), fix=False)
    script = (
        "import sys, pathlib; from canopy_spray.records.report import write_report;"
        "from canopy_spray.joblog.logged_job import LoggedJob;"
        "log = pathlib.Path(sys.argv[1]); write_report(LoggedJob(log), log); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, log], text=True).split()
    assert not {"matplotlib", "scipy", "sklearn", "shapely", "pyproj", "PIL"} & set(loaded)


def test_in_a_browser_it_is_whole_offline_and_names_stay_text(tmp_path):
    name = "<img src=x onerror=alert(1)>"
    report(tmp_path, *MIXED, simulated=True, nozzles__names=[name, "=1+1"])
    with open_page(tmp_path / "log/report.html", width=400) as page:
        text = page.inner_text("main")
        for words in ("Simulated run", "commanded, not measured", "too dark", name, "<script>"):
            assert words in text
        assert page.evaluate("[...document.images].map(one => one.naturalWidth > 0)") == [True] * 2
        assert page.evaluate("document.documentElement.scrollWidth") <= 400
