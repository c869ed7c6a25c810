"""The methods that the papers compare themselves with: for `evaluate`, not for spraying."""

import cv2
import numpy as np
from sklearn.cluster import KMeans
from sklearn.mixture import GaussianMixture

from canopy_spray.base.arrays import Mask
from canopy_spray.base.resizing import with_area
from canopy_spray.segmentation.base import CANOPY, LabelledFrame, Segmentation, View
from canopy_spray.segmentation.occk import rule
from canopy_spray.segmentation.occk.channels import ChannelChoice
from canopy_spray.segmentation.occk.colour_spaces import features
from canopy_spray.segmentation.occk.ensemble import small_fits
from canopy_spray.segmentation.occk.segmenter import WORKING_PIXELS, foliage, sample

CLUSTERINGS = {"k-means": KMeans, "gmm": GaussianMixture}
GRABCUT_ITERATIONS = 5


def one_clustering(frame: LabelledFrame, method: str, view: View, choice: ChannelChoice) -> Mask:
    """All five features in one K-means or Gaussian mixture, with no shadow compensation.

    The canopy clusters are picked, and the mask is tidied, just as occ-k does.
    """
    small = with_area(frame.image, WORKING_PIXELS)
    points = np.hstack(features(small.reshape(-1, 3), choice.sets)).astype(float)
    with small_fits():
        clustering = CLUSTERINGS[method](choice.clusters, n_init=1, random_state=0)
        clustering.fit(sample(points.reshape(*small.shape[:2], -1)))
        labels = clustering.predict(points).reshape(small.shape[:2])
    rough = rule.roughness(small)
    scores = rule.canopy_scores(sample(small), sample(rough), sample(labels), choice.clusters, view)
    canopy = (scores > rule.CANOPY_SCORE)[labels] * np.uint8(CANOPY)
    return Segmentation(foliage(canopy, rough)).mask(*frame.mask.shape[::-1])


def grabcut(frame: LabelledFrame) -> Mask:
    """GrabCut from the box around the labelled canopy, which stands in for one drawn by hand."""
    small = with_area(frame.image, WORKING_PIXELS // 2)
    height, width = small.shape[:2]
    labelled = cv2.resize((frame.mask == CANOPY).view(np.uint8), (width, height))
    box = cv2.boundingRect(labelled)
    if box[2:] == (width, height):
        box = (1, 1, width - 2, height - 2)  # GrabCut needs some background to start from
    if min(box[2:]) < 3:
        return np.zeros_like(frame.mask)
    cv2.setRNGSeed(0)
    models = np.zeros((1, 65)), np.zeros((1, 65))
    cut = cv2.grabCut(small, labelled, box, *models, GRABCUT_ITERATIONS, cv2.GC_INIT_WITH_RECT)[0]
    return Segmentation((cut == cv2.GC_PR_FGD) * np.uint8(CANOPY)).mask(*frame.mask.shape[::-1])
