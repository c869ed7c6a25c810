"""Find the white board in a hand-held photo, and straighten it."""

import cv2
import numpy as np

from canopy_spray.base.arrays import Array, Image
from canopy_spray.base.errors import InputError
from canopy_spray.base.resizing import with_area
from canopy_spray.pruning.straight_edges import Line, straight_edges

SEARCH_PIXELS = 400 * 300
MIN_PHOTO_SHARE = 0.04
MAX_SIDE_RATIO = 1.7
MAX_SKEW_DEG = 30  # from parallel for opposite sides, and from square for neighbours
MIN_EDGE_SHARE = 0.3  # of any one side; fingers and pale ground may hide the rest
MIN_MEAN_EDGE_SHARE = 0.5
RIM_SHARE = 0.03  # of each side, left out so that no ground counts as shadow
_MIN_WHITENESS = 0.65
_MAX_TRIED = 20


def find_board(bgr: Image) -> Array:
    """The board's corners in pixels, clockwise from the top left.

    Shade on the board can be darker than sunlit ground, so no threshold of brightness finds it.
    Its four straight edges do.
    """
    small = with_area(bgr, SEARCH_PIXELS)
    lines = straight_edges(small)
    for corners in _outlines(lines, small.shape[1::-1]) if len(lines) >= 4 else ():
        if cv2.contourArea(corners, oriented=True) < 0:
            corners = corners[::-1]
        corners = np.roll(corners, -corners.sum(axis=1).argmin(), axis=0)
        if _is_white(straighten(small, corners, 32)):
            scale = np.divide(bgr.shape[1::-1], small.shape[1::-1])
            return np.asarray((corners + 0.5) * scale - 0.5, np.float32)
    raise InputError(
        "no white board found; show all four of its corners, from nearly straight above, "
        "against darker ground"
    )


def straighten(picture: Array, corners: Array, side_px: int) -> Array:
    """The board within its rim, as a square."""
    rim = side_px * RIM_SHARE / (1 - 2 * RIM_SHARE)
    square = np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (side_px + 2 * rim) - rim
    warp = cv2.getPerspectiveTransform(corners, square.astype(np.float32))
    return cv2.warpPerspective(picture, warp, (side_px, side_px), borderMode=cv2.BORDER_REPLICATE)


def _outlines(lines: list[Line], size: tuple[int, ...]) -> Array:
    """(n, 4, 2) corners of board-shaped outlines, those with the most edge along them first."""
    coefficients = np.array([line.coefficients for line in lines])
    skews_deg = np.degrees(
        np.arccos(np.abs(coefficients[:, :2] @ coefficients[:, :2].T).clip(0, 1))
    )
    pairs = np.argwhere(np.triu(skews_deg < MAX_SKEW_DEG, 1))
    one, other = (pairs[index] for index in np.triu_indices(len(pairs), 1))
    sides = np.column_stack([one[:, 0], other[:, 0], one[:, 1], other[:, 1]])
    sides = sides[(skews_deg[sides, np.roll(sides, 1, axis=1)] > 90 - MAX_SKEW_DEG).all(axis=1)]
    crossings = np.cross(coefficients[:, None], coefficients)[np.roll(sides, 1, axis=1), sides]
    starts = crossings[..., :2] / crossings[..., 2:]
    ends = np.roll(starts, -1, axis=1)
    lengths = np.linalg.norm(ends - starts, axis=2)
    shares = np.zeros_like(lengths)
    for number, line in enumerate(lines):
        on_line = sides == number
        shares[on_line] = line.edge_share(starts[on_line], ends[on_line])
    usable = (
        ((starts >= 0) & (starts <= size)).all(axis=(1, 2))
        & (lengths.mean(axis=1) ** 2 > MIN_PHOTO_SHARE * size[0] * size[1])
        & (lengths < MAX_SIDE_RATIO * np.roll(lengths, 1, axis=1)).all(axis=1)
        & (MAX_SIDE_RATIO * lengths > np.roll(lengths, 1, axis=1)).all(axis=1)
        & (shares.min(axis=1) >= MIN_EDGE_SHARE)
        & (shares.mean(axis=1) >= MIN_MEAN_EDGE_SHARE)
    )
    # A stretch with no edge counts against an outline, so that it ends where the board does.
    merits = ((shares - MIN_EDGE_SHARE) * lengths)[usable].sum(axis=1)
    return np.asarray(starts[usable][np.argsort(-merits)[:_MAX_TRIED]], np.float32)


def _is_white(board: Image) -> bool:
    """Soil and plants absorb blue. White does not, in the sun or in the shade."""
    blue, green, red = board.reshape(-1, 3).T + 4.0
    is_white = (blue > _MIN_WHITENESS * np.maximum(green, red)) & (green < 0.6 * (blue + red))
    return bool(is_white.mean() > 0.9)
