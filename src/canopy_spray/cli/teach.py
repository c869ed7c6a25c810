"""`canopy-spray teach`: labelled frames to a model."""

import argparse
import math
import sys
from pathlib import Path

import numpy as np

from canopy_spray.errors import InputError
from canopy_spray.outputs import check_unused
from canopy_spray.recordings.labels import read_labelled
from canopy_spray.segmentation.base import VIEWS, LabelledFrame, TaughtSegmenter, View
from canopy_spray.segmentation.lessons import lesson_size, thin_classes
from canopy_spray.segmentation.methods import TAUGHT_METHODS, score_held_out, teach
from canopy_spray.segmentation.model_file import read_frames, read_model, save_model

_POOR_F1 = 80


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, metavar="FOLDER", help="holds images/ and the labels beside it"
    )
    parser.add_argument("--view", choices=VIEWS, help="where the camera looks from")
    parser.add_argument("--out", type=Path, required=True, metavar="MODEL", help="a new .npz file")
    parser.add_argument("--method", choices=TAUGHT_METHODS, help="default: texture")
    parser.add_argument(
        "--metres-per-px",
        type=float,
        metavar="M",
        help="a pixel's size on the canopy, with which the model also works from other heights",
    )
    parser.add_argument(
        "--add-to",
        type=Path,
        metavar="MODEL",
        help="also learn the frames that this model was taught on, with its view and method",
    )


def run(args: argparse.Namespace) -> None:
    if args.out.is_dir():
        raise InputError(f"{args.out} is a folder; name a file, such as {args.out / 'model.npz'}")
    check_unused(args.out)
    method, view = _method_and_view(args)
    frames = read_labelled(args.folder)
    # Frames differ in resolution and get shrunk, but span the same ground.
    width_m = None if args.metres_per_px is None else args.metres_per_px * _width_px(frames)
    frames = [lesson_size(frame) for frame in frames]
    if args.add_to:
        frames, width_m = _with_earlier(args.add_to, frames, width_m)
    metres_per_px = None if width_m is None else width_m / _width_px(frames)

    segmenter = teach(method, frames, view, metres_per_px)
    save_model(segmenter, args.out, frames, metres_per_px)
    print(f"Wrote {args.out}: {method}, {view} view, frames {len(frames)}")
    _assess(segmenter, frames)


def _method_and_view(args: argparse.Namespace) -> tuple[str, View]:
    if not args.add_to:
        if not args.view:
            raise InputError("say where the camera looks from: --view aerial or --view side")
        return args.method or "texture", args.view
    earlier = read_model(args.add_to)
    if args.view not in (None, earlier.view):
        raise InputError(f"{args.add_to} is for the {earlier.view} view; leave out --view")
    return args.method or earlier.method, earlier.view


def _width_px(frames: list[LabelledFrame]) -> int:
    return int(frames[0].image.shape[1])


def _with_earlier(
    model: Path, frames: list[LabelledFrame], width_m: float | None
) -> tuple[list[LabelledFrame], float | None]:
    """The model's frames and then the new ones. New labels for the same picture replace the old."""
    earlier, metres_per_px = read_frames(model)
    if not earlier:
        raise InputError(f"{model} holds no frames; teach on one folder that has all of them")
    earlier_m = metres_per_px and metres_per_px * _width_px(earlier)
    if earlier_m and width_m is not None and not math.isclose(earlier_m, width_m, rel_tol=0.25):
        raise InputError(
            f"the new frames span {width_m:.3g} m and those in {model} {earlier_m:.3g} m; "
            "take them from the same distance, or teach a new model"
        )
    kept = [
        old for old in earlier if not any(np.array_equal(old.image, new.image) for new in frames)
    ]
    return kept + frames, earlier_m or width_m


def _assess(segmenter: TaughtSegmenter, frames: list[LabelledFrame]) -> None:
    for name, share in thin_classes(frames).items():
        _warn(f"the {name} labels cover only {share:.2%} of a frame; paint more {name}")
    counts = score_held_out(segmenter.method, frames, segmenter.view)
    if not (counts.hit + counts.missed and counts.clear + counts.false):
        print("Accuracy was not measured: that needs more labels of both classes.")
        return
    print(
        f"On labels held out of a trial run: F1 {counts.f1:.1f}, "
        f"precision {counts.precision:.1f}, recall {counts.recall:.1f}"
    )
    if counts.f1 < _POOR_F1:
        _warn("that is poor; check the labels, and label more where canopy-spray segment is wrong")


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)
