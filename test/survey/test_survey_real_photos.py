"""Four DJI photos of a park from 40 m. The strokes below are model-labelled."""

import cv2
import numpy as np
import pytest

import survey_flights as made
from canopy_spray.recordings.dji.flight import FlightOptions
from canopy_spray.recordings.dji.reader import read_flight
from canopy_spray.segmentation.base import BACKGROUND, CANOPY, UNLABELLED, LabelledFrame
from canopy_spray.segmentation.model_file import save_model
from canopy_spray.segmentation.texture.segmenter import Texture
from canopy_spray.survey.mapping.alignment import align
from canopy_spray.survey.mapping.shots import Elevation, shots_of_flight
from canopy_spray.survey.mapping.sightings import look_at
from survey_flights import on_plane

# In pixels of the first photo at a quarter size. Each small tree is in two or three photos.
SMALL_TREES = [(217, 106, 12), (243, 170, 12), (380, 40, 11)]
OTHER_TREES = [(158, 76, 12), (398, 172, 50), (680, 330, 58), (810, 96, 96), (529, 508, 36)]
NOT_TREES = [
    (0, 0, 117, 563),
    (117, 206, 323, 563),
    (323, 254, 474, 563),
    (282, 0, 350, 96),
    (460, 0, 563, 343),
    (563, 96, 700, 234),
    (590, 426, 1000, 563),
    (852, 275, 1000, 426),
    (124, 124, 206, 206),
    (250, 40, 337, 206),
]


@pytest.fixture(scope="module")
def flight(shared_data):
    return read_flight(shared_data / "dji-stills", FlightOptions())


@pytest.fixture(scope="module")
def photos(flight):
    return [load(1000) for _, load in flight.frames(range(4))]


@pytest.fixture(scope="module")
def model(photos):
    mask = np.full(photos[0].shape[:2], UNLABELLED, np.uint8)
    for box in NOT_TREES:
        cv2.rectangle(mask, box[:2], box[2:], BACKGROUND, -1)
    for x, y, radius in SMALL_TREES + OTHER_TREES:
        cv2.circle(mask, (x, y), radius, CANOPY, -1)
    return Texture.teach([LabelledFrame("first", photos[0], mask)], "aerial", None, roughly=True)


def on_the_ground_m(placed, quarter_px):
    return on_plane(placed, 4 * np.array(quarter_px) + 1.5, 0)


def test_each_small_lawn_tree_comes_out_once(shared_data, flight, model, command, tmp_path):
    save_model(model, tmp_path / "park.npz")
    out = tmp_path / "out"
    command("survey", shared_data / "dji-stills", "--model", tmp_path / "park.npz", "--out", out)
    shots = shots_of_flight(flight, Elevation())
    rows, found_m = made.read_places(out / "trees.csv", shots.local)
    for tree_m in on_the_ground_m(next(shots.each).placed, [tree[:2] for tree in SMALL_TREES]):
        (index,) = np.flatnonzero(abs(found_m - tree_m) < 2.5)
        assert 1 < float(rows[index]["crown_width_m"]) < 4


def test_ground_points_agree_between_photos(flight, photos, model):
    shots = shots_of_flight(flight, Elevation())
    sightings = look_at(shots, model, lambda *_: None)
    align(sightings, shots)
    spots = [cv2.ORB_create(2000).detectAndCompute(photo, None) for photo in photos]
    for first in range(3):
        (ours, our_looks), (theirs, their_looks) = spots[first : first + 2]
        matches = cv2.BFMatcher(cv2.NORM_HAMMING, crossCheck=True).match(our_looks, their_looks)
        pixels = np.array([(ours[one.queryIdx].pt, theirs[one.trainIdx].pt) for one in matches])
        on_a_plane = cv2.findHomography(pixels[:, 0], pixels[:, 1], cv2.RANSAC, 2)[1].ravel() > 0
        here_m, there_m = (
            one.corrected(on_the_ground_m(one.placed, pixels[on_a_plane, side]))
            for side, one in enumerate(sightings[first : first + 2])
        )
        median_m, most_m = np.percentile(abs(here_m - there_m), [50, 95])
        print(f"photos {first} and {first + 1}: median {median_m:.2f} m, 95% within {most_m:.2f} m")
        assert most_m < 2
