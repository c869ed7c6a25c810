"""`canopy-spray segment`: masks, overlays and crowns for images."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from canopy_spray.base.errors import InputError
from canopy_spray.base.outputs import check_unused, new_folder
from canopy_spray.base.tables import spreadsheet_text, write_table
from canopy_spray.canopy.crown_splitting import split_crowns
from canopy_spray.canopy.crowns import label_windows
from canopy_spray.cli.options import add_out_folder, add_segmenter_arguments
from canopy_spray.cli.printing import warn
from canopy_spray.recordings.images import image_size, list_images, read_image, write_image
from canopy_spray.segmentation.base import VIEWS, Segmentation, Segmenter
from canopy_spray.segmentation.fouling import describe_part
from canopy_spray.segmentation.methods import choose_segmenter
from canopy_spray.segmentation.overlay import draw_overlay

CROWN_COLUMNS = ("image", "x_px", "y_px", "area_px", "width_px", "height_px")
_CROWN_PIXELS = 500_000  # finer than a segmenter resolves; a 4K mask takes ten times as long
_SLIVER = 0.33  # of a crown's width


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("inputs", type=Path, nargs="+", metavar="INPUT", help="images or folders")
    add_out_folder(parser)
    add_segmenter_arguments(parser)
    parser.add_argument("--view", choices=VIEWS, help="where the camera looks from, for --method")
    parser.add_argument(
        "--crown-width-px",
        type=float,
        metavar="N",
        help="a typical crown's width, which parts touching crowns (default: from each mask)",
    )
    parser.add_argument(
        "--metres-per-px",
        type=float,
        metavar="M",
        help="a pixel's size on the canopy, for images from another height than the model's",
    )


def run(args: Namespace) -> None:
    for option in ("crown_width_px", "metres_per_px"):
        value = getattr(args, option)
        if value is not None and not 0 < value < math.inf:
            raise InputError(f"--{option.replace('_', '-')} is {value:g}; pass a number above 0")
    segmenter = choose_segmenter(args.model, args.method, args.view, args.channels)
    if args.metres_per_px and not segmenter.working_metres_per_px:
        raise InputError("--metres-per-px needs a model that was taught with --metres-per-px")
    check_unused(args.out)
    paths = list_images(args.inputs)
    _check_images(paths)
    with new_folder(args.out) as draft:
        rows = [
            row
            for path in tqdm(paths, unit="image", disable=None, leave=False)
            for row in _segment(path, segmenter, args, draft)
        ]
        write_table(draft / "crowns.csv", [*CROWN_COLUMNS, "doubt"], rows)
    print(f"Wrote {args.out}: images {len(paths)}, crowns {len(rows)}")


def _segment(path: Path, segmenter: Segmenter, args: Namespace, out: Path) -> list[list[object]]:
    """Write one image's mask and overlay, and give a row for each of its crowns."""
    image = read_image(path)
    segmentation = segmenter.segment(image, args.metres_per_px)
    mask, unknown = segmentation.mask(image.shape[1], image.shape[0]), segmentation.unknown
    pictures = {
        f"masks/{path.stem}.png": mask,
        f"overlays/{path.stem}.jpg": draw_overlay(image, mask, unknown),
    }
    for name, picture in pictures.items():
        (out / name).parent.mkdir(exist_ok=True)
        write_image(out / name, picture)
    if segmentation.doubt:
        where = "" if unknown.all() else f" in {describe_part(unknown)}"
        warn(f"{path.name} is doubted ({segmentation.doubt}){where}")
    crowns = _measure_crowns(segmentation, image.shape[1], len(image), args.crown_width_px)
    return [[spreadsheet_text(path.name), *crown, segmentation.doubt] for crown in crowns]


def _check_images(paths: list[Path]) -> None:
    by_stem: dict[str, Path] = {}
    for path in paths:
        image_size(path)
        other = by_stem.setdefault(path.stem.casefold(), path)
        if other != path:
            raise InputError(f"{other} and {path} would share one mask's name; rename one of them")


def _measure_crowns(
    segmentation: Segmentation, width: int, height: int, crown_width_px: float | None
) -> Iterator[tuple[float, ...]]:
    """A crown that barely reaches into the image stands outside it, and is left out."""
    scale = max(
        math.sqrt(width * height / max(_CROWN_PIXELS, 4 * segmentation.probability.size)), 1
    )
    mask = segmentation.mask(max(round(width / scale), 1), max(round(height / scale), 1))
    scale_x, scale_y = width / mask.shape[1], height / mask.shape[0]
    crown_px = crown_width_px / scale if crown_width_px else None
    labels = split_crowns(mask, crown_px)
    windows = label_windows(labels)
    if not windows:
        return
    sliver_px = _SLIVER * (crown_px or np.median([max(labels[box].shape) for _, box in windows]))
    for label, (down, across) in windows:
        reach_px = min(across.stop, down.stop, mask.shape[1] - across.start, len(mask) - down.start)
        if reach_px >= min(sliver_px, min(mask.shape) / 4):
            own = labels[down, across] == label
            sums = cv2.moments(own.view(np.uint8), True)
            yield (
                round((across.start + sums["m10"] / sums["m00"] + 0.5) * scale_x - 0.5, 1),
                round((down.start + sums["m01"] / sums["m00"] + 0.5) * scale_y - 0.5, 1),
                round(sums["m00"] * scale_x * scale_y),
                round(own.shape[1] * scale_x),
                round(own.shape[0] * scale_y),
            )
