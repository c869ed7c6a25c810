"""Find the white board in a hand-held photo, and straighten it."""

from collections.abc import Iterator

import cv2
import numpy as np

from canopy_spray.arrays import Array, Image, Mask
from canopy_spray.errors import InputError
from canopy_spray.segmentation.working_size import with_area

SEARCH_PIXELS = 400 * 300
MIN_PHOTO_SHARE = 0.04
MAX_SIDE_RATIO = 1.7
MIN_EDGE_SHARE = 0.65  # of each side; fingers may hide the rest
RIM_SHARE = 0.03  # of each side, left out so that no ground counts as shadow
_MIN_WHITENESS = 0.75
_EDGE_REACH_PX = 3


def find_board(bgr: Image) -> Array:
    """The board's corners in pixels, clockwise from the top left.

    Shade on the board can be darker than sunlit ground, so no one threshold finds it. Several
    are tried, and the largest four-sided shape with an edge along each side wins.
    """
    small = cv2.GaussianBlur(with_area(bgr, SEARCH_PIXELS), (3, 3), 0)
    blue, green, red = cv2.split(small.astype(np.float32) + 4)
    # Soil and plants absorb blue. White does not, in the sun or in the shade.
    whiteness = blue / np.maximum(green, red)
    outlines = (_four_sides(region) for region in _regions(blue, whiteness))
    rated = [(_edge_shares(c, blue, whiteness), c) for c in outlines if c is not None]
    boards = [(shares.mean(), c) for shares, c in rated if shares.min() >= MIN_EDGE_SHARE]
    if not boards:
        raise InputError(
            "no white board found; show all four of its corners, from nearly straight above, "
            "against darker ground"
        )
    # A patch of sun with straight sides is smaller than the board that it lies on.
    least_area = 0.85 * max(cv2.contourArea(corners) for _, corners in boards)
    _, best = max((b for b in boards if cv2.contourArea(b[1]) >= least_area), key=lambda b: b[0])
    scale = np.divide(bgr.shape[1::-1], small.shape[1::-1])
    return np.asarray((best + 0.5) * scale - 0.5, np.float32)


def straighten(grey: Array, corners: Array, side_px: int) -> Array:
    """The board within its rim, as a square."""
    rim = side_px * RIM_SHARE / (1 - 2 * RIM_SHARE)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (side_px + 2 * rim) - rim
    warp = cv2.getPerspectiveTransform(corners, square.astype(np.float32))
    return cv2.warpPerspective(grey, warp, (side_px, side_px), borderMode=cv2.BORDER_REPLICATE)


def _regions(blue: Array, whiteness: Array) -> Iterator[Mask]:
    lit = float(np.quantile(blue[::4, ::4], 0.98))
    for least_whiteness in (_MIN_WHITENESS, 0.88):
        for least_share in (0.12, 0.25, 0.45, 0.7):
            yield ((whiteness > least_whiteness) & (blue > least_share * lit)).view(np.uint8)
    # On grey ground, undo the shade: it is lit by the sky, so the bluer a spot, the deeper it is.
    for power in (1.5, 2.5, 4):
        unshaded = blue * cv2.pow(np.clip(whiteness, 0, 1.5), power)
        brightest = float(np.quantile(unshaded[::4, ::4], 0.95))
        for least_share in (0.5, 0.7):
            yield (unshaded > least_share * brightest).view(np.uint8)


def _four_sides(region: Mask) -> "Array | None":
    """The corners of the quadrilateral that best fits the region's largest part."""
    solid = cv2.morphologyEx(region, cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    contours = cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]
    outline = max(contours, key=cv2.contourArea, default=None)
    if outline is None or cv2.contourArea(outline) < MIN_PHOTO_SHARE * region.size / 2:
        return None
    hull = cv2.convexHull(outline)
    rough = cv2.approxPolyDP(hull, 0.01 * cv2.arcLength(hull, True), True)[:, 0].astype(float)
    if len(rough) < 4:
        return None
    # The four longest sides; the short ones cut across corners that a hand or deep shade hides.
    steps = np.roll(rough, -1, axis=0) - rough
    longest = np.sort(np.argsort(np.hypot(*steps.T))[-4:])
    lines = np.array([_side_line(outline[:, 0], rough[i], steps[i]) for i in longest])
    crossings = np.cross(np.roll(lines, 1, axis=0), lines)
    if np.abs(crossings[:, 2]).min() < 0.6:  # the sine of the angle at a corner
        return None
    corners = crossings[:, :2] / crossings[:, 2:]
    return np.roll(corners, -corners.sum(axis=1).argmin(), axis=0).astype(np.float32)


def _side_line(outline: Array, start: Array, step: Array) -> Array:
    """(a, b, c) with ax + by + c = 0, fitted to the outline's points near one side."""
    length = np.hypot(*step)
    offsets = (outline - start) @ np.array([-step[1], step[0]]) / length
    near = outline[np.abs(offsets) <= 2 + 0.03 * length].astype(np.float32)
    dx, dy, x, y = cv2.fitLine(near, cv2.DIST_HUBER, 0, 0.01, 0.01).ravel()
    return np.array([-dy, dx, dy * x - dx * y])


def _edge_shares(corners: Array, blue: Array, whiteness: Array) -> Array:
    """How much of each side shows an edge; none, for a shape or colour unlike a board's."""
    sides = np.roll(corners, -1, axis=0) - corners
    lengths = np.hypot(*sides.T)
    if (
        cv2.contourArea(corners) < MIN_PHOTO_SHARE * blue.size
        or (lengths / np.roll(lengths, 1)).max() > MAX_SIDE_RATIO
        or not cv2.isContourConvex(corners)
    ):
        return np.zeros(4)
    along = corners[:, None] + np.linspace(0.03, 0.97, 40)[:, None] * sides[:, None]
    inward = (_EDGE_REACH_PX * sides[:, ::-1] * [-1, 1] / lengths[:, None])[:, None]

    def probe(plane: Array, points: Array) -> Array:
        spots = points.astype(np.float32)
        return cv2.remap(plane, spots[..., 0], spots[..., 1], cv2.INTER_NEAREST, borderValue=np.inf)

    white_inside = probe(whiteness, along + inward)
    brighter = probe(blue, along + inward) > 1.2 * probe(blue, along - inward)
    whiter = white_inside > probe(whiteness, along - inward) + 0.12
    edge = (brighter | whiter) & (white_inside > _MIN_WHITENESS) & np.isfinite(white_inside)
    across = np.linspace(along[0], along[2, ::-1], 20)[1:-1]
    is_white = (probe(whiteness, across) > _MIN_WHITENESS).mean() > 0.95
    return np.asarray(is_white * edge.mean(axis=1))
