import cv2
import numpy as np
import pytest

from canopy_spray.segmentation.quality import QualityLimits
from painted_groves import SOIL, grove, surface

GOOD = grove(5).image
FAULTS = {
    "lens cap": (np.zeros_like(GOOD), "dark"),
    "night with one lamp": (cv2.circle(GOOD // 12, (90, 60), 25, (255,) * 3, -1), "dark"),
    "overexposed": (cv2.convertScaleAbs(GOOD, alpha=4), "glare"),
    "veiled by the sun": (cv2.convertScaleAbs(GOOD, alpha=0.1, beta=218), "glare"),
    "out of focus": (cv2.GaussianBlur(GOOD, (0, 0), 7), "blurred"),
}


@pytest.fixture(scope="module")
def taught():
    return QualityLimits.teach([grove(0).image, grove(1).image])


@pytest.mark.parametrize("fault", FAULTS)
def test_a_spoilt_frame_is_doubted_with_or_without_teaching(taught, fault):
    image, doubt = FAULTS[fault]
    assert taught.doubt(image) == QualityLimits().doubt(image) == doubt


@pytest.mark.parametrize("streak", [(25, 1), (1, 25)])
def test_motion_blur_in_either_direction_is_doubted(taught, streak):
    assert taught.doubt(cv2.blur(GOOD, streak)) == "blurred"


@pytest.mark.parametrize(
    "image",
    [GOOD // 2, cv2.resize(GOOD, (1920, 1080)), surface(SOIL, 0.05), np.full_like(GOOD, SOIL)],
    ids=["cloud", "1080p", "bare soil", "flat paint"],
)
def test_good_frames_that_differ_are_trusted(taught, image):
    assert taught.doubt(image) == QualityLimits().doubt(image) == ""


@pytest.mark.parametrize("usual", [GOOD // 6, cv2.GaussianBlur(GOOD, (0, 0), 4)])
def test_a_camera_that_was_taught_dim_or_soft_is_trusted_so(taught, usual):
    assert taught.doubt(usual)
    assert not QualityLimits.teach([usual]).doubt(usual[:, ::-1].copy())
