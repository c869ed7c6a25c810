"""`canopy-spray teach`: labelled frames to a model."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from canopy_spray.cli.options import add_teacher_arguments, add_topic_argument
from canopy_spray.cli.printing import warn
from canopy_spray.segmentation.base import VIEWS
from canopy_spray.segmentation.methods import TAUGHT_METHODS
from canopy_spray.teaching.models import write_model


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        type=Path,
        metavar="FOLDER",
        help="holds images/ and the labels beside it; with --add-to, also a recording",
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
    add_topic_argument(parser)
    add_teacher_arguments(parser)


def run(args: Namespace) -> None:
    options = args.method, args.metres_per_px, args.add_to, args.topic, args.teacher
    learnt = write_model(args.folder, args.out, args.view, *options)
    model, frames = learnt.segmenter, len(learnt.frames)
    print(f"Wrote {args.out}: {model.method}, {model.view} view, labelled frames {frames}")
    print(*learnt.assessment.notes, sep="\n")
    for warning in learnt.assessment.warnings:
        warn(warning)
