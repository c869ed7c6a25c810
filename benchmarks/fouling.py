"""How many fouled and clean frames are doubted: one at a time, and along a real drive.

DATA holds sites/<view>/<site>/{teach,test} and drive-by/images. A fouled frame counts if it is
doubted as a whole, or in more than half of its fouled part. Models are kept in MODELS.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from itertools import pairwise, product
from pathlib import Path

import cv2
import numpy as np
from harness import row, table

from canopy_spray import OccK, load_segmenter
from canopy_spray.base.parameters import build, flatten
from canopy_spray.base.resizing import resize_labels, with_area
from canopy_spray.canopy.perception import Perception
from canopy_spray.canopy.settings import SideSettings
from canopy_spray.geometry.pose import Pose
from canopy_spray.recordings.images import list_images, read_image
from canopy_spray.simulation.fouling import COATS, SHAPES, Fouling
from canopy_spray.teaching.models import teach_model

METHODS = ("texture", "mahalanobis-crf", "occ-k")
FAINT = ("thin mist", "water", "crust")  # one frame can hardly tell these from a scene
PIXELS = 640 * 480
DRIVE_STEP_M, DRIVE_STEP_S, FOULS_AT = 0.3, 0.2, 20
DRIVE_CAMERA = {  # by eye: the drive has no calibration or odometry
    "camera": {
        "position_m": [0, 0, 1],
        "rpy_deg": [0, 0, 90],
        "size_px": [640, 480],
        "fov_deg": 55,
    },
    "canopy": {"row_distance_m": 1.2},
}


def segmenter_for(site, method, models):
    if method == "occ-k":
        return OccK(view=site.parent.name)
    model = models / f"{site.name}-{method}.npz"
    if not model.exists():
        teach_model(site / "teach", model, site.parent.name, method=method)
    return load_segmenter(model)


def frames_in(folder):
    """A site of one photo also gives nine overlapping quarters of it."""
    images = [read_image(path) for path in list_images([folder])]
    if len(images) == 1:
        (photo,), (height, width) = images, np.array(images[0].shape[:2]) // 2
        corners = product((0, height // 2, height), (0, width // 2, width))
        images += [photo[y : y + height, x : x + width] for y, x in corners]
    return [with_area(one, min(PIXELS, one.size // 3)) for one in images]


def compressed(image):
    jpeg = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, 80])[1]
    return cv2.imdecode(jpeg, cv2.IMREAD_COLOR)


def is_caught(unknown, fouling):
    on_lens = resize_labels(unknown.view(np.uint8), *fouling.covered.shape[::-1])
    return on_lens[fouling.covered > 0.9].mean() > 0.5


def single_frames(name, images, segmenters, by_coat, repeats):
    rng, caught = np.random.default_rng(2), defaultdict(list)
    for coat, shape, _ in product(COATS, SHAPES, range(repeats)):
        image = images[rng.integers(len(images))]
        fouling = Fouling(COATS[coat], shape, image.shape[1::-1], int(rng.integers(1 << 30)))
        fouled = compressed(fouling(image))
        for method, segmenter in segmenters.items():
            hit = is_caught(segmenter.segment(fouled).unknown, fouling)
            by_coat[coat, method].append(hit)
            caught[method] += [] if coat in FAINT else [hit]
    cells = []
    for method, segmenter in segmenters.items():
        doubts = [segmenter.segment(image).doubt for image in images]
        others = sum(doubt not in ("", "fouled") for doubt in doubts)
        cells += [percent(caught[method]), f"{doubts.count('fouled')} + {others}"]
    row(name, len(images), *cells)


def drive(images, segmenter, fouling=None, start=0):
    """For each frame from `start` on, which parts of it are unknown."""
    perception = Perception(build(SideSettings, flatten(DRIVE_CAMERA)), segmenter)
    parked, unknown = Pose(0.0, np.zeros(3), np.eye(3), np.zeros(3), np.zeros(3)), []
    way = travel_direction(images)
    for step, image in enumerate(images):
        position_m = np.array([way * step * DRIVE_STEP_M, 0, 0])
        perception.poses.add(replace(parked, stamp_s=step * DRIVE_STEP_S, position_m=position_m))
        frame = compressed(fouling(image)) if fouling and step >= start else image
        seen = perception.see(frame, perception.viewpoint(step * DRIVE_STEP_S))
        unknown.append(np.full((1, 1), bool(seen.doubt)) if seen.fouled is None else seen.fouled)
    return unknown[start:]


def travel_direction(images):
    """A camera that looks left sees the scene go left as it goes forward."""
    grey = [one[..., 1].astype(np.float32) for one in images[:10]]
    shifts = [cv2.phaseCorrelate(a, b)[0][0] for a, b in pairwise(grey)]
    return -np.sign(np.median(shifts))


def percent(hits):
    return f"{100 * np.mean(hits):.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("models", type=Path, metavar="MODELS")
    parser.add_argument("--repeats", type=int, default=2, help="of each coat and shape at a site")
    args = parser.parse_args()
    sites = {path.parent.name: path.parent for path in sorted(args.data.glob("sites/*/*/teach"))}
    folders = {name: site / "test/images" for name, site in sites.items()}
    sites["drive-by"], folders["drive-by"] = sites["s3cav"], args.data / "drive-by/images"

    headings = [f"{one}: {what}" for one in METHODS for what in ("fouled, %", "clean")]
    table("Single frames doubted (clean: as fouled + otherwise)", "Site", "Frames", *headings)
    by_coat = defaultdict(list)
    for name, site in sites.items():
        segmenters = {method: segmenter_for(site, method, args.models) for method in METHODS}
        images = frames_in(folders[name])
        single_frames(name, images, segmenters, by_coat, args.repeats)

    texture = segmenters["texture"]
    table("By coat, %", "Coat", *METHODS, "Drive, fouled on the way", "Drive, fouled before")
    for seed, coat in enumerate(COATS):
        hits = {FOULS_AT: [], 0: []}
        for shape, start in product(SHAPES, hits):
            fouling = Fouling(COATS[coat], shape, images[0].shape[1::-1], seed)
            parts = drive(images[: start + 20], texture, fouling, start)
            hits[start] += [is_caught(part, fouling) for part in parts]
        row(coat, *(percent(by_coat[coat, one]) for one in METHODS), *map(percent, hits.values()))
    for method, segmenter in segmenters.items():
        doubted = sum(part.any() for part in drive(images, segmenter))
        print(f"Clean drive, {method}: {doubted} of {len(images)} frames doubted in any part")


if __name__ == "__main__":
    main()
