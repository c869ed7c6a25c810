"""The ensemble of the OCC-K paper (section 3.2): five clusterings and their vote."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.cluster import KMeans, MiniBatchKMeans
from sklearn.exceptions import ConvergenceWarning
from threadpoolctl import ThreadpoolController

from canopy_spray.base.arrays import Array

BATCHES_PER_PASS = 5
PASSES, WARM_PASSES = 3, 1
ELBOW_RANGE = range(2, 11)
_THREADS = ThreadpoolController()  # finding the thread pools takes longer than a fit


@contextmanager
def small_fits() -> Iterator[None]:
    """One thread is quickest on a sample, and a plain frame may hold fewer colours than K."""
    with _THREADS.limit(limits=1), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def nearest(points: Array, centres: Array) -> Array:
    """The index of each point's nearest centre, without the checks that `predict` repeats."""
    return np.asarray(((centres**2).sum(axis=1) - 2 * points @ centres.T).argmin(axis=1))


def matching_order(labels: Array, reference: Array, count: int) -> Array:
    """For each reference cluster, the member's cluster that stands for it (equations 5 to 7)."""
    overlap = np.bincount(reference * count + labels, minlength=count**2).reshape(count, count)
    return np.asarray(linear_sum_assignment(overlap, maximize=True)[1])


@dataclass(frozen=True)
class Ensemble:
    centres: list[Array]  # a member each, the reference first; row i is cluster i in all of them

    @classmethod
    def around(cls, points: Sequence[Array], count: int, is_rare: Array) -> "Ensemble":
        """A start with one cluster for these few points, which a random start may pass over."""
        groups = np.full(len(is_rare), count - 1)
        with small_fits():
            rest = KMeans(count - 1, n_init=1, max_iter=30, random_state=0)
            groups[~is_rare] = rest.fit_predict(points[0][~is_rare])
        shares = np.eye(count, dtype=points[0].dtype)[groups]
        shares /= np.maximum(shares.sum(axis=0), 1)
        return cls([shares.T @ feature for feature in points])

    @classmethod
    def fit(cls, points: Sequence[Array], count: int, last: "Ensemble | None" = None) -> "Ensemble":
        """K-means on the first feature and Mini Batch K-means on the others.

        Starting from the `last` ensemble is quicker, and keeps each cluster's number.
        """
        starts = last.centres if last else ["k-means++"] * len(points)
        with small_fits():
            reference = KMeans(count, init=starts[0], n_init=1, max_iter=30, random_state=0)
            labels = reference.fit_predict(points[0])
            centres = [reference.cluster_centers_]
            for feature, start in zip(points[1:], starts[1:], strict=True):
                member = MiniBatchKMeans(
                    count,
                    init=start,
                    n_init=1,
                    batch_size=len(feature) // BATCHES_PER_PASS,
                    max_iter=WARM_PASSES if last else PASSES,
                    compute_labels=False,
                    reassignment_ratio=0,  # a rare colour may be the one tree in view
                    random_state=0,
                )
                found = member.fit(feature).cluster_centers_
                centres.append(found[matching_order(nearest(feature, found), labels, count)])
        return cls(centres)

    def vote(self, points: Sequence[Array]) -> Array:
        """Each point's cluster by plurality. The reference breaks ties."""
        rows = np.arange(len(points[0]))
        votes = np.zeros((len(rows), len(self.centres[0])), np.uint8)
        for member, (feature, centres) in enumerate(zip(points, self.centres, strict=True)):
            votes[rows, nearest(feature, centres)] += 2 if member else 3
        return np.asarray(votes.argmax(axis=1))


def squared_errors(points: Array) -> Array:
    """K-means' sum of squared errors for each K of ELBOW_RANGE."""
    with small_fits():
        fits = (KMeans(count, n_init=3, random_state=0).fit(points) for count in ELBOW_RANGE)
        return np.array([fit.inertia_ for fit in fits])


def elbow(errors: Array) -> int:
    """The K at which the curve of `squared_errors` hangs farthest below its chord."""
    chord = np.linspace(errors[0], errors[-1], len(errors))
    return ELBOW_RANGE[int((chord - errors).argmax())]
