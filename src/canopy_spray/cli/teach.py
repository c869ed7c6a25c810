"""`canopy-spray teach`: labelled frames to a model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.cli.printing import warn
from canopy_spray.segmentation.base import VIEWS
from canopy_spray.segmentation.methods import TAUGHT_METHODS
from canopy_spray.segmentation.model_file import read_frames
from canopy_spray.teaching.models import teach_model
from canopy_spray.teaching.training import score_held_out, thin_classes

_POOR_F1 = 80


def add_arguments(parser: ArgumentParser) -> None:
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


def run(args: Namespace) -> None:
    options = {"method": args.method, "metres_per_px": args.metres_per_px, "add_to": args.add_to}
    segmenter = teach_model(args.folder, args.out, args.view, **options)
    frames = read_frames(args.out)[0]
    print(f"Wrote {args.out}: {segmenter.method}, {segmenter.view} view, frames {len(frames)}")
    for name, share in thin_classes(frames).items():
        warn(f"the {name} labels cover only {share:.2%} of a frame; paint more {name}")
    counts = score_held_out(segmenter.method, frames, segmenter.view)
    if not (counts.tp + counts.fn and counts.tn + counts.fp):
        print("Accuracy was not measured: that needs more labels of both classes.")
        return
    print(
        f"On labels held out of a trial run: F1 {counts.f1:.1f}, "
        f"precision {counts.precision:.1f}, recall {counts.recall:.1f}"
    )
    if counts.f1 < _POOR_F1:
        warn("that is poor; check the labels, and label more where canopy-spray segment is wrong")
