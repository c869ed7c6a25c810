"""Doubted ground is unknown, and not bare."""

import json
from dataclasses import replace

import numpy as np
import pytest

import survey_flights as made
from canopy_spray.cli.main import main
from canopy_spray.segmentation.inspection import Inspector
from canopy_spray.survey import survey
from survey_flights import Greenness, PaintedOrchard


class Doubting(Greenness):
    """Doubts the pictures with these numbers."""

    def __init__(self, doubt, numbers):
        self._doubts = (doubt if number in numbers else "" for number in range(999))

    def segment(self, bgr, metres_per_px=None):
        return replace(super().segment(bgr), doubt=next(self._doubts))


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    folder = tmp_path_factory.mktemp("doubts")
    orchard = PaintedOrchard(rows=2, per_row=22, pixel_m=0.08)
    line = [made.Station(east_m + 3j, 15.0, 90.0) for east_m in np.arange(0, 86, 4)]
    bands = made.rgb_bands(orchard.image)
    return {
        "photos": made.write_photos(folder / "photos", orchard.view, line),
        "orthomosaic": made.write_geotiff(folder / "a.tif", bands, orchard.corner_m, 0.08),
    }


@pytest.fixture
def run(sources, tmp_path, monkeypatch, capsys):
    def survey_of(source, doubt, numbers, *options):
        monkeypatch.setattr(survey, "choose_segmenter", lambda *_: Doubting(doubt, numbers))
        out = tmp_path / "out"
        code = main(["survey", sources[source], "--litres-per-ha", 200, "--out", out, *options])
        summary = json.loads((out / "summary.json").read_text())
        loadable = {path.suffix for path in out.rglob("*")} & {".shp", ".tiff"}
        assert (code, bool(loadable)) in ((0, True), (1, False))
        said, page = capsys.readouterr().out, (out / "report.html").read_text()
        assert ("INCOMPLETE" in said) == ('id="incomplete"' in page) == (not summary["complete"])
        assert ("blanket" in said) == summary["complete"]
        return summary, bool(loadable)

    return survey_of


@pytest.mark.parametrize(
    ("source", "doubt", "numbers"),
    [
        ("orthomosaic", "unfamiliar", range(999)),
        ("orthomosaic", "fouled", range(6)),
        ("photos", "unfamiliar", range(999)),
        ("photos", "fouled", range(11, 999)),  # no tree is found there, so the block leaves it out
    ],
)
def test_a_survey_with_much_doubted_writes_no_prescription(run, source, doubt, numbers):
    summary, is_loadable = run(source, doubt, numbers)
    assert (is_loadable, summary["complete"]) == (False, False)
    assert f"({doubt})" in summary["warnings"][0]
    assert "prescription_litres" not in summary


def test_a_small_doubted_part_is_measured_and_leads_the_report(run):
    summary, is_loadable = run("photos", "fouled", [21], "--canopy-height-m", 0)
    assert (is_loadable, summary["complete"]) == (True, False)
    across_m = 15 * 640 / made.camera_of((640, 480)).focal_px[0]
    assert summary["doubted_area_m2"] == pytest.approx(4 * across_m, rel=0.1)


@pytest.mark.parametrize("doubt", ["glare", "unfamiliar"])
def test_a_doubted_frame_costs_nothing_where_others_saw_its_ground(run, doubt):
    summary, is_loadable = run("photos", doubt, [10])
    assert (is_loadable, summary["warnings"], summary["trees"]) == (True, [], 44)


class Muddy(Greenness):
    """Sees nothing in this part of the pictures with these numbers."""

    def __init__(self, part, numbers):
        self._part, self._is_muddy = part, (number in numbers for number in range(999))

    def segment(self, bgr, metres_per_px=None):
        seen = super().segment(bgr)
        if not next(self._is_muddy):
            return seen
        findings = Inspector.teach([], "aerial").inspect(bgr, seen.probability)
        for picture, value in ((findings.fouled, True), (seen.probability, 0)):
            picture[self._part(picture.shape)] = value
        return replace(seen, doubt="fouled", findings=findings)


def across_the_track(shape):
    return np.s_[shape[0] // 3 : 2 * shape[0] // 3]


def along_the_track(shape):
    return np.s_[:, : shape[1] // 2]


@pytest.mark.parametrize(
    ("part", "numbers", "is_complete"),
    [
        (across_the_track, range(999), True),  # the next photo shows that ground
        (along_the_track, range(999), False),  # no photo does
        (along_the_track, [10], True),  # as a pond does, it passes
    ],
)
def test_mud_on_a_part_of_the_lens_hides_no_tree_unsaid(
    sources, tmp_path, monkeypatch, part, numbers, is_complete
):
    monkeypatch.setattr(survey, "choose_segmenter", lambda *_: Muddy(part, numbers))
    corners = made.LOCAL.coordinates(np.array([6 - 2j, 78 - 2j, 78 + 8j, 6 + 8j])).tolist()
    block = tmp_path / "block.geojson"  # without the line's ends, which only one photo shows
    block.write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    options = "--boundary", block, "--canopy-height-m", 0, "--out", tmp_path / "out"
    main(["survey", sources["photos"], *options])
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert (summary["complete"], summary["trees"] == 36) == (is_complete, is_complete)


def test_a_margin_past_the_pictures_edge_is_no_miss(run):
    assert run("orthomosaic", "", [], "--margin-m", 15)[0]["complete"]


def test_doubt_outside_the_growers_boundary_does_not_count(run, tmp_path):
    corners = made.LOCAL.coordinates(np.array([-2 - 2j, 22 - 2j, 22 + 8j, -2 + 8j])).tolist()
    boundary = tmp_path / "block.geojson"
    boundary.write_text(json.dumps({"type": "Polygon", "coordinates": [corners]}))
    summary, is_loadable = run("photos", "fouled", range(11, 999), "--boundary", boundary)
    assert (is_loadable, summary["warnings"], summary["trees"]) == (True, [], 12)
