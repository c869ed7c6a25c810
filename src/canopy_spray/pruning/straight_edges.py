"""The long straight edges of a small picture, among any amount of texture."""

from dataclasses import dataclass

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image

MAX_LINES = 24
_MIN_VOTES = 20
_SPREAD_DEG = np.arange(-6, 7)
_NORMALS = np.array([np.cos(np.radians(range(180))), np.sin(np.radians(range(180)))], np.float32)
_REACH_PX = 1.5
_ALIGNED = np.cos(np.radians(18))
# On a log scale, an edge in the shade is as strong as the same edge in the sun.
_LOG_LEVELS = (np.log1p(np.arange(256) / 24) * 255 / np.log1p(255 / 24)).astype(np.uint8)


@dataclass(frozen=True)
class Line:
    coefficients: Array  # (a, b, c), with ax + by + c = 0 and (a, b) a unit vector
    points: Array  # (n, 2): the edge pixels that lie on it and face its way

    @classmethod
    def near(cls, coefficients: Array, points: Array, normals: Array) -> "Line":
        close = np.flatnonzero(np.abs(points @ coefficients[:2] + coefficients[2]) <= _REACH_PX)
        return cls(
            coefficients, points[close[np.abs(normals[close] @ coefficients[:2]) > _ALIGNED]]
        )

    def refitted(self) -> Array:
        dx, dy, x, y = cv2.fitLine(self.points, cv2.DIST_L2, 0, 0.01, 0.01).ravel()
        return np.array([-dy, dx, dy * x - dx * y], np.float32)

    def edge_share(self, starts: Array, ends: Array) -> Array:
        """How much of each stretch of the line, between (n, 2) points on it, shows an edge."""
        # An edge has one pixel for each step along the axis that it runs closer to.
        major = np.abs(self.coefficients[:2]).argmin()
        steps = np.unique(self.points[:, major])
        first, last = starts[:, major], ends[:, major]
        found = np.searchsorted(steps, last) - np.searchsorted(steps, first)
        return np.asarray(np.abs(found) / np.maximum(np.abs(last - first), 1))


def straight_edges(bgr: Image) -> list[Line]:
    """A Hough transform in which a pixel votes only for lines that run along its own edge."""
    points, normals = _edge_pixels(bgr)
    radius = int(np.hypot(*bgr.shape[:2])) + 1
    facing_deg = np.degrees(np.arctan2(normals[:, 1], normals[:, 0])).round().astype(np.intp)
    degrees = (facing_deg[:, None] + _SPREAD_DEG) % 180
    offsets = points[:, :1] * _NORMALS[0].take(degrees) + points[:, 1:] * _NORMALS[1].take(degrees)
    cells = degrees * 2 * radius + (offsets + (radius + 0.5)).astype(np.intp)
    counts = np.bincount(cells.ravel(), minlength=360 * radius).reshape(180, -1).astype(np.float32)
    votes = cv2.boxFilter(counts, -1, (3, 1), normalize=False)
    votes = votes - cv2.blur(votes, (31, 1))  # what texture gives any line that crosses it
    is_peak = (votes >= _MIN_VOTES) & (votes == cv2.dilate(votes, np.ones((9, 9), np.uint8)))
    peaks = np.argwhere(is_peak)[np.argsort(-votes[is_peak], kind="stable")]
    lines: list[Line] = []
    for degree, offset in peaks[: 2 * MAX_LINES]:
        rough = np.array([*_NORMALS[:, degree], radius - offset], np.float32)
        line = Line.near(rough, points, normals)
        if len(line.points) >= _MIN_VOTES and len(lines) < MAX_LINES:
            line = Line.near(line.refitted(), points, normals)
            if len(line.points) and not any(_repeats(line, other) for other in lines):
                lines.append(line)
    return lines


def _repeats(line: Line, other: Line) -> bool:
    distances = np.abs(line.points[::8] @ other.coefficients[:2] + other.coefficients[2])
    return bool(np.count_nonzero(distances <= _REACH_PX) > 0.7 * len(distances))


def _edge_pixels(bgr: Image) -> tuple[Array, Array]:
    """Their (x, y), and the unit normal of the edge at each, in its strongest channel."""
    # A median wipes out stems and straw, and leaves a step as it is.
    smooth = cv2.GaussianBlur(cv2.LUT(cv2.medianBlur(bgr, 5), _LOG_LEVELS), (3, 3), 0)
    dx, dy = (cv2.Sobel(smooth, cv2.CV_16S, *order) for order in ((1, 0), (0, 1)))
    rows, columns = np.nonzero(cv2.Canny(dx, dy, 12, 24, L2gradient=True))
    gradients = np.stack([dx[rows, columns], dy[rows, columns]], axis=2).astype(np.float32)
    strengths = np.hypot(gradients[..., 0], gradients[..., 1])
    strongest = np.arange(len(rows)), strengths.argmax(axis=1)
    normals = gradients[strongest] / strengths[strongest][:, None]
    return np.column_stack([columns, rows]).astype(np.float32), normals
