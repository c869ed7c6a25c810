import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import survey_flights as made
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.dji.reader import read_flight
from canopy_spray.survey import survey
from canopy_spray.survey.mapping.shots import Elevation, shots_of_flight
from canopy_spray.survey.mapping.sightings import look_at
from survey_flights import Greenness, PaintedOrchard, Station, as_recorded, lawnmower, score


@pytest.fixture(scope="module")
def orchard():
    return PaintedOrchard(rows=4, per_row=8, missing=[(1, 3), (2, 4), (2, 5)], turn_deg=10)


@pytest.fixture
def run_survey(command, monkeypatch, tmp_path):
    """With a segmenter that is always right, to test the rest. Gives the summary."""
    monkeypatch.setattr(survey, "choose_segmenter", lambda *_: Greenness())

    def run(source, *options):
        command("survey", source, "--out", tmp_path / "out", *options)
        return json.loads((tmp_path / "out/summary.json").read_text())

    return run


def assert_mapped(folder, orchard, area_error=0.05, position_error_m=0.5):
    found = score(folder, orchard.trees_m, orchard.areas_m2)
    assert found.count == len(orchard.trees_m)
    assert found.area_error < area_error
    assert found.position_error_m < position_error_m


def test_a_taught_model_counts_each_tree_once_under_a_metre_of_noise(orchard, command, tmp_path):
    flown = lawnmower(orchard.trees_m)
    made.write_photos(tmp_path / "in", orchard.view, flown, as_recorded(flown, 1.0, 1.0, 0.3))
    made.save_painted_model(tmp_path)
    command("survey", tmp_path / "in", "--model", tmp_path / "model.npz", "--out", tmp_path / "out")
    assert_mapped(tmp_path / "out", orchard, area_error=0.1)
    gaps_m = made.read_places(tmp_path / "out/gaps.csv")[1]
    assert np.sort_complex(gaps_m) == pytest.approx(np.sort_complex(orchard.gaps_m), abs=0.7)


def test_identical_trees_on_a_square_grid_are_not_taken_for_each_other(run_survey, tmp_path):
    orchard = PaintedOrchard(6, 8, (4, 4), (1.2, 1.2), jitter_m=0)
    flown = lawnmower(orchard.trees_m)
    run_survey(made.write_photos(tmp_path / "in", orchard.view, flown, as_recorded(flown, 1.0)))
    assert_mapped(tmp_path / "out", orchard)


def test_a_wrong_compass_and_height_are_found_and_reported(orchard, run_survey, tmp_path):
    flown = lawnmower(orchard.trees_m)
    wrong = [replace(one, height_m=25, heading_deg=one.heading_deg + 12) for one in flown]
    summary = run_survey(made.write_photos(tmp_path / "in", orchard.view, flown, wrong))
    assert_mapped(tmp_path / "out", orchard)
    assert any("scaled by 0.87 and turned -12°" in note for note in summary["notes"])


def test_blurred_tilted_and_torn_photos_are_dropped(orchard, run_survey, tmp_path):
    flown = lawnmower(orchard.trees_m)
    flown[3] = replace(flown[3], pitch_deg=-50)
    folder = made.write_photos(tmp_path / "in", orchard.view, flown)
    smeared = cv2.blur(orchard.view(flown[8].placed(made.camera_of((640, 480)))), (1, 31))
    made.write_photo(folder / "DJI_0008.JPG", smeared, flown[8], second=16)
    torn = folder / "DJI_0012.JPG"
    torn.write_bytes(torn.read_bytes()[:30_000])
    summary = run_survey(folder)
    assert summary["frames_used"] == len(flown) - 3
    for word in ("1 blurred", "tilted", "DJI_0012"):
        assert word in " ".join(summary["notes"])
    assert_mapped(tmp_path / "out", orchard)


@pytest.mark.parametrize("doubt", ["unfamiliar", "glare"])
def test_doubted_frames_are_never_used_silently(orchard, tmp_path, doubt):
    class Doubting(Greenness):
        def segment(self, bgr, metres_per_px=None):
            return replace(super().segment(bgr), doubt=next(doubts, ""))

    doubts = iter([doubt])
    made.write_photos(tmp_path / "in", orchard.view, lawnmower(orchard.trees_m)[:3])
    shots = shots_of_flight(read_flight(tmp_path / "in", FlightOptions()), Elevation())
    sightings = look_at(shots, Doubting(), lambda *_: None)
    assert [one.doubt for one in sightings] == [doubt, "", ""]
    assert sightings[0].is_dropped == (doubt != "unfamiliar")
    assert ("1 of 3 frames look unlike" if doubt == "unfamiliar" else "1 glare") in shots.notes[-1]


def test_a_video_is_sampled_by_distance_so_a_hover_adds_nothing(run_survey, tmp_path):
    orchard = PaintedOrchard(rows=2, per_row=6)
    easts_m = np.r_[np.arange(0, 10, 0.5), np.full(60, 10), np.arange(10, 21, 0.5)]
    flown = [Station(east + 3j, 20, 90) for east in easts_m]
    summary = run_survey(made.write_video(tmp_path / "a.mp4", orchard.view, flown))
    assert 5 <= summary["frames_used"] <= 7
    assert_mapped(tmp_path / "out", orchard)


@pytest.fixture
def hillside(orchard, tmp_path):
    """One photo, so that no neighbour can correct its scale, 8 m downhill from take-off."""

    def level_m(east_m):
        return -0.15 * (east_m + 40)

    flown = [Station(orchard.trees_m.mean(), 26, 0)]
    made.write_photos(tmp_path / "in", lambda placed: orchard.view(placed, level_m), flown)
    levels = np.tile(300 + level_m(np.arange(-99, 100, 2.0, np.float32)), (1, 100, 1))
    made.write_geotiff(tmp_path / "dtm.tif", levels, -100 + 100j, 2.0)
    return tmp_path / "in", "--canopy-height-m", 0


def test_flat_ground_is_stated_and_shrinks_the_crowns_downhill(
    orchard, hillside, run_survey, tmp_path
):
    assert "Flat ground was assumed" in run_survey(*hillside)["notes"][0]
    assert score(tmp_path / "out", orchard.trees_m, orchard.areas_m2).area_error > 0.3


def test_a_terrain_model_puts_them_right(orchard, hillside, run_survey, tmp_path):
    latitude, longitude = made.LOCAL.to_degrees(-40)
    terrain = "--terrain", tmp_path / "dtm.tif", "--takeoff", f"{latitude},", longitude
    assert "Flat" not in " ".join(run_survey(*hillside, *terrain)["notes"])
    assert_mapped(tmp_path / "out", orchard, position_error_m=0.15)


def test_terrain_needs_a_take_off_point_that_it_covers(hillside, refusal, tmp_path):
    words = "survey", *hillside, "--method", "occ-k", "--terrain", tmp_path / "dtm.tif"
    words += "--out", tmp_path / "out"
    assert "--takeoff" in refusal(*words)
    assert "no heights under" in refusal(*words, "--takeoff", *made.LOCAL.to_degrees(-400))
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("flown", "cause"),
    [
        ([Station(3 + 1j, 20, 0, -25)], "straight down"),
        ([Station(3 + 1j, 3, 0)], "above the crowns"),
        ([Station(3 + 1j, 20, 0), Station(9000, 20, 0)], "one block at a time"),
    ],
)
def test_flights_that_cannot_be_mapped_say_why(orchard, refusal, tmp_path, flown, cause):
    made.write_photos(tmp_path / "in", lambda _: orchard.image[:480, :640], flown)
    assert cause in refusal("survey", tmp_path / "in", "--method", "occ-k", "--out", tmp_path / "o")


def test_no_segmenter_is_chosen_silently(refusal, tmp_path):
    line = refusal("survey", tmp_path, "--out", tmp_path / "out")
    assert "--model" in line
    assert "--method occ-k" in line
