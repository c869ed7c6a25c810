"""The unary term: from a pixel's Mahalanobis distances to its log-odds of being canopy."""

from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array

MAX_LOG_ODDS = 5.0
CROWN_ALONE_SHARE = 0.9  # with no background to learn from, this much of the crown has even odds
_NOISE_VARIANCE = 4.0  # keeps a flat template's covariance invertible


def mean_hue(bgr: Array) -> int:
    """The circular mean for (n, 3) pixels, in levels of which 256 make a turn."""
    turns = cv2.cvtColor(bgr[None], cv2.COLOR_BGR2HSV_FULL)[0, :, 0] / 256
    return int(np.angle(np.exp(2j * np.pi * turns).mean()) / (2 * np.pi) * 256) % 256


def features(bgr: Array, rows: "Array | None", crown_hue: int) -> Array:
    """(H, S, V, Y) as rows, for (n, 3) pixels. `rows` run from 0 to 1; None leaves Y out."""
    hsv = cv2.cvtColor(bgr[None], cv2.COLOR_BGR2HSV_FULL)[0]
    # Turn the circle of hue so that it is cut opposite the crown's own.
    hsv[:, 0] += np.uint8((128 - crown_hue) % 256)
    points = np.empty((3 if rows is None else 4, len(hsv)), np.float32)
    points[:3] = hsv.T
    if rows is not None:
        points[3] = 255 * rows
    return points


@dataclass(frozen=True)
class Odds:
    """A logistic map of the distances to the crown and, where it was seen, to the background."""

    means: Array  # (groups, features)
    whitenings: Array  # (groups, features, features); a distance is a length after this matrix
    weights: Array  # (groups,)
    bias: float

    @classmethod
    def fit(cls, crown: Array, background: Array) -> "Odds":
        """From the `features` of both groups. The background may be empty."""
        groups = [crown, background] if background.size else [crown]
        means = np.array([group.mean(axis=1) for group in groups], np.float32)
        whitenings = np.array([_whitening(group) for group in groups], np.float32)
        distances = cls(means, whitenings, np.zeros(len(groups)), 0).distances(np.hstack(groups))
        if not background.size:
            even = float(np.quantile(distances, CROWN_ALONE_SHARE))
            return cls(means, whitenings, np.array([-2], np.float32), 2 * even)
        from sklearn.linear_model import LogisticRegression

        link = LogisticRegression(class_weight="balanced", max_iter=1000)
        link.fit(distances.T.astype(float), np.arange(distances.shape[1]) < crown.shape[1])
        return cls(means, whitenings, link.coef_[0].astype(np.float32), float(link.intercept_[0]))

    def distances(self, points: Array) -> Array:
        """Equation 8, a row for each group."""
        found = np.empty((len(self.means), points.shape[1]), np.float32)
        for row, mean, whitening in zip(found, self.means, self.whitenings, strict=True):
            white = whitening @ points
            white -= (whitening @ mean)[:, None]
            np.einsum("ij,ij->j", white, white, out=row)
        return np.sqrt(found, out=found)

    def log_odds(self, points: Array) -> Array:
        odds = self.weights @ self.distances(points) + np.float32(self.bias)
        return np.asarray(np.clip(odds, -MAX_LOG_ODDS, MAX_LOG_ODDS))


def _whitening(points: Array) -> Array:
    covariance = np.cov(points, bias=True) + _NOISE_VARIANCE * np.eye(len(points))
    return np.linalg.inv(np.linalg.cholesky(covariance))
