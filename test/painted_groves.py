"""Crowns painted on soil, with exact masks."""

import cv2
import numpy as np

from canopy_spray.recordings.images import write_image
from canopy_spray.segmentation.base import LabelledFrame

SOIL, LEAF = (95, 130, 170), (50, 125, 75)
CENTRES = ((0.2, 0.3), (0.5, 0.65), (0.8, 0.35))


def surface(bgr, grain, seed=0, size=(480, 270)):
    """A colour whose brightness varies by `grain` from spot to spot."""
    random = np.random.default_rng(seed)
    speckle = cv2.resize(random.standard_normal((90, 160)).astype(np.float32), size)
    noise = 1.5 * random.standard_normal((size[1], size[0], 3), np.float32)
    return np.clip((1 + grain * speckle[..., None]) * bgr + noise, 0, 255).astype(np.uint8)


def grove(seed=0, leaf=LEAF, soil=SOIL, size=(480, 270), centres=CENTRES, radius=0.2):
    mask = np.zeros(size[::-1], np.uint8)
    for x, y in centres:
        cv2.circle(mask, (int(x * size[0]), int(y * size[1])), int(radius * size[1]), 255, -1)
    image = cv2.copyTo(surface(leaf, 0.25, seed + 100, size), mask, surface(soil, 0.05, seed, size))
    return LabelledFrame(f"frame{seed}", image, mask)


def labelled_folder(folder, frames):
    for kind in ("images", "masks"):
        (folder / kind).mkdir(parents=True)
    for frame in frames:
        write_image(folder / "images" / f"{frame.name}.png", frame.image)
        write_image(folder / "masks" / f"{frame.name}.png", frame.mask)
    return folder


def small_groves(count, first_seed=0, **looks):
    """Small enough for the teacher to be quick, and each with its crowns in other places."""
    seeds = range(first_seed, first_seed + count)
    places = {seed: np.random.default_rng(seed).uniform(-0.08, 0.08, (3, 2)) for seed in seeds}
    return [grove(seed, size=(256, 144), centres=CENTRES + places[seed], **looks) for seed in seeds]


def photo_folder(folder, frames):
    (folder / "images").mkdir(parents=True)
    for frame in frames:
        write_image(folder / "images" / f"{frame.name}.png", frame.image)
    return folder


def true_answer(mask, x_px, y_px, radius_px):
    share = mask[cv2.circle(np.zeros_like(mask), (x_px, y_px), radius_px, 1, -1) > 0].mean() / 255
    return "canopy" if share > 0.7 else "background" if share < 0.3 else "unsure"
