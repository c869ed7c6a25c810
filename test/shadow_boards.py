"""Hand-held photos of a white board whose shadow is known exactly."""

import cv2
import numpy as np

GROUNDS = {"grass": (50, 125, 85), "soil": (95, 130, 165), "gravel": (125, 130, 135)}
SUN, SHADE = np.float32([240, 243, 245]), np.float32([0.46, 0.38, 0.33])


def blobs(random, side_px, blob_px):
    coarse = random.standard_normal((side_px // blob_px + 2,) * 2).astype(np.float32)
    return cv2.resize(coarse, (side_px, side_px), interpolation=cv2.INTER_CUBIC)


def board_photo(shadow_rate, seed=0, ground="grass", blob_px=25, size=(640, 480), thumb=False):
    """The photo, and the board's corners. Its dapples fall on the ground around it too."""
    random = np.random.default_rng(seed)
    # The ground plane is 900 px across, with the board from 300 to 600.
    field = blobs(random, 900, blob_px)
    shaded = field < np.quantile(field[309:591, 309:591], shadow_rate)
    if shadow_rate in (0, 1):
        shaded[290:610, 290:610] = shadow_rate
    grain = 1 + 0.15 * blobs(random, 900, 4)
    plane = grain[..., None] * np.float32(GROUNDS[ground])
    plane[300:600, 300:600] = SUN * np.linspace(0.94, 1, 300, dtype=np.float32)[:, None]
    if thumb:
        cv2.ellipse(plane, (450, 630), (22, 45), 0, 0, 360, (130, 160, 215), -1)
    plane *= 1 - cv2.GaussianBlur(np.float32(shaded), (0, 0), 1)[..., None] * (1 - SHADE)
    angles = np.radians([225, 315, 45, 135]) + random.uniform(-0.5, 0.5)
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) * 0.43 * min(size)
    corners += np.divide(size, 2) + random.uniform(-0.04, 0.04, (4, 2)) * min(size)
    square = np.float32([[300, 300], [600, 300], [600, 600], [300, 600]]) - 0.5
    warp = cv2.getPerspectiveTransform(square, np.float32(corners))
    plane = np.clip(plane + 2 * blobs(random, 900, 1)[..., None], 0, 255).astype(np.uint8)
    return cv2.warpPerspective(plane, warp, size, borderMode=cv2.BORDER_REFLECT), corners
