import csv

import cv2
import numpy as np
import pytest

from canopy_spray import InputError
from canopy_spray.pruning.shade import Recipe, measure, pool, split_light, uniformity
from canopy_spray.recordings.images import read_image
from shadow_boards import GROUNDS, blobs, board_photo


@pytest.mark.parametrize("ground", GROUNDS)
@pytest.mark.parametrize("percent", [2, 30, 70, 98])
def test_a_known_shadow_rate_is_measured_on_a_tilted_board(ground, percent):
    photo, corners = board_photo(percent / 100, percent, ground, thumb=percent > 50)
    measured = measure(photo)
    assert measured.features.shadow_rate == pytest.approx(percent / 100, abs=0.01)
    assert np.abs(measured.corners - corners).max() < 6


@pytest.mark.parametrize(("rate", "exposure"), [(0, 1), (0, 0.6), (1, 1), (1, 2.2)])
@pytest.mark.parametrize("litter", [None, (35, 80, 55), (50, 70, 95)], ids=["clean", "leaf", "mud"])
def test_an_evenly_lit_board_is_left_out_at_any_exposure(rate, exposure, litter):
    photo = cv2.convertScaleAbs(board_photo(rate)[0], alpha=exposure)
    if litter:
        dimmed = np.multiply(litter, photo[240, 320] / 255).tolist()
        cv2.ellipse(photo, (320, 240), (40, 20), 30, 0, 360, dimmed, -1)
    with pytest.raises(InputError, match="cannot be told apart"):
        measure(photo)


def test_a_few_flecks_of_sun_show_that_the_rest_is_shade():
    grey = np.tile(np.linspace(100, 130, 500).astype(np.uint8), (500, 1))
    grey[:25, :25] = 250
    assert split_light(grey)[0].sum() == 25 * 25


def test_uniformity_follows_the_patches_and_not_the_resolution():
    small, large, fine = (
        measure(board_photo(0.5, size=size, blob_px=blob_px)[0]).features.uniformity
        for size, blob_px in (((640, 480), 60), ((2400, 1800), 60), ((640, 480), 8))
    )
    assert small == pytest.approx(large, rel=0.02)
    assert fine < small / 3


@pytest.mark.parametrize("columns", [np.s_[:130], np.s_[:330]], ids=["no board", "half a board"])
def test_a_photo_without_the_whole_board_is_refused(columns):
    with pytest.raises(InputError, match="four of its corners"):
        measure(board_photo(0.4)[0][:, columns])


def test_cover_matches_the_published_values(shared_data):
    with (shared_data / "shadows/published.csv").open() as file:
        published = list(csv.DictReader(file))
    assert len(published) == 2
    for row in published:
        photo = read_image(shared_data / f"shadows/{row['id']}.jpg")
        found = measure(photo, Recipe("blue", has_board=False)).features.shadow_rate
        assert found == pytest.approx(float(row["foliage_cover"]), abs=0.005)


@pytest.mark.parametrize("name", ["h93_1.png", "h95_1.png"])
def test_soft_real_shadows_are_split_as_scikit_images_otsu_does(shared_data, name):
    filters = pytest.importorskip("skimage.filters")
    grey = cv2.cvtColor(read_image(shared_data / "shadows" / name), cv2.COLOR_BGR2GRAY)
    assert np.array_equal(split_light(grey)[0], grey > filters.threshold_otsu(grey))


def test_pooling_and_uniformity_are_the_papers_loops():
    lit = (np.random.default_rng(0).random((600, 600)) < np.linspace(0, 1, 600)).astype(np.uint8)
    pooled = lit.reshape(200, 3, 200, 3).sum(axis=(1, 3)) >= 5
    assert np.array_equal(pool(lit), pooled)
    cells = [pooled[y : y + 100, x : x + 100].sum() for y in (0, 100) for x in (0, 100)]
    assert uniformity(pool(lit)) == pytest.approx(np.std(cells))


@pytest.mark.parametrize("date", ["06-04", "06-15"], ids=["weeds", "bright straw"])
def test_a_board_in_warm_light_is_found_on_busy_real_ground(shared_data, date):
    (path,) = shared_data.glob(f"sites/side/agrocam-a/test/images/*{date}*")
    photo = cv2.resize(read_image(path)[450:], (1200, 900))
    shaded = blobs(np.random.default_rng(0), 600, 40) < 0
    photo[150:750, 300:900] = np.where(shaded[..., None], (60, 68, 75), (190, 225, 245))
    expected = shaded[18:-18, 18:-18].mean()
    assert measure(photo).features.shadow_rate == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (480, 640)])
def test_noise_holds_no_board(shape):
    with pytest.raises(InputError, match="no white board"):
        measure(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
