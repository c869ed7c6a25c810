"""Each quick step against the plain library call that it replaces."""

import cv2
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.naive_bayes import CategoricalNB

from canopy_spray.evaluation.channel_ranking import BINS, log_ratios
from canopy_spray.segmentation.mahalanobis.odds import Odds
from canopy_spray.segmentation.occk import ensemble
from canopy_spray.segmentation.occk.channels import PAPER_CHOICE
from canopy_spray.segmentation.occk.colour_spaces import CHANNEL_SETS, SPACES, channel_set, features
from canopy_spray.segmentation.occk.segmenter import sample
from canopy_spray.segmentation.occk.table import ClusterTable
from canopy_spray.segmentation.scores import Counts
from canopy_spray.segmentation.shadows import compensate_shadows, shadow_curve, vegetation
from painted_groves import grove


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_the_shadow_curve_is_histogram_matching():
    exposure = pytest.importorskip("skimage.exposure")
    image = grove().image
    lightness = cv2.cvtColor(image, cv2.COLOR_BGR2Lab)[..., 0]
    shadow = lightness < np.percentile(lightness, 10)
    plain = exposure.match_histograms(lightness[shadow], lightness[vegetation(image)])
    assert np.abs(shadow_curve(image)[lightness[shadow]] - plain).max() <= 1


def test_compensation_lifts_shaded_leaves_and_leaves_the_rest_alone():
    frame = grove()
    image, shade = frame.image.copy(), np.s_[55:105, 70:120]
    image[shade] //= 2
    lifted = compensate_shadows(image)
    assert lifted[shade].mean() > 1.2 * image[shade].mean()
    assert np.array_equal(lifted[frame.mask == 0], image[frame.mask == 0])
    before, after = (cv2.cvtColor(one, cv2.COLOR_BGR2Lab)[..., 1:] for one in (image, lifted))
    assert cv2.absdiff(before, after).max() <= 2


def test_the_table_gives_the_vote_on_each_pixel():
    image = grove().image
    table = ClusterTable(sample(image), PAPER_CHOICE)
    table.label(image[:50])
    rounded = (image & 0xFC | 2).reshape(-1, 3)
    assert np.array_equal(table.label(image).ravel(), table.vote(rounded))


def test_a_fit_on_the_sample_is_nearly_as_tight_as_one_on_every_pixel():
    image = grove().image
    everything = features(image.reshape(-1, 3), PAPER_CHOICE.sets)[0]
    centres = ensemble.Ensemble.fit(features(sample(image), PAPER_CHOICE.sets), 5).centres[0]
    plain = KMeans(5, n_init=1, random_state=0).fit(everything)
    assert cdist(everything, centres, "sqeuclidean").min(axis=1).sum() < 1.25 * plain.inertia_


def test_nearest_is_predict(random):
    points = random.uniform(0, 255, (500, 3))
    plain = KMeans(5, n_init=1, random_state=0).fit(points)
    assert np.array_equal(ensemble.nearest(points, plain.cluster_centers_), plain.predict(points))


def test_relabelling_undoes_a_shuffle(random):
    reference, shuffle = random.integers(0, 5, 400), np.array([2, 0, 4, 1, 3])
    labels = np.where(random.random(400) < 0.3, 0, shuffle[reference])
    assert np.array_equal(ensemble.matching_order(labels, reference, 5), shuffle)


def test_the_plurality_wins_and_the_reference_breaks_ties():
    ballots = np.array([[0, 1, 1, 2, 3], [2, 2, 1, 1, 0], [0, 1, 1, 1, 0]], float)
    members = ensemble.Ensemble([np.arange(4.0)[:, None]] * 5)
    assert members.vote(list(ballots.T[..., None])).tolist() == [1, 2, 1]


@pytest.mark.parametrize("count", [3, 5])
def test_the_elbow_counts_distinct_blobs(random, count):
    points = (100 * np.eye(count)).repeat(60, axis=0) + random.normal(0, 3, (60 * count, count))
    assert ensemble.elbow(ensemble.squared_errors(points)) == count


def test_there_are_70_sets_and_each_space_fits_its_bins(random):
    assert len({one.name.lower() for one in CHANNEL_SETS}) == 70
    colours = random.choice(np.uint8([0, 1, 128, 255]), (500, 3))
    for space in SPACES.values():
        assert np.all(np.abs(space.convert(colours) - 128) <= 128)


@pytest.mark.parametrize("name", ["HSV.H", "HSI.H", "TSL.T"])
def test_hue_is_an_angle(name):
    reds_and_green = np.uint8([[50, 56, 200], [56, 50, 200], [50, 200, 50]])
    (points,) = features(reds_and_green, [channel_set(name)])
    distances = cdist(points, points)
    assert distances[0, 1] < distances[0, 2] / 10


def test_log_ratios_are_naive_bayes(random):
    bins = random.integers(0, BINS, (4000, 2))
    is_canopy = bins.sum(axis=1) + random.normal(0, 30, 4000) > BINS
    plain = CategoricalNB(fit_prior=False).fit(bins, is_canopy).predict_log_proba(bins)
    quick = sum(log_ratios(column, is_canopy)[column] for column in bins.T)
    assert quick == pytest.approx(plain[:, 1] - plain[:, 0])


def test_distances_are_mahalanobis(random):
    crown = np.float32(random.normal(0, 40, (4, 4)) @ random.normal(2, 1, (4, 900)))
    inverse = np.linalg.inv(np.cov(crown, bias=True) + 4 * np.eye(4))
    plain = cdist(crown.T, crown.mean(axis=1)[None], "mahalanobis", VI=inverse)[:, 0]
    assert Odds.fit(crown, np.empty(0)).distances(crown)[0] == pytest.approx(plain, rel=1e-3)


def test_scores_are_scikit_learns_and_skip_unlabelled_pixels(random):
    labels, found = random.choice(np.uint8([0, 128, 255]), 900), random.random(900) < 0.4
    counts = Counts.of(found[:300], labels[:300]) + Counts.of(found[300:], labels[300:])
    pair = labels[labels != 128] == 255, found[labels != 128]
    names = {"precision": "precision", "recall": "recall", "f1": "f1", "iou": "jaccard"}
    for ours, theirs in (names | {"accuracy": "accuracy"}).items():
        plain = getattr(metrics, f"{theirs}_score")(*pair)
        assert getattr(counts, ours) == pytest.approx(100 * plain)
