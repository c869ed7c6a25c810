from itertools import pairwise

import cv2
import numpy as np
import pytest

from canopy_spray import InputError, OccK
from canopy_spray.recordings.images import list_images, read_image
from canopy_spray.segmentation.occk.ensemble import Ensemble
from canopy_spray.segmentation.scores import Counts
from painted_groves import LEAF, SOIL, grove, surface


@pytest.fixture
def fits(monkeypatch):
    """Whether each fit started from the last centres."""
    warm, fit = [], Ensemble.fit

    def record(points, count, last=None):
        warm.append(last is not None)
        return fit(points, count, last)

    monkeypatch.setattr(Ensemble, "fit", record)
    return warm


@pytest.mark.parametrize("view", ["aerial", "side"])
@pytest.mark.parametrize("size", [(480, 270), (1280, 720), (300, 500)])
def test_crowns_on_soil_are_found_at_any_size(view, size):
    frame = grove(size=size)
    assert Counts.of(OccK(view=view)(frame.image), frame.mask).f1 > 95


def test_grey_crowns_on_red_soil_are_found_from_above():
    frame = grove(leaf=(58, 60, 62), soil=(70, 90, 150))
    assert Counts.of(OccK(view="aerial")(frame.image), frame.mask).f1 > 90


@pytest.mark.parametrize("view", ["aerial", "side"])
@pytest.mark.parametrize(
    ("bgr", "grain"),
    [
        pytest.param(SOIL, 0.2, id="soil"),
        pytest.param((140, 175, 195), 0.1, id="sand"),
        pytest.param((120, 122, 125), 0.25, id="gravel"),
        pytest.param((130, 90, 40), 0.2, id="choppy blue water"),
        pytest.param((70, 95, 65), 0.01, id="still green water"),
        pytest.param((235, 180, 130), 0.01, id="sky"),
    ],
)
def test_a_frame_without_foliage_is_empty_alone_and_after_trees(view, bgr, grain):
    segmenter, bare = OccK(view=view), surface(bgr, grain)
    assert not segmenter(bare).any()
    assert segmenter(grove().image).any()
    assert not segmenter(bare).any()


def test_real_soil_water_and_sky_are_empty(shared_data):
    for name, rows, columns in (
        ("sites/aerial/olive-9/test/images", (0, 0.28), (0, 1)),
        ("dji-stills/DJI_0031.JPG", (0.7, 1), (0.88, 1)),
        ("shadows/IMG1.jpg", (0.55, 0.75), (0.78, 0.98)),
    ):
        photo = read_image(list_images([shared_data / name])[0])
        crop = (
            slice(*(int(share * side) for share in span))
            for span, side in zip((rows, columns), photo.shape, strict=False)
        )
        assert (OccK(view="aerial")(photo[tuple(crop)]) > 0).mean() < 0.005, name


@pytest.mark.parametrize("view", ["aerial", "side"])
def test_a_closed_canopy_is_all_canopy(view):
    assert (OccK(view=view)(surface(LEAF, 0.25)) > 0).mean() > 0.98


def test_the_first_small_tree_after_bare_ground_is_found():
    segmenter, frame = OccK(view="aerial"), grove(centres=[(0.5, 0.5)], radius=0.07)
    segmenter(grove(centres=[]).image)
    assert Counts.of(segmenter(frame.image), frame.mask).f1 > 85


@pytest.mark.parametrize("radius", [0.04, 0.07])
def test_a_lone_young_tree_is_found_whatever_the_luck_of_the_clustering(radius):
    for seed in range(16):
        frame = grove(seed, centres=[(0.3 + seed / 40, 0.5)], radius=radius)
        assert Counts.of(OccK(view="aerial")(frame.image), frame.mask).f1 > 85, seed


def test_an_unrelated_photo_does_not_depend_on_the_one_before():
    segmenter, photo = OccK(view="aerial"), grove(1, (60, 90, 80), (150, 180, 200)).image
    segmenter(grove().image)
    assert np.array_equal(segmenter(photo), OccK(view="aerial")(photo))


def test_a_steady_pan_is_fitted_once(fits):
    segmenter, image = OccK(view="side"), grove().image
    fits.clear()
    for step in range(10):
        segmenter(np.roll(image, 16 * step, axis=1))
    assert fits == [False]


@pytest.mark.parametrize(
    ("view", "site"), [("aerial", "olive-1"), ("aerial", "olive-7"), ("side", "ecsd-july")]
)
def test_fading_light_refits_from_the_last_centres_without_flips(shared_data, fits, view, site):
    photo = read_image(list_images([shared_data / "sites" / view / site / "test/images"])[0])
    photo, segmenter = cv2.resize(photo, (480, 270), interpolation=cv2.INTER_AREA), OccK(view=view)
    fits.clear()
    gains = np.linspace(1, 0.5, 25)
    masks = [segmenter(cv2.convertScaleAbs(photo, alpha=gain)) for gain in gains]
    assert len(fits) > 1
    assert all(fits[1:])
    assert max((before != after).mean() for before, after in pairwise(masks)) < 0.1


@pytest.mark.parametrize(("level", "doubt"), [(0, "dark"), (255, "glare")])
def test_a_blank_frame_is_empty_and_doubted(level, doubt):
    segmentation = OccK(view="side").segment(np.full((270, 480, 3), level, np.uint8))
    assert (segmentation.doubt, segmentation.probability.any()) == (doubt, False)


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (900, 3)])
def test_a_sliver_gives_a_mask_of_its_size(shape):
    assert OccK(view="aerial")(np.full((*shape, 3), 90, np.uint8)).shape == shape


def test_a_misspelt_view_is_refused():
    with pytest.raises(InputError, match="did you mean aerial"):
        OccK(view="areal")
